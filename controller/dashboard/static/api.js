// Talks to the controller. Addresses are relative, so the page works through a tunnel or a proxy.

const PATIENCE_MS = 10_000;

async function call(path, options) {
  const response = await fetch(`api/${path}`, { ...options, signal: AbortSignal.timeout(PATIENCE_MS) });
  if (!response.ok) throw new Error(await response.text());
  return response;
}

export async function get(path, query = {}) {
  const given = Object.entries(query).filter(([, value]) => value !== null);
  return (await call(`${path}?${new URLSearchParams(given)}`)).json();
}

export const post = (path, order) =>
  call(path, {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify(order),
  });
