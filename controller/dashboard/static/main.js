// Shows one view, and keeps it fresh. A request waits for the last, so a slow page never falls behind.

import { get } from "./api.js";
import { byId } from "./dom.js";
import { FleetView } from "./fleet.js";
import { SimulationView } from "./simulation.js";

const RETRY_MS = 1000;

let wake = () => {};
let overdue = false;
const refresh = () => {
  overdue = true;
  wake();
};

const setup = await get("setup");
const reasons = new Map(Object.entries(setup.reasons));
const views = new Map([["devices", new FleetView(reasons, refresh)]]);
if (setup.world) views.set("simulation", new SimulationView(setup.world, reasons, refresh));
byId("views").hidden = !setup.world;

function chosenView() {
  const name = location.hash === "#devices" || !setup.world ? "devices" : "simulation";
  for (const other of views.keys()) byId(`${other}-view`).hidden = other !== name;
  for (const link of byId("views").children) link.ariaCurrent = link.hash === `#${name}` ? "page" : null;
  byId("pace").hidden = name !== "simulation";
  return views.get(name);
}

/** Whether the controller is the one that this page was built for. If it is another, the page starts anew. */
async function sameRun() {
  const same = (await get("setup")).world?.run === setup.world?.run;
  if (!same) location.reload();
  return same;
}

addEventListener("hashchange", refresh);
document.addEventListener("visibilitychange", refresh);
document.addEventListener("keydown", (event) => event.key === "Escape" && chosenView().select(null));

for (let lost = false; ;) {
  const view = chosenView();
  overdue = false;
  try {
    if (!document.hidden && (!lost || (await sameRun()))) {
      await view.update();
      lost = false;
    }
  } catch (error) {
    if (!lost) console.warn(error);
    lost = true;
  }
  byId("notice").textContent = lost ? "The controller has stopped. This is the last that it showed." : "";
  byId("notice").hidden = !lost;
  document.body.classList.toggle("lost", lost);
  await new Promise((resolve) => {
    wake = resolve;
    setTimeout(resolve, lost ? RETRY_MS : overdue ? 0 : view.intervalMs);
  });
}
