"""A live simulation as the page draws it: what never changes, and what each step brings."""

from dataclasses import asdict
from typing import Any

import numpy as np

from agent.selection.observation import NO_LINK
from controller.dashboard.recorder import MAX_DEVICES_SHOWN, Recorder
from controller.hetnet.broadcasts import load_messages
from controller.hetnet.metrics import STARVED_BELOW
from controller.hetnet.world import World
from controller.live.simulation import LiveSimulation

CONDITIONS = ("idle", "served", "slowed", "starved")


def layout(simulation: LiveSimulation) -> dict[str, Any]:
    world = simulation.world
    return {
        "description": world.scenario.description,
        **world.scenario.area.model_dump(include={"size_m", "hotspots", "holes"}),
        "stations": [
            {
                "name": station.name,
                "rat": station.rat.name.lower(),
                "at_m": (station.x_m, station.y_m),
                "backhaul_mbps": station.backhaul_mbps,
            }
            for station in world.stations
        ],
        "devices": world.devices,
        "conditions": CONDITIONS,
        "policies": list(simulation.runs()),
    }


def frame(simulation: LiveSimulation, recorder: Recorder, policy: str, since: int) -> dict[str, Any]:
    """The map is of the world that `policy` runs. Of the past, only what came after the step `since`."""
    world = simulation.runs()[policy].world
    own = policy == simulation.policy
    return {
        "step": simulation.step_number,
        "devices": _devices(world),
        "stations": _stations(world),
        "agents": {seat.device: name for name, seat in simulation.seats.items()} if own else {},
        "scores": simulation.metrics(),
        "timeline": [point for point in recorder.timeline if (point[0] or 0) > since],
        "transfers": [pair for step, *pair in recorder.transfers if own and step > since],
        "events": list(map(asdict, recorder.events)),
    }


def _devices(world: World) -> dict[str, Any]:
    last, stations = world.last, len(world.stations)
    starved = last.throughput_mbps < STARVED_BELOW * last.demand_mbps
    condition = np.select([last.demand_mbps == 0, starved, last.backlogged], [0, 3, 2], 1)
    guests = np.flatnonzero(last.link >= stations)
    host = np.full(world.devices, NO_LINK)
    if guests.size:
        host[guests] = world.relays.device[guests, last.link[guests] - stations]
    columns = {
        "x_m": world.positions_m[:, 0].round(1),
        "y_m": world.positions_m[:, 1].round(1),
        "station": np.where(last.link < stations, last.link, NO_LINK),
        "host": host,
        "condition": condition,
    }
    return {name: column[:MAX_DEVICES_SHOWN].tolist() for name, column in columns.items()}


def _stations(world: World) -> list[dict[str, Any]]:
    """The true load, whatever the stations broadcast."""
    return [
        load.model_dump(include={"airtime", "devices", "carried_mbps", "backhaul_use"})
        | {"backhaul_mbps": backhaul_mbps}
        for load, backhaul_mbps in zip(
            load_messages(world.stations, world.load), world.backhaul_mbps.tolist(), strict=True
        )
    ]
