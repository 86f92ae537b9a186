"""The bound: the choices that carry most, knowing the whole trace and paying for each switch."""

import numpy as np

from agent.selection.observation import Ints
from radio_backends.replay import SWITCH_COST_S, Recording

CLAIRVOYANT = "clairvoyant"


def clairvoyant_links(recording: Recording, adequate_mbps: float) -> Ints:
    mbps, metered = np.nan_to_num(recording.throughput_mbps), np.array(recording.metered)
    free_will_do = (mbps[:, ~metered] >= adequate_mbps).any(axis=1, keepdims=True)
    mbps[metered & free_will_do] = -np.inf

    totals = mbps[0]
    leaders = np.zeros(len(mbps), np.int64)
    arrived = np.zeros(mbps.shape, bool)
    for second in range(1, len(mbps)):
        leader = leaders[second] = totals.argmax()
        staying, arriving = totals + mbps[second], totals[leader] + (1 - SWITCH_COST_S) * mbps[second]
        arrived[second] = arriving > staying
        totals = np.maximum(staying, arriving)

    links = np.empty(len(mbps), np.int64)
    link = totals.argmax()
    for second in reversed(range(len(mbps))):
        links[second] = link
        if arrived[second, link]:
            link = leaders[second]
    return links
