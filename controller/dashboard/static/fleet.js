// The view of real devices that report to the broker.

import { get } from "./api.js";
import { Chart } from "./chart.js";
import { deviceBody, deviceHead } from "./device.js";
import { byId, el, onClick, show, table, tile } from "./dom.js";
import { bytes, clock, counted, duration, figure } from "./words.js";

// Those in trouble come first.
const CONDITIONS = new Map([
  ["down", "offline"],
  ["barred", "barred"],
  ["degraded", "degraded"],
  ["silent", "silent"],
  ["up", "online"],
]);
const LINKS_SHOWN = 4;
const RANKS = [...CONDITIONS.keys()];
const byName = new Intl.Collator("en", { numeric: true }).compare;
const byTrouble = (a, b) => RANKS.indexOf(a.condition) - RANKS.indexOf(b.condition) || byName(a.name, b.name);

export class FleetView {
  intervalMs = 1000;

  constructor(reasons, refresh) {
    Object.assign(this, { reasons, refresh, selected: null, fleet: null, rows: new Map() });
    this.chart = new Chart(byId("fleet-traffic"), "Mbit/s, at each report", [["line-0", 2]], (seconds) =>
      seconds < 0 ? `−${clock(-seconds)}` : "now",
    );
    onClick(byId("fleet"), "name", (name) => this.select(name));
    onClick(byId("fleet-inspector"), "close", () => this.select(null));
    byId("filter").oninput = () => this.show();
    const numbers = ["Mbit/s", "switches", "metered", "saved"].map((name) => el("th.number", name));
    show(byId("fleet"), table([el("th", "device"), el("th", "health"), el("th", "links"), numbers], []));
  }

  select(name) {
    this.selected = name;
    this.show();
    this.refresh();
  }

  async update() {
    this.fleet = await get("devices", { name: this.selected });
    this.show();
  }

  show() {
    if (!this.fleet) return;
    const { devices, device, broker, refused } = this.fleet;
    byId("fleet-empty").hidden = devices.length > 0;
    byId("fleet-full").hidden = !devices.length;
    show(
      byId("broker"),
      broker.connected
        ? `Listening to the broker at ${broker.address}.`
        : el("span.failed", `No broker at ${broker.address}: ${broker.problem ?? "connecting"}`),
      devices.length > 0 && " Counts run from each agent’s start.",
      refused > 0 && ` ${counted(refused, "report")} could not be read or kept.`,
    );
    show(byId("fleet-totals"), totals(devices));
    this.showRows(devices);
    byId("fleet-inspector").hidden = device?.name !== this.selected;
    if (device?.name === this.selected) this.showDevice(device);
  }

  /** Each device keeps its row, and only a row whose facts changed is built again. */
  showRows(devices) {
    const wanted = byId("filter").value.trim().toLowerCase();
    const matches = ({ name, links }) =>
      [name, ...links.map((link) => link.name)].some((text) => text.toLowerCase().includes(wanted));
    const body = byId("fleet").tBodies[0];
    const rows = new Map();
    let next = body.firstChild;
    for (const device of devices.filter(matches).sort(byTrouble)) {
      const entry = this.rows.get(device.name) ?? { row: el("tr", { "data-name": device.name }) };
      const facts = JSON.stringify({
        ...device,
        heard_s_ago: device.condition === "silent" && duration(device.heard_s_ago),
      });
      if (facts !== entry.facts) show(entry.row, cells(device));
      entry.row.classList.toggle("selected", device.name === this.selected);
      if (entry.row === next) next = next.nextSibling;
      else body.insertBefore(entry.row, next);
      rows.set(device.name, { row: entry.row, facts });
    }
    for (const [name, { row }] of this.rows) if (!rows.has(name)) row.remove();
    this.rows = rows;
  }

  showDevice(device) {
    const tiles = [
      tile("running for", device.uptime_s === null ? "–" : duration(device.uptime_s)),
      tile("switches", device.switch_count),
      tile("metered", bytes(device.metered_bytes)),
      tile("cache saved", bytes(device.saved_bytes)),
    ];
    const note = `${device.steering ? device.policy : "only watching"}; reported ${duration(device.heard_s_ago)} ago`;
    show(byId("fleet-device-head"), deviceHead(device.name, note, device, this.reasons, tiles));
    show(byId("fleet-device"), deviceBody(device, this.reasons));
    this.chart.show([0, 1].map((column) => device.history.map((point) => point[column])));
  }
}

function totals(devices) {
  const count = (...conditions) => devices.filter((device) => conditions.includes(device.condition)).length;
  const sum = (key) =>
    devices.reduce((total, device) => (device[key] === null ? total : total + device[key]), null);
  const troubled = count("down", "barred", "degraded");
  return [
    tile("online", count("up")),
    tile("in trouble", troubled, troubled ? "failed" : "plain"),
    tile("silent", count("silent")),
    tile("metered", bytes(sum("metered_bytes"))),
    tile("cache saved", bytes(sum("saved_bytes"))),
  ];
}

function cells(device) {
  const silent = device.condition === "silent";
  const chip = ({ name, health, metered }) =>
    el(
      name === device.link ? "span.chip.active" : "span.chip",
      { title: [health, metered && "metered", name === device.link && "in use"].filter(Boolean).join(", ") },
      el(`i.swatch.round.${silent ? "silent" : health}`),
      el("bdi", name),
    );
  const links = device.links.toSorted((a, b) => (b.name === device.link) - (a.name === device.link));
  const unshown = links.length - LINKS_SHOWN;
  const number = (label, text) => el("td.number", { "data-label": label }, text);
  return [
    el("td.name", el("button.plain", { type: "button" }, el("bdi", device.name))),
    el(
      `td.health.${device.condition}`,
      silent ? `silent for ${duration(device.heard_s_ago)}` : CONDITIONS.get(device.condition),
    ),
    el("td.chips", links.slice(0, LINKS_SHOWN).map(chip), unshown > 0 && el("span.quiet", `+${unshown}`)),
    number("Mbit/s", figure(silent ? null : device.throughput_mbps)),
    number("switches", device.switch_count),
    number("metered", bytes(device.metered_bytes)),
    number("saved", bytes(device.saved_bytes)),
  ];
}
