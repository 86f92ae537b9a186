"""One device's row of the world's observation, as its radio backend would report it."""

import numpy as np

from agent.selection.observation import NO_LINK, Observation
from controller.hetnet.world import World
from radio_backends.contract import Health, Link, Rat, Sample

_FIGURES = ("signal_dbm", "sinr_db", "phy_mbps", "rtt_ms")


def sample_of(world: World, seen: Observation, device: int) -> Sample:
    active, stations = int(seen.active[device]), len(world.stations)
    health, rat = seen.health[device].tolist(), seen.rat[device].tolist()
    metered, switch_cost_s = seen.metered[device].tolist(), seen.switch_cost_s[device].round(3).tolist()
    figures = np.array([getattr(seen, name)[device] for name in _FIGURES]).round(2).T.tolist()
    links = []
    for column, name in enumerate(world.link_names):
        if health[column] == Health.DOWN and column != active:
            continue
        signal_dbm, sinr_db, phy_mbps, rtt_ms = (
            value if value == value else None for value in figures[column]
        )
        is_station = column < stations
        links.append(
            Link(
                name=name,
                network=name if is_station else f"device {world.relays.device[device, column - stations]}",
                rat=Rat(rat[column]),
                health=Health(health[column]),
                problem=_problem(health[column], signal_dbm),
                metered=metered[column],
                switch_cost_s=switch_cost_s[column],
                station=name if is_station else None,
                signal_dbm=signal_dbm,
                sinr_db=sinr_db,
                phy_mbps=phy_mbps,
                throughput_mbps=float(seen.throughput_mbps[device]) if column == active else None,
                rtt_ms=rtt_ms,
            )
        )
    return Sample(
        tuple(links), None if active == NO_LINK else world.link_names[active], bool(seen.backlogged[device])
    )


def _problem(health: int, signal_dbm: float | None) -> str | None:
    if health == Health.DOWN:
        return "out of range" if signal_dbm is None else "no internet behind it"
    return "borrowed from a neighbour" if health == Health.DEGRADED else None
