"""A backend's sample as an observation of one device."""

from collections.abc import Mapping
from functools import lru_cache
from operator import attrgetter

import numpy as np

from agent.selection.columns import MAX_NETWORKS
from agent.selection.observation import NO_LINK, Ints, Observation
from radio_backends.contract import Health, Link, Sample
from radio_backends.load import StationLoad

# In the order of Observation's fields.
_figures_of = attrgetter(
    "rat",
    "health",
    "metered",
    "switch_cost_s",
    "signal_dbm",
    "sinr_db",
    "phy_mbps",
    "capacity_mbps",
    "rtt_ms",
)
_load_of = attrgetter("airtime", "devices", "carried_mbps", "backhaul_use", "offered_mbps")
_NO_LOAD = (None,) * 5
#: A remembered network that is absent cannot be chosen, even when every link is down.
_ABSENT = np.tile(np.array([0, Health.BARRED, 0, 0, *[np.nan] * 10])[:, None, None], MAX_NETWORKS)
#: A figure outside these bounds is a driver's way of saying that it does not know.
_LOWEST, _HIGHEST = np.array([0, Health.BARRED, 0, 0, -300, -300, *[0] * 8], float), 1e9


def observe(
    sample: Sample, links: Mapping[int, Link], loads: Mapping[str, StationLoad], now_s: float
) -> Observation:
    figures = _ABSENT.copy()
    if links:
        rows = np.array([_figures_of(link) + _load(link, loads) for link in links.values()], float)
        np.putmask(rows, (rows < _LOWEST) | (rows > _HIGHEST), np.nan)
        figures.put(_places(tuple(links)), rows)
    active = next((column for column, link in links.items() if link.name == sample.active), NO_LINK)
    mbps = None if active == NO_LINK else links[active].throughput_mbps
    # With no measurement there is nothing to learn from, as when the device is idle.
    measured = mbps is not None and 0 <= mbps < _HIGHEST
    rat, health, metered, switch_cost_s, *measures = figures
    return Observation(
        now_s,
        np.array([active]),
        np.array([mbps if measured else 0.0], float),
        np.array([sample.backlogged and measured]),
        rat.astype(np.int64),
        health.astype(np.int64),
        metered.astype(bool),
        np.fmax(switch_cost_s, 0.0),
        *measures,
    )


@lru_cache(maxsize=16)
def _places(columns: tuple[int, ...]) -> Ints:
    """Where each figure of each of these links lies in the flattened table."""
    return np.add.outer(columns, MAX_NETWORKS * np.arange(len(_ABSENT)))


def _load(link: Link, loads: Mapping[str, StationLoad]) -> tuple[float | None, ...]:
    """What was told of the station, with its gaps filled by what the backend heard."""
    told = _load_of(loads[link.station]) if link.station and link.station in loads else _NO_LOAD
    if link.load is None:
        return told
    return tuple(
        heard if said is None else said for said, heard in zip(told, _load_of(link.load), strict=True)
    )
