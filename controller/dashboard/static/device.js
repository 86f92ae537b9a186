// One device's report: its links, what it has learned, and why it switched. Simulated and real alike.

import { closeButton, el, table, tile } from "./dom.js";
import { bytes, clock, counted, figure, technology } from "./words.js";

const HEAT_STEPS = 3;
const FEW_LINKS = 4;

/** A reason is a label, and then perhaps a colon and what was wrong with the last link. */
function inWords(reason, reasons) {
  const [label, ...problem] = reason.split(": ");
  return [reasons.get(label) ?? label, ...problem].join(": ");
}

export function deviceHead(name, note, report, reasons, tiles) {
  const why = report.reason && inWords(report.reason, reasons);
  const moving = report.chosen && report.chosen !== report.link;
  const move = moving && [
    report.steering ? ", moving to " : ", and would move to ",
    el("b", el("bdi", report.chosen)),
  ];
  const where = report.link ? ["On ", el("b", el("bdi", report.link))] : "No link";
  return [
    closeButton(),
    el("h2", el("bdi", name), " ", el("span.quiet", note)),
    el("p", report.links ? [where, move, why && `: ${why}`, "."] : "Waiting for its first report."),
    el("p.failed", report.problem),
    el("dl.tiles", tiles),
  ];
}

export function deviceBody(report, reasons) {
  if (!report.links) return [];
  return [
    el("section", switches(report, reasons)),
    el("section", links(report)),
    el("section", report.learned && learned(report)),
    el("section", report.services.cache && cache(report.services.cache)),
  ];
}

function links(report) {
  // In a long list, a note under each ordinary spare would bury the notes that matter.
  const plain = (link) =>
    report.links.length > FEW_LINKS &&
    !link.metered &&
    link.health === "up" &&
    link.verdict?.startsWith("spare");
  const rows = report.links.flatMap((link) => [
    el(
      link.name === report.link ? "tr.own" : "tr",
      { title: linkNote(link) },
      el("td.name", el(`i.swatch.round.${link.health}`, { title: link.health }), el("bdi", link.name)),
      el("td.number", figure(link.signal_dbm, "", 0)),
      el("td.number", figure(link.rtt_ms, "", 0)),
      el("td.number", link.state ?? "–"),
      el("td.number", figure(link.q, "", 2)),
      el("td.number", figure(link.expected_mbps)),
    ),
    !plain(link) && el("tr", el("td.note.quiet", { colspan: 6 }, linkNote(link))),
  ]);
  const headings = ["dBm", "RTT ms", "state", "Q", "expects Mbit/s"].map((name) => el("th.number", name));
  return [el("h3", "Links"), el("table.links", table([el("th", "link"), headings], rows))];
}

function linkNote(link) {
  const health = link.health === "up" ? null : [link.health, link.problem].filter(Boolean).join(": ");
  const kind = [technology(link.rat), link.metered && "metered"].filter(Boolean).join(", ");
  return [...new Set([kind, health, link.verdict])].filter(Boolean).join(" · ");
}

function learned({ learned: { features, states, q }, links }) {
  const stateOf = new Map(links.map((link) => [link.name, link.state]));
  const largest = Math.max(0.01, ...Object.values(q).flat().map(Math.abs));
  const cell = (name, state) => {
    const value = q[name][state];
    const heat = Math.sign(value) * Math.round((HEAT_STEPS * Math.abs(value)) / largest);
    return el(state === stateOf.get(name) ? "td.now" : "td", { "data-heat": heat }, figure(value, "", 2));
  };
  const names = Object.keys(q);
  const rows = states.map((centre, state) =>
    el(
      "tr",
      el("td", state),
      features.map((_, index) => el("td.quiet", figure(centre[index]))),
      names.map((name) => cell(name, state)),
    ),
  );
  const headings = ["state", ...features, ...names].map((name) => el("th", el("bdi", name)));
  return [
    el(
      "h3",
      "Q values ",
      el("span.quiet", `over ${counted(states.length, "learned state")}; boxed: each link’s state now`),
    ),
    el("div.scrolls", el("table.heat", table(headings, rows))),
  ];
}

function switches(report, reasons) {
  const when = ({ step, time }) =>
    step === null
      ? new Date(1000 * time).toLocaleString([], {
          weekday: "short",
          hour: "2-digit",
          minute: "2-digit",
          second: "2-digit",
          hourCycle: "h23",
        })
      : clock(step);
  const rows = report.switches
    .toReversed()
    .map((move) =>
      el(
        "li",
        el("span.quiet", when(move)),
        el(
          "span",
          el("b", move.from !== null && [el("bdi", move.from), " "], "→ ", el("bdi", move.to)),
          ` ${inWords(move.reason, reasons)}`,
          !move.made && el("span.quiet", " (not made: it only watches)"),
        ),
      ),
    );
  return [el("h3", "Switches"), rows.length ? el("ol.switches", rows) : el("p.quiet", "None yet.")];
}

function cache({ local_bytes, peer_bytes, origin_bytes }) {
  const sources = [
    ["its own cache", local_bytes],
    ["neighbours", peer_bytes],
    ["the origin", origin_bytes],
  ];
  return [
    el("h3", "Downloads came from"),
    el(
      "dl.tiles",
      sources.map(([name, count]) => tile(name, bytes(count))),
    ),
  ];
}
