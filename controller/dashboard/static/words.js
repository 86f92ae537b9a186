// Figures in words. An unknown figure is a dash, never a zero.

const UNKNOWN = "–";
const known = (value) => value !== null && value !== undefined;

export function figure(value, unit = "", digits = Math.abs(value) >= 100 ? 0 : 1) {
  if (!known(value)) return UNKNOWN;
  return `${Number(value.toFixed(digits)).toFixed(digits).replace("-", "−")} ${unit}`.trim();
}

export function bytes(count) {
  if (!known(count)) return UNKNOWN;
  const power = Math.min(4, Math.floor(Math.log10(Math.max(1, count * 1.0005)) / 3));
  return `${Number((count / 1000 ** power).toPrecision(3))} ${["B", "kB", "MB", "GB", "TB"][power]}`;
}

export function duration(seconds) {
  const units = [
    ["d", 86400],
    ["h", 3600],
    ["min", 60],
  ];
  const [unit, length] = units.find(([, length]) => seconds >= 2 * length) ?? ["s", 1];
  return `${Math.round(seconds / length)} ${unit}`;
}

export function clock(seconds) {
  const two = (value) => String(Math.floor(value)).padStart(2, "0");
  const hours = Math.floor(seconds / 3600);
  return `${hours ? `${hours}:${two((seconds / 60) % 60)}` : Math.floor(seconds / 60)}:${two(seconds % 60)}`;
}

const TECHNOLOGIES = new Map([
  ["wifi", "Wi-Fi"],
  ["ethernet", "Ethernet"],
]);
export const technology = (rat) => TECHNOLOGIES.get(rat) ?? rat;

export const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
