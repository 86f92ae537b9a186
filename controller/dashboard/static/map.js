// The live map. Stations are buttons; devices are painted, and glide from one step to the next.

import { byId, el, onThemeChange } from "./dom.js";
import { Painter } from "./painter.js";
import { Projection } from "./projection.js";
import { conditionOf, loadOf } from "./stations.js";

const RIPPLE_MS = 700;
const TRANSFER_MS = 1000;
const MAX_TRANSFERS = 12;
const REACH_PX = 18;
const MANY_STATIONS = 12;
const CALM = matchMedia("(prefers-reduced-motion: reduce)");

export class WorldMap {
  /** `select` gets `{device}`, `{station}` or null. `nameOf` names a device. */
  constructor(box, world, select, nameOf) {
    Object.assign(this, { box, world, nameOf, canvas: box.querySelector("canvas") });
    Object.assign(this, {
      devices: [],
      transfers: [],
      selected: null,
      hovered: null,
      movedAt: 0,
      glideMs: 1,
    });
    this.painter = new Painter(this.canvas, world);
    this.buttons = world.stations.map(({ name }, index) =>
      el("button", { type: "button", "data-station": index }, name),
    );
    box.append(...this.buttons);
    this.canvas.addEventListener("click", (event) => {
      const device = this.deviceAt(event);
      select(device === null ? null : { device });
    });
    this.canvas.addEventListener("pointermove", (event) => this.hover(this.deviceAt(event)));
    this.canvas.addEventListener("pointerleave", () => this.hover(null));
    this.canvas.addEventListener("dblclick", (event) =>
      this.zoom(this.view.metres(event.offsetX, event.offsetY)),
    );
    byId("zoom").onclick = () => this.zoom(this.pointOfInterest());
    new ResizeObserver(() => this.fit()).observe(box);
    onThemeChange(() => this.repaint());
  }

  /** In on this point, or out again. */
  zoom(pointM) {
    this.focus = this.focus ? null : pointM;
    byId("zoom").textContent = this.focus ? "Zoom out" : "Zoom in";
    this.fit();
  }

  pointOfInterest() {
    const { selected, world } = this;
    const place = world.stations[selected?.station] ?? world.hotspots[0];
    return this.devices[selected?.device]?.to ?? place?.at_m ?? this.view.centre;
  }

  fit() {
    const { clientWidth: width, clientHeight: height } = this.box;
    if (!width) return;
    Object.assign(this.canvas, { width: width * devicePixelRatio, height: height * devicePixelRatio });
    this.painter.pen.scale(devicePixelRatio, devicePixelRatio);
    this.view = new Projection(this.world.size_m, width, height, this.focus);
    this.stations = this.world.stations.map((station) => this.view.pinned(station.at_m));
    this.stations.forEach(({ x, y, hidden }, index) => {
      Object.assign(this.buttons[index].style, { left: `${x}px`, top: `${y}px` });
      this.buttons[index].hidden = hidden;
    });
    this.box.classList.toggle("crowded", this.stations.length > MANY_STATIONS && !this.focus);
    this.paint(performance.now());
  }

  /** `glideMs`: how long until the next step is expected. */
  show(frame, selected, glideMs) {
    this.selected = selected;
    this.world.stations.forEach((station, index) => {
      const now = frame.stations[index];
      const button = this.buttons[index];
      button.className = `station ${station.rat} ${conditionOf(station, now)}`;
      button.ariaPressed = String(index === selected?.station);
      button.style.setProperty("--load", loadOf(now).toFixed(2));
    });
    if (frame.step !== this.step || frame.policy !== this.policy) this.advance(frame, glideMs);
    this.repaint();
  }

