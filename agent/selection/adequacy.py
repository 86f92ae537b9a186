"""Which links are good enough that a metered one is not needed."""

import numpy as np

from agent.selection.observation import Bools, Observation
from agent.selection.policy import Setup
from radio_backends.contract import Health

#: A shorter dip does not justify spending metered data.
PATIENCE_S = 3.0
#: Only traffic can show that a slow link has recovered, so it is tried again, ever more rarely.
FIRST_RETRY_S = 30.0
LAST_RETRY_S = 480.0


class Adequacy:
    def __init__(self, setup: Setup) -> None:
        shape = (setup.devices, setup.links)
        self._adequate_mbps = setup.adequate_mbps
        self._short_since_s = np.full(shape, np.inf)
        self._retry_at_s = np.full(shape, -np.inf)
        self._retry_after_s = np.full(shape, FIRST_RETRY_S)

    def judge(self, seen: Observation, in_use: Bools) -> Bools:
        if seen.renewed is not None:
            self._trust(seen.renewed)
        enough = seen.throughput_mbps >= self._adequate_mbps
        self._trust(in_use & enough[:, None])
        falls_short = seen.backlogged & ~enough
        if np.count_nonzero(falls_short):
            self._doubt(in_use & falls_short[:, None], seen.now_s)
        else:
            self._short_since_s.fill(np.inf)

        # The active link is judged by what it carries: an estimate alone never spends metered data.
        looks_slow = ~in_use & (np.fmin(seen.capacity_mbps, seen.phy_mbps) < self._adequate_mbps)
        adequate: Bools = (seen.health == int(Health.UP)) & (self._retry_at_s <= seen.now_s) & ~looks_slow
        return adequate

    def _trust(self, links: Bools) -> None:
        self._retry_at_s[links], self._retry_after_s[links] = -np.inf, FIRST_RETRY_S

    def _doubt(self, short: Bools, now_s: float) -> None:
        self._short_since_s = np.where(short, np.minimum(self._short_since_s, now_s), np.inf)
        failed = (self._short_since_s <= now_s - PATIENCE_S) & (self._retry_at_s <= now_s)
        if np.count_nonzero(failed):
            self._retry_at_s[failed] = now_s + self._retry_after_s[failed]
            self._retry_after_s[failed] = np.minimum(2 * self._retry_after_s[failed], LAST_RETRY_S)
