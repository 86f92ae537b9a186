"""The rules in use today, as baselines."""

import itertools
import math

import numpy as np

from agent.selection.observation import Bools, Floats, Ints, Observation
from agent.selection.policy import Policy, Setup, best
from agent.selection.reasons import Reason
from radio_backends.contract import Health, Rat


def reachable(seen: Observation, allowed: Bools) -> Bools:
    """A rule that goes by the radio does not see that a station in range has lost its uplink."""
    heard = allowed & ((seen.health > int(Health.DOWN)) | (seen.phy_mbps > 0))
    borrowed = heard & (seen.rat == int(Rat.NEIGHBOUR))
    if np.count_nonzero(borrowed):
        # However loud a neighbour is, it is a last resort.
        heard &= ~(borrowed & (heard & ~borrowed).any(axis=1, keepdims=True))
    return heard


def strongest(seen: Observation, strength_db: Floats, among: Bools, hysteresis_db: float) -> Ints:
    """The strongest link, where the active one counts for `hysteresis_db` more."""
    unknown_db = -1000.0
    choice = best(np.fmax(strength_db, unknown_db) + hysteresis_db * seen.in_use(), among)
    return np.where(among.any(axis=1), choice, seen.active)


def sinr_or_signal(seen: Observation) -> Floats:
    """One scale per device: SINR if any link reports it, else signal."""
    return np.where(np.isnan(seen.sinr_db).all(axis=1, keepdims=True), seen.signal_dbm, seen.sinr_db)


def any_of(among: Bools, rng: np.random.Generator) -> Ints:
    return best(rng.random(among.shape), among)


class MaxSinr(Policy):
    HYSTERESIS_DB = 5.0

    def decide(self, seen: Observation, allowed: Bools) -> Ints:
        return strongest(seen, sinr_or_signal(seen), reachable(seen, allowed), self.HYSTERESIS_DB)


class Random(Policy):
    def decide(self, seen: Observation, allowed: Bools) -> Ints:
        self.reason = Reason.EXPLORING
        among = reachable(seen, allowed)
        return np.where(among.any(axis=1), any_of(among, self.setup.rng), seen.active)


class WifiFirst(Policy):
    """As phones do: any Wi-Fi that is strong enough and has internet, else the best other link."""

    JOIN_DBM, LEAVE_DBM, ROAM_BELOW_DBM, ROAM_GAIN_DB = -75.0, -82.0, -70.0, 8.0
    OFFLINE_MBPS, OFFLINE_S, BAN_S = 0.1, 5.0, 300.0

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self._online_at_s = np.full((setup.devices, setup.links), np.inf)
        self._banned_until_s = np.full((setup.devices, setup.links), -np.inf)

    def decide(self, seen: Observation, allowed: Bools) -> Ints:
        in_use, among = seen.in_use(), reachable(seen, allowed)
        is_wifi = seen.rat == int(Rat.WIFI)
        self._ban_offline(seen, in_use & is_wifi)
        too_weak = seen.signal_dbm < np.where(in_use, self.LEAVE_DBM, self.JOIN_DBM)
        wifi = among & is_wifi & ~too_weak & (self._banned_until_s <= seen.now_s)
        content = (in_use & wifi & ~(seen.signal_dbm < self.ROAM_BELOW_DBM)).any(axis=1)
        roamed = np.where(content, seen.active, strongest(seen, seen.signal_dbm, wifi, self.ROAM_GAIN_DB))
        others = among & ~is_wifi
        last_resort = np.where(others.any(axis=1, keepdims=True), others, among)
        off_wifi = strongest(seen, sinr_or_signal(seen), last_resort, MaxSinr.HYSTERESIS_DB)
        return np.where(wifi.any(axis=1), roamed, off_wifi)

    def _ban_offline(self, seen: Observation, joined: Bools) -> None:
        if seen.renewed is not None:
            self._banned_until_s[seen.renewed] = -np.inf
        times_out = seen.backlogged & (seen.throughput_mbps <= self.OFFLINE_MBPS)
        offline = joined & ((seen.health <= int(Health.DOWN)) | times_out[:, None])
        self._online_at_s = np.where(offline, np.minimum(self._online_at_s, seen.now_s), seen.now_s)
        self._banned_until_s[seen.now_s - self._online_at_s >= self.OFFLINE_S] = seen.now_s + self.BAN_S


class Failover(Policy):
    """mwan3's defaults: the first link in order of priority that its probes hold to be online.

    The first device's order is that of the columns. The others each have another, so that a batch
    measures the mean over orders.
    """

    FIRST_ANSWER_S, PROBE_EVERY_S, PROBES_TO_CHANGE = 1.0, 10.0, 5

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        shape = (setup.devices, setup.links)
        self._priority = -_ranks(setup)
        self._online = np.ones(shape, bool)
        self._contrary_probes = np.zeros(shape, np.int64)
        self._probe_at_s: float | None = None

    def decide(self, seen: Observation, allowed: Bools) -> Ints:
        if seen.renewed is not None:
            self._online[seen.renewed], self._contrary_probes[seen.renewed] = True, 0
        if self._probe_at_s is None:
            self._probe_at_s = seen.now_s + self.FIRST_ANSWER_S
        if seen.now_s >= self._probe_at_s:
            self._probe_at_s = seen.now_s + self.PROBE_EVERY_S
            answered = seen.health > int(Health.DOWN)
            self._contrary_probes = np.where(answered == self._online, 0, self._contrary_probes + 1)
            changed = self._contrary_probes >= self.PROBES_TO_CHANGE
            self._online ^= changed
            self._contrary_probes[changed] = 0
        among = allowed & self._online
        return np.where(among.any(axis=1), best(self._priority, among), seen.active)


def _ranks(setup: Setup) -> Floats:
    if math.factorial(setup.links) <= setup.devices:
        every_order = np.array(list(itertools.permutations(range(setup.links))), float)
        return np.resize(every_order, (setup.devices, setup.links))
    return np.vstack([np.arange(setup.links), setup.rng.random((setup.devices - 1, setup.links))])