  advance({ step, policy, devices, transfers, agents }, glideMs) {
    const now = performance.now();
    this.devices = devices.x_m.map((xM, index) => {
      const before = this.devices[index];
      const to = [xM, devices.y_m[index]];
      const [station, host] = [devices.station[index], devices.host[index]];
      const switched = before && policy === this.policy && before.station !== station;
      const condition = this.world.conditions[devices.condition[index]];
      const from = before ? this.metresOf(before, now) : to;
      return {
        from,
        to,
        station,
        host,
        condition,
        agent: index in agents,
        switchedAt: switched ? now : before?.switchedAt,
      };
    });
    const shown = transfers.filter((pair) => pair.every((device) => device < this.devices.length));
    this.transfers = [...this.transfers, ...shown.map(([from, to]) => ({ from, to, at: now }))].slice(
      0,
      MAX_TRANSFERS,
    );
    Object.assign(this, { step, policy, glideMs, movedAt: now });
  }

  metresOf({ from, to }, now) {
    const share = CALM.matches ? 1 : Math.max(0, Math.min(1, (now - this.movedAt) / this.glideMs));
    return [from[0] + (to[0] - from[0]) * share, from[1] + (to[1] - from[1]) * share];
  }

  deviceAt({ offsetX, offsetY }) {
    const distances = this.devices.map(({ x, y }) => Math.hypot(x - offsetX, y - offsetY));
    const nearest = Math.min(...distances);
    return nearest <= REACH_PX ? distances.indexOf(nearest) : null;
  }

  hover(device) {
    this.hovered = device;
    this.canvas.classList.toggle("pointing", device !== null);
    this.repaint();
  }

  /** Paints while anything moves, and then rests. */
  repaint() {
    this.pending ??= requestAnimationFrame(() => {
      const now = performance.now();
      this.pending = null;
      this.paint(now);
      if (!CALM.matches && now < this.movedAt + Math.max(this.glideMs, TRANSFER_MS)) this.repaint();
    });
  }

  paint(now) {
    const { view, painter, devices } = this;
    if (!view) return;
    for (const device of devices) {
      const [xM, yM] = this.metresOf(device, now);
      [device.x, device.y] = [view.x(xM), view.y(yM)];
    }
    painter.ground(view);
    this.paintLinks();
    for (const condition of this.world.conditions) {
      painter.devices(
        devices.filter((device) => device.condition === condition),
        condition,
      );
    }
    this.transfers = this.transfers.filter(({ at }) => now - at < TRANSFER_MS);
    for (const { from, to, at } of this.transfers)
      painter.transfer(devices[from], devices[to], (now - at) / TRANSFER_MS);
    for (const device of devices) {
      const age = (now - device.switchedAt) / RIPPLE_MS;
      if (age < 1 && !CALM.matches) painter.ring(device, 2 + 10 * age, "ink", 0.6 * (1 - age));
      if (device.agent) painter.ring(device, 3, "quiet");
    }
    for (const { x, y, awayM } of this.stations) {
      const top = y + (y > view.height - 60 ? -36 : 32);
      if (awayM)
        [`${Math.round(awayM)} m`, "away"].forEach((line, row) =>
          painter.label(line, x, top + 12 * row, "quiet"),
        );
    }
    for (const index of new Set([this.selected?.device, this.hovered])) {
      if (!devices[index]) continue;
      painter.ring(devices[index], 6, "ink");
      painter.label(this.nameOf(index), devices[index].x, devices[index].y - 15);
    }
  }

  paintLinks() {
    const groups = new Map();
    this.devices.forEach((device, index) => {
      const end = this.stations[device.station] ?? this.devices[device.host];
      if (!end) return;
      const rat = this.world.stations[device.station]?.rat ?? "neighbour";
      const chosen = index === this.selected?.device || device.station === this.selected?.station;
      const key = `${rat} ${chosen}`;
      if (!groups.has(key)) groups.set(key, { rat, chosen, pairs: [] });
      groups.get(key).pairs.push([device, end]);
    });
    const faint = (this.devices.length > 200 ? 0.18 : 0.45) * (this.selected ? 0.7 : 1);
    for (const { rat, chosen, pairs } of groups.values())
      this.painter.lines(pairs, rat, chosen ? 1.5 : 1, chosen ? 0.9 : faint);
  }
}
