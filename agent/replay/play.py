"""Runs a policy over a recording. It picks the link for each second from the seconds before."""

import itertools
import math
from dataclasses import dataclass

import numpy as np

from agent.replay.clairvoyant import CLAIRVOYANT, clairvoyant_links
from agent.selection.observation import NO_LINK, Ints, Observation
from agent.selection.policy import Setup
from agent.selection.profiles import PROFILES
from agent.selection.selector import Selector
from agent.selection.settings import SelectionSettings
from radio_backends.contract import Health
from radio_backends.replay import SWITCH_COST_S, Recording

MAX_ORDERS = 24


@dataclass(frozen=True)
class Played:
    links: Ints  # [second, order of priority]
    fault: str | None = None


def play(recording: Recording, settings: SelectionSettings, seed: int = 0, one_order: bool = False) -> Played:
    """`failover` depends on the order of its links, so it plays each order unless told not to."""
    if settings.policy == CLAIRVOYANT:
        return Played(clairvoyant_links(recording, settings.adequate_mbps)[:, None])
    rng, count = np.random.default_rng(seed), len(recording.links)
    orders = (
        _orders(count, rng) if settings.policy == "failover" and not one_order else np.arange(count)[None]
    )
    setup = Setup(len(orders), count, rng, PROFILES[settings.profile], settings.adequate_mbps)
    selector = Selector(settings.policy, setup)
    columns = _decide_each_second(recording, orders, selector)
    return Played(orders[np.arange(len(orders)), columns], selector.fault)


def _decide_each_second(recording: Recording, orders: Ints, selector: Selector) -> Ints:
    devices, count = orders.shape
    rows, health = np.arange(devices), recording.health()
    # A row for each active column, and a last one for NO_LINK.
    switch_cost_s = SWITCH_COST_S * (1 - np.eye(count + 1, count))
    hide_others = np.where(switch_cost_s == 0, 0, np.nan)
    measured = ~np.isnan(recording.throughput_mbps)
    throughput_mbps = np.nan_to_num(recording.throughput_mbps)

    seen = Observation.blank(devices, count)
    seen.rat, seen.metered = np.array(recording.rats)[orders], np.array(recording.metered)[orders]
    seen.health = np.where(recording.present[0], Health.UP, Health.DOWN)[orders]
    if (first := recording.first_link()) is not None:
        seen.active = (orders == first).argmax(axis=1)

    chosen = np.empty((len(recording.time_s), devices), np.int64)
    for second, now_s in enumerate((recording.time_s - recording.time_s[0]).tolist()):
        seen.now_s = now_s
        cost_s = seen.switch_cost_s = switch_cost_s[seen.active]
        column = chosen[second] = selector.decide(seen).link
        link = orders[rows, column]
        seen.active = column
        seen.throughput_mbps = throughput_mbps[second][link] * (1 - cost_s[rows, column] if second else 1)
        seen.backlogged = measured[second][link]
        seen.health = health[second][orders]
        seen.signal_dbm = recording.signal_dbm[second][orders]
        seen.sinr_db = recording.sinr_db[second][orders]
        seen.rtt_ms = recording.rtt_ms[second][orders] + hide_others[column]
    return np.where(chosen == NO_LINK, 0, chosen)


def _orders(links: int, rng: np.random.Generator) -> Ints:
    if math.factorial(links) <= MAX_ORDERS:
        return np.array(list(itertools.permutations(range(links))))
    return np.array([np.arange(links), *(rng.permutation(links) for _ in range(MAX_ORDERS - 1))])
