// A line chart over time, on uPlot, that follows its box and the colour scheme.

import { colour, el, onThemeChange, show } from "./dom.js";
import { figure } from "./words.js";

const HEIGHT = 160;
const FONT = "11px system-ui, sans-serif";

export class Chart {
  /** `lines`: a colour's name and a width for each. `label` turns a time into text. */
  constructor(box, caption, lines, label) {
    Object.assign(this, {
      caption,
      lines,
      label,
      marks: [],
      readout: box.appendChild(el("p.quiet.readout", caption)),
    });
    const axis = {
      font: FONT,
      stroke: () => colour("quiet"),
      grid: { stroke: () => colour("rule"), width: 1 },
      ticks: { show: false },
    };
    const options = {
      width: 300,
      height: HEIGHT,
      padding: [16, 14, 0, 0],
      legend: { show: false },
      cursor: { y: false, drag: { x: false } },
      scales: { x: { time: false }, y: { range: (_, low, high) => [0, (high || 1) * 1.08] } },
      axes: [
        {
          ...axis,
          size: 24,
          incrs: [1, 5, 15, 30, 60, 120, 300, 900, 3600, 21600],
          values: (_, all) => all.map(label),
        },
        { ...axis, size: 32, space: 24 },
      ],
      series: [
        {},
        ...lines.map(([name, width]) => ({ stroke: () => colour(name), width, points: { show: false } })),
      ],
      hooks: { draw: [() => this.drawMarks()], setCursor: [(plot) => this.readOut(plot)] },
    };
    this.plot = new uPlot(options, [[], ...lines.map(() => [])], box);
    new ResizeObserver(() => this.plot.setSize({ width: box.clientWidth || 300, height: HEIGHT })).observe(
      box,
    );
    onThemeChange(() => this.plot.redraw());
  }

  /** `columns`: the times, then each line's values. `marks`: a time and a text for each. */
  show(columns, marks = []) {
    this.marks = marks;
    this.plot.setData(columns);
  }

  /** Under the pointer, the caption gives way to each line's value. */
  readOut({ cursor: { idx: at }, data: [times, ...values] }) {
    const valueOf = ([name], line) => el("span", el(`i.swatch.${name}`), figure(values[line][at]));
    show(
      this.readout,
      times[at] === undefined ? this.caption : [el("span", this.label(times[at])), this.lines.map(valueOf)],
    );
  }

  drawMarks() {
    const { ctx: pen, bbox: area } = this.plot;
    const ratio = uPlot.pxRatio;
    pen.save();
    Object.assign(pen, { font: FONT.replace("11", 11 * ratio), textAlign: "right", textBaseline: "bottom" });
    pen.fillStyle = colour("quiet");
    let freeUpTo = Infinity;
    // The newest first: where two labels would collide, it is the one to keep.
    for (const [time, text] of this.marks.toReversed()) {
      const x = this.plot.valToPos(time, "x", true);
      if (!(x >= area.left && x <= area.left + area.width)) continue;
      const width = pen.measureText(text).width;
      const right = Math.min(Math.max(x + width / 2, area.left + width), pen.canvas.width);
      if (right > freeUpTo) continue;
      for (let y = 0; y < area.height; y += 5 * ratio) pen.fillRect(x, area.top + y, ratio, 2 * ratio);
      pen.fillText(text, right, area.top - 2 * ratio);
      freeUpTo = right - width - 8 * ratio;
    }
    pen.restore();
  }
}
