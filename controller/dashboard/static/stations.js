// Stations: the table of their load, and the panel that fails or throttles one.

import { closeButton, el, table, tile } from "./dom.js";
import { figure, technology } from "./words.js";

const THROTTLES_MBPS = [1, 5, 20];
const FULL = 0.95;

/** The busier of its channel and its backhaul. */
export const loadOf = (now) => (now.backhaul_mbps ? Math.max(now.airtime, now.backhaul_use) : 0);

export function conditionOf(station, now) {
  if (!now.backhaul_mbps) return "failed";
  if (now.backhaul_mbps < station.backhaul_mbps) return "throttled";
  return loadOf(now) >= FULL ? "full" : "working";
}

const percent = (share) => `${Math.round(100 * share)}%`;
const rate = (mbps) => String(Number(mbps.toPrecision(3)));

export function stationTable(stations, frame, selected) {
  const rows = stations.map((station, index) => {
    const now = frame.stations[index];
    const condition = conditionOf(station, now);
    return el(
      index === selected ? "tr.selected" : "tr",
      { "data-station": index },
      el(
        "td.name",
        el(`i.swatch.round.${station.rat}`),
        el("button.plain", { type: "button" }, station.name),
      ),
      el("td.number", now.devices),
      el(
        "td.wide",
        el(`progress.${loadOf(now) >= FULL ? "full" : station.rat}`, {
          value: loadOf(now).toFixed(2),
          "aria-label": "load",
        }),
      ),
      el("td.number", figure(now.carried_mbps)),
      el(`td.number.${condition}`, condition === "failed" ? condition : rate(now.backhaul_mbps)),
    );
  });
  const numbers = (...names) => names.map((name) => el("th.number", name));
  const load = el("th", { title: "The busier of its channel and its backhaul" }, "load");
  return table([el("th", "station"), numbers("devices"), load, numbers("Mbit/s", "backhaul")], rows);
}

export function stationPanel(station, now, limitMbps = null) {
  const choice = (label, mbps) =>
    el(
      "button",
      { type: "button", "data-limit": JSON.stringify(mbps), "aria-pressed": String(mbps === limitMbps) },
      label,
    );
  const throttles = THROTTLES_MBPS.filter((mbps) => mbps < station.backhaul_mbps);
  const outage = !now.backhaul_mbps && limitMbps !== 0;
  return [
    closeButton(),
    el(
      "h2",
      station.name,
      " ",
      el("span.quiet", `${technology(station.rat)}, backhaul of ${rate(station.backhaul_mbps)} Mbit/s`),
    ),
    el(
      "dl.tiles",
      tile("devices", now.devices),
      tile("Mbit/s", figure(now.carried_mbps)),
      tile("channel busy", percent(now.airtime)),
      now.backhaul_mbps
        ? tile("backhaul busy", percent(now.backhaul_use))
        : tile("backhaul", "failed", "failed"),
    ),
    el(
      "div.choices",
      { role: "group", "aria-label": "Backhaul" },
      choice("Fail", 0),
      (throttles.length ? throttles : [station.backhaul_mbps / 2]).map((mbps) =>
        choice(`${rate(mbps)} Mbit/s`, mbps),
      ),
      choice("Normal", null),
    ),
    el(
      "p.quiet",
      outage
        ? "The scenario has it in an outage now."
        : "This changes its backhaul for every policy. Its radio stays on the air.",
    ),
  ];
}
