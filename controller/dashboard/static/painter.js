// Paints the map's canvas. Shapes of one colour share a path, which keeps a crowd cheap.

import { colour, onThemeChange } from "./dom.js";

const TURN = 2 * Math.PI;
const COLOURS = [
  "idle",
  "served",
  "slowed",
  "starved",
  "wifi",
  "cellular",
  "neighbour",
  "ink",
  "quiet",
  "card",
  "ground",
  "hotspot",
  "rule",
];

export class Painter {
  constructor(canvas, world) {
    this.pen = canvas.getContext("2d");
    this.world = world;
    const readColours = () =>
      (this.colours = Object.fromEntries(COLOURS.map((name) => [name, colour(name)])));
    readColours();
    onThemeChange(readColours);
  }

  ground(view) {
    const { pen, world, colours } = this;
    this.radius = (world.devices > 200 ? 2.75 : 4.5) * (view.width < 500 ? 0.72 : 1) * (view.focus ? 1.4 : 1);
    pen.clearRect(0, 0, view.width, view.height);
    pen.fillStyle = colours.ground;
    pen.beginPath();
    pen.roundRect(
      view.x(0) - 6,
      view.y(view.heightM) - 6,
      view.widthM * view.scaleX + 12,
      view.heightM * view.scaleY + 12,
      8,
    );
    pen.fill();
    const disc = ([xM, yM], radiusM, fill) => {
      pen.fillStyle = fill;
      pen.beginPath();
      pen.ellipse(view.x(xM), view.y(yM), radiusM * view.scaleX, radiusM * view.scaleY, 0, 0, TURN);
      pen.fill();
    };
    for (const spot of world.hotspots) disc(spot.at_m, 2.5 * spot.sigma_m, colours.hotspot);
    for (const hole of world.holes) {
      disc(hole.at_m, hole.radius_m, colours.rule);
      this.label("no signal", view.x(hole.at_m[0]), view.y(hole.at_m[1] + hole.radius_m) - 4, "quiet");
    }
    const length = view.barM * view.scaleX;
    pen.fillStyle = colours.quiet;
    pen.fillRect(view.width - 10 - length, view.height - 6, length, 1.5);
    this.label(`${view.barM} m`, view.width - 10 - length / 2, view.height - 10, "quiet");
  }

  /** `pairs`: two points for each line. */
  lines(pairs, name, width, opacity) {
    const { pen } = this;
    Object.assign(pen, { strokeStyle: this.colours[name], lineWidth: width, globalAlpha: opacity });
    // One stroke each: a single path of crossing lines is far slower to fill.
    for (const [from, to] of pairs) {
      pen.beginPath();
      pen.moveTo(from.x, from.y);
      pen.lineTo(to.x, to.y);
      pen.stroke();
    }
    pen.globalAlpha = 1;
  }

  /** Conditions differ in shape as well as colour. */
  devices(points, condition) {
    const { pen, radius } = this;
    pen.fillStyle = this.colours[condition];
    for (const { x, y } of points) {
      pen.beginPath();
      if (condition === "starved") {
        const reach = 1.7 * radius;
        pen.moveTo(x, y - reach);
        pen.lineTo(x + reach, y + 0.75 * reach);
        pen.lineTo(x - reach, y + 0.75 * reach);
      } else if (condition === "slowed") {
        pen.rect(x - 0.9 * radius, y - 0.9 * radius, 1.8 * radius, 1.8 * radius);
      } else {
        pen.arc(x, y, condition === "idle" ? 0.7 * radius : radius, 0, TURN);
      }
      pen.fill();
    }
  }

  ring({ x, y }, gap, name, opacity = 1) {
    const { pen } = this;
    Object.assign(pen, { strokeStyle: this.colours[name], lineWidth: 1.5, globalAlpha: opacity });
    pen.beginPath();
    pen.arc(x, y, this.radius + gap, 0, TURN);
    pen.stroke();
    pen.globalAlpha = 1;
  }

  /** An item on its way from one neighbour to another, `share` of the way there. */
  transfer(from, to, share) {
    const { pen } = this;
    const bend = {
      x: (from.x + to.x) / 2 + (to.y - from.y) / 3,
      y: (from.y + to.y) / 2 - (to.x - from.x) / 3,
    };
    const along = (axis) =>
      (1 - share) ** 2 * from[axis] + 2 * share * (1 - share) * bend[axis] + share ** 2 * to[axis];
    const tint = this.colours.neighbour;
    Object.assign(pen, {
      strokeStyle: tint,
      fillStyle: tint,
      lineWidth: 1.5,
      globalAlpha: 0.8 * (1 - share ** 3),
    });
    pen.beginPath();
    pen.moveTo(from.x, from.y);
    pen.quadraticCurveTo(bend.x, bend.y, to.x, to.y);
    pen.stroke();
    pen.globalAlpha = 1;
    pen.beginPath();
    pen.arc(along("x"), along("y"), 2.5, 0, TURN);
    pen.fill();
  }

  label(text, x, y, name = "ink") {
    const { pen } = this;
    Object.assign(pen, {
      font: "11px system-ui, sans-serif",
      textAlign: "center",
      lineWidth: 3,
      lineJoin: "round",
    });
    Object.assign(pen, { strokeStyle: this.colours.card, fillStyle: this.colours[name] });
    pen.strokeText(text, x, y);
    pen.fillText(text, x, y);
  }
}
