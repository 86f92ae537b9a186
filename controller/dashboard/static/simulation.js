// The view of a live simulation: its controls, and which part shows what of each frame.

import { get, post } from "./api.js";
import { Comparison } from "./comparison.js";
import { deviceBody, deviceHead } from "./device.js";
import { byId, el, onClick, show, tile } from "./dom.js";
import { WorldMap } from "./map.js";
import { stationPanel, stationTable } from "./stations.js";
import { clock, figure } from "./words.js";

const SPEEDS = [0.5, 1, 2, 5, 10, 30, 100];
const MEANINGS = {
  served: "gets all that it wants",
  slowed: "gets less than it wants",
  starved: "gets under a tenth of what it wants",
  idle: "wants nothing",
};

export class SimulationView {
  intervalMs = 250;

  constructor(world, reasons, refresh) {
    Object.assign(this, { world, reasons, refresh, selected: null, frame: null });
    this.map = new WorldMap(
      byId("map"),
      world,
      (what) => this.select(what),
      (device) => this.nameOf(device),
    );
    this.comparison = new Comparison(world.policies);
    show(byId("description"), world.description);
    show(
      byId("policy"),
      world.policies.map((policy) => el("option", { value: policy }, policy)),
    );

    const page = byId("simulation-view");
    onClick(page, "station", (station) => this.select({ station: Number(station) }));
    onClick(page, "close", () => this.select(null));
    onClick(page, "limit", (mbps) => {
      this.order("backhaul", { station: world.stations[this.selected.station].name, mbps: JSON.parse(mbps) });
    });
    byId("pause").onclick = () => this.order("pace", { paused: !this.frame?.paused });
    byId("speed").onchange = ({ target }) => this.order("pace", { speed: Number(target.value) });
    byId("device").onchange = ({ target }) =>
      this.select(target.value ? { device: Number(target.value) } : null);
    byId("policy").onchange = () => this.select(this.selected?.device === undefined ? this.selected : null);
  }

  order(path, order) {
    // If it fails, the next frame shows the controls as they really are, or that the controller is gone.
    post(path, order).catch(console.warn).then(this.refresh);
  }

  select(what) {
    this.selected = what;
    if (what?.device !== undefined) byId("policy").value = this.world.policies[0];
    byId("device").value = what?.device ?? "";
    byId("inspector").parentElement.scrollTop = 0;
    if (this.frame) this.showSelection();
    this.refresh();
  }

  nameOf(device) {
    return this.frame.agents[device] ?? `simulated ${device}`;
  }

  async update() {
    const policy = byId("policy").value;
    const frame = await get("frame", {
      policy,
      since: this.frame?.step ?? 0,
      device: this.selected?.device ?? null,
    });
    if (frame.run !== this.world.run) throw new Error("this is another run");
    const agentsChanged = JSON.stringify(frame.agents) !== JSON.stringify(this.frame?.agents);
    this.frame = { ...frame, policy };
    if (agentsChanged) this.showDeviceList();
    this.showPace();
    this.comparison.show(frame);
    this.showLegend();
    this.showSelection();
  }

  showSelection() {
    const { frame, selected, world } = this;
    this.map.show(frame, selected, Math.max(1000 / frame.speed, 1.2 * this.intervalMs));
    show(byId("stations"), stationTable(world.stations, frame, selected?.station));
    const station = world.stations[selected?.station];
    const device = frame.device && frame.device.index === selected?.device ? frame.device : null;
    if (station)
      show(
        byId("inspector"),
        stationPanel(station, frame.stations[selected.station], frame.limits_mbps[station.name]),
      );
    if (device) show(byId("inspector"), this.devicePanel(device));
    byId("inspector").hidden = !station && !device;
  }

  devicePanel(device) {
    const tiles = [
      tile("wants, Mbit/s", figure(device.demand_mbps)),
      tile("gets, Mbit/s", figure(device.throughput_mbps)),
      tile("switches", device.switch_count ?? "–"),
    ];
    const note = device.agent
      ? `an agent; reported ${device.heard_s_ago ?? "–"} s ago`
      : "run by the controller";
    return [
      deviceHead(this.nameOf(device.index), note, device, this.reasons, tiles),
      deviceBody(device, this.reasons),
    ];
  }

  showPace() {
    const { step, paused, speed } = this.frame;
    show(byId("clock"), clock(step));
    show(byId("pause"), paused ? "Resume" : "Pause");
    byId("pause").classList.toggle("urgent", paused);
    const speeds = [...new Set([...SPEEDS, speed])].sort((a, b) => a - b);
    show(
      byId("speed"),
      speeds.map((value) => el("option", { value }, `${value}×`)),
    );
    // Setting it again would move the highlight of a list that is open.
    if (speed !== this.speed) byId("speed").value = this.speed = speed;
  }

  showDeviceList() {
    const options = this.frame.devices.x_m.map((_, device) =>
      el("option", { value: device }, this.nameOf(device)),
    );
    show(byId("device"), el("option", { value: "" }, "Pick a device"), options);
    byId("device").value = this.selected?.device ?? "";
  }

  showLegend() {
    const conditions = this.frame.devices.condition.map((code) => this.world.conditions[code]);
    const count = (name) => conditions.filter((condition) => condition === name).length;
    const agents = Object.keys(this.frame.agents).length;
    show(
      byId("legend"),
      Object.entries(MEANINGS).map(([name, title]) =>
        el("li", { title }, el(`i.swatch.${name}`), el("b", count(name)), ` ${name}`),
      ),
      el("li", el("i.swatch.wifi"), "Wi-Fi"),
      el("li", el("i.swatch.cellular"), "cellular"),
      el(
        "li",
        { title: "A cached item on its way, or a relayed link" },
        el("i.swatch.neighbour"),
        "between neighbours",
      ),
      agents > 0 && el("li", { title: "A rat-agent process decides for it" }, el("i.swatch.agent"), "agent"),
      conditions.length < this.world.devices &&
        el("li", `the first ${conditions.length} of ${this.world.devices} devices`),
    );
  }
}
