// The policy beside its baselines: a headline, the last minutes as a chart, and totals since the start.

import { Chart } from "./chart.js";
import { byId, el, show, table } from "./dom.js";
import { clock, figure } from "./words.js";

const SECONDS_SHOWN = 600;
const SMOOTHED_OVER = 15;
const LINE_COLOURS = 6;

const lineColour = (index) => `line-${index && 1 + ((index - 1) % (LINE_COLOURS - 1))}`;

function smoothed(values) {
  return values.map((_, end) => {
    const recent = values
      .slice(Math.max(0, end + 1 - SMOOTHED_OVER), end + 1)
      .filter((value) => value !== null);
    return recent.length ? recent.reduce((sum, value) => sum + value) / recent.length : null;
  });
}

export class Comparison {
  constructor(policies) {
    this.policies = policies;
    this.points = [];
    const lines = policies.map((_, index) => [lineColour(index), index ? 1.25 : 2.5]);
    this.chart = new Chart(
      byId("timeline"),
      `Mbit/s for a device with demand, over ${SMOOTHED_OVER} s`,
      lines,
      clock,
    );
  }

  show({ timeline, events, scores }) {
    if (timeline.length) {
      this.points = [...this.points, ...timeline].slice(-SECONDS_SHOWN);
      const column = (index) => this.points.map((point) => point[index]);
      const lines = this.policies.map((_, index) => smoothed(column(index + 1)));
      this.chart.show(
        [column(0), ...lines],
        events.map(({ step, text }) => [step, text]),
      );
    }
    show(byId("headline"), this.headline(scores));
    show(byId("scores"), this.scores(scores));
  }

  headline(scores) {
    const [own, ...others] = this.policies;
    const [rival] = others.toSorted((a, b) => scores[b].mbps - scores[a].mbps);
    if (!scores[rival]?.mbps) return null;
    return [
      `${own} has `,
      el("strong", `${(scores[own].mbps / scores[rival].mbps).toFixed(2)}×`),
      ` the throughput of ${rival}${others.length > 1 ? ", the best baseline" : ""}`,
    ];
  }

  scores(scores) {
    const columns = [
      ["mbps", "Mbit/s", "The mean over devices, while they had demand.", 2],
      ["p5_mbps", "worst 5%", "The 5th percentile of the devices, in Mbit/s", 2],
      ["starved_s_per_h", "starved s/h", "Seconds an hour with under a tenth of the demand", 0],
      ["switches_per_min", "switches/min", "For each device", 2],
    ];
    return table(
      [el("th", "since the start"), columns.map(([, name, title]) => el("th.number", { title }, name))],
      this.policies.map((policy, index) =>
        el(
          index ? "tr" : "tr.own",
          el("td.name", el(`i.swatch.${lineColour(index)}`), policy),
          columns.map(([key, , , digits]) => el("td.number", figure(scores[policy][key], "", digits))),
        ),
      ),
    );
  }
}
