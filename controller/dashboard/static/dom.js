// Builds and updates elements. Strings only ever become text, so no name can become markup.

export const byId = (id) => document.getElementById(id);

const present = (value) => value !== null && value !== undefined && value !== false;

/** `el("td.number", {title: "…"}, "text", child)`; the attributes are optional. */
export function el(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  if (classes.length) element.className = classes.join(" ");
  if (children[0]?.constructor === Object) {
    for (const [name, value] of Object.entries(children.shift())) {
      if (present(value)) element.setAttribute(name, value);
    }
  }
  element.append(...children.flat(Infinity).filter(present));
  return element;
}

/** Gives `parent` these children, keeping the nodes that it has, and with them focus and clicks under way. */
export function show(parent, ...children) {
  patchChildren(parent, el("div", ...children));
}

function patchChildren(parent, model) {
  const kept = [...parent.childNodes];
  const wanted = [...model.childNodes];
  wanted.forEach((node, index) => (kept[index] ? patch(kept[index], node) : parent.append(node)));
  kept.slice(wanted.length).forEach((node) => node.remove());
}

function patch(node, model) {
  if (node.isEqualNode(model)) return;
  if (node.nodeName !== model.nodeName) return node.replaceWith(model);
  if (node.nodeType === Node.TEXT_NODE) return void (node.data = model.data);
  for (const name of node.getAttributeNames()) {
    if (!model.hasAttribute(name)) node.removeAttribute(name);
  }
  for (const { name, value } of model.attributes) {
    if (node.getAttribute(name) !== value) node.setAttribute(name, value);
  }
  patchChildren(node, model);
}

/** Calls `action` with the value of `data-<key>` when an element that has one is clicked. */
export function onClick(parent, key, action) {
  parent.addEventListener("click", (event) => {
    const target = event.target.closest(`[data-${key}]`);
    if (target) action(target.dataset[key]);
  });
}

export const table = (headings, rows) => [el("thead", el("tr", headings)), el("tbody", rows)];

export const tile = (label, value, kind = "plain") => el(`div.${kind}`, el("dt", label), el("dd", value));

export const closeButton = () =>
  el("button.close", { type: "button", "data-close": "", "aria-label": "Close" }, "×");

export const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);

export const onThemeChange = (action) =>
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", action);
