"""Runs a policy over a recording. It picks the link for each second from the seconds before."""

import math
from dataclasses import dataclass

import numpy as np

from agent.replay.clairvoyant import CLAIRVOYANT, clairvoyant_links
from agent.selection.observation import Ints, Observation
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
    links = len(recording.links)
    orders = min(math.factorial(links), MAX_ORDERS) if settings.policy == "failover" and not one_order else 1
    setup = Setup(
        orders, links, np.random.default_rng(seed), PROFILES[settings.profile], settings.adequate_mbps
    )
    selector = Selector(settings.policy, setup)
    return Played(_decide_each_second(recording, orders, selector), selector.fault)


def _decide_each_second(recording: Recording, devices: int, selector: Selector) -> Ints:
    seconds, links = recording.throughput_mbps.shape
    health, signal_dbm, sinr_db = (
        np.broadcast_to(figures[:, None], (seconds, devices, links))
        for figures in (recording.health(), recording.signal_dbm, recording.sinr_db)
    )
    measured, throughput_mbps = ~np.isnan(recording.throughput_mbps), np.nan_to_num(recording.throughput_mbps)
    # A row for each active column, and a last one for NO_LINK.
    switch_cost_s = SWITCH_COST_S * (1 - np.eye(links + 1, links))
    hide_others = np.where(switch_cost_s == 0, 0, np.nan)

    seen = Observation.blank(devices, links)
    seen.rat[:], seen.metered[:] = recording.rats, recording.metered
    seen.health[:] = np.where(recording.present[0], Health.UP, Health.DOWN)
    if (first := recording.first_link()) is not None:
        seen.active[:] = first

    chosen = np.empty((seconds, devices), np.int64)
    for second, now_s in enumerate((recording.time_s - recording.time_s[0]).tolist()):
        seen.now_s, seen.switch_cost_s = now_s, switch_cost_s.take(seen.active, 0)
        link = chosen[second] = selector.decide(seen).link
        served = 1 - switch_cost_s[seen.active, link] if second else 1
        seen.active, seen.backlogged = link, measured[second][link]
        seen.throughput_mbps = throughput_mbps[second][link] * served
        seen.rtt_ms = recording.rtt_ms[second] + hide_others.take(link, 0)
        seen.health, seen.signal_dbm, seen.sinr_db = health[second], signal_dbm[second], sinr_db[second]
    return chosen
