"""A policy of your own: rat-agent replay TRACES --policy examples/sticky.py:Sticky"""

import numpy as np

from agent.selection.policy import Policy, best


class Sticky(Policy):
    """Uses the link that gave most when last measured, and slowly regains hope in the others."""

    def __init__(self, setup):
        super().__init__(setup)
        self.hope_mbps = np.full((setup.devices, setup.links), 50.0)

    def decide(self, seen, allowed):
        self.hope_mbps += 0.01 * (50 - self.hope_mbps)
        measured = seen.in_use() & seen.backlogged[:, None]
        self.hope_mbps += 0.5 * measured * (seen.throughput_mbps[:, None] - self.hope_mbps)
        return best(self.hope_mbps * (1 + 0.3 * seen.in_use()), allowed)
