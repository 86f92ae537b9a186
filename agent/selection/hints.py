"""What others say a link would give: stations' load broadcasts, and a backend's estimates of capacity.

Either may be stale or false, so each is believed only as far as it has proved true on that link.
"""

import numpy as np

from agent.selection.experience import Lesson
from agent.selection.observation import Bools, Floats, Observation
from agent.selection.outlook import log_rate

#: The share of a station's devices that compete with a newcomer.
COMPETING = 0.75
#: A station whose broadcasts have this mean squared error, in log rate, is half believed.
HALF_TRUSTED, FIRST_ERROR, LARGEST_ERROR, ERROR_GAIN = 0.5, 0.1, 4.0, 0.5
#: An estimate of capacity is rough, and must win by this much more than a measurement.
ESTIMATE_MARGIN = 0.15
SHORTFALL_LASTS_S = 1800.0


class Broadcasts:
    def __init__(self, devices: int, links: int) -> None:
        self._promised: Floats | None = None
        self._error = np.full((devices, links), FIRST_ERROR)

    def hear(self, seen: Observation, in_use: Bools) -> None:
        if np.isnan(
            np.fmax(np.fmax(seen.load_airtime, seen.load_backhaul_use), seen.load_offered_mbps)
        ).all():
            self._promised = None
            return
        # A device gets what is spare or its fair share, whichever is more, of airtime and of backhaul.
        own_mbps = in_use * seen.throughput_mbps[:, None]
        share = 1 / (1 + COMPETING * np.fmax(seen.load_devices - in_use, seen.load_airtime / 2))
        air_mbps = np.maximum(seen.phy_mbps * (1 - seen.load_airtime) + own_mbps, seen.phy_mbps * share)
        backhaul_mbps = (seen.load_carried_mbps + 1e-3) / (seen.load_backhaul_use + 1e-9)
        spare_mbps = backhaul_mbps - seen.load_carried_mbps + own_mbps
        path_mbps = np.maximum(spare_mbps, backhaul_mbps * share)
        # Where the backhaul is not known, what another device got there stands in for it.
        np.copyto(path_mbps, seen.load_offered_mbps, where=np.isnan(path_mbps))
        self._promised = log_rate(np.fmin(air_mbps, path_mbps))

    def check(self, lesson: Lesson) -> None:
        """Call before `hear`: it compares the last promise with what came of it."""
        if self._promised is None:
            return
        miss, error = lesson.rate - self._promised.take(lesson.place), self._error.take(lesson.place)
        counts = lesson.counts(miss) & ~np.isnan(miss)
        self._error.put(lesson.place, error + counts * ERROR_GAIN * (np.fmin(miss**2, LARGEST_ERROR) - error))

    def revise(self, expected: Floats) -> Floats:
        if self._promised is None:
            return expected
        trust = 1 / (1 + (self._error / HALF_TRUSTED) ** 2)
        return np.where(np.isnan(self._promised), expected, expected + trust * (self._promised - expected))

    def forget(self, links: Bools) -> None:
        self._error[links] = FIRST_ERROR


class Estimates:
    def __init__(self, devices: int, links: int) -> None:
        self.known: Bools | None = None
        self._estimate = np.full((devices, links), np.nan)
        self._as_spare = np.full((devices, links), np.nan)
        self._shortfall = np.zeros((devices, links))

    def hear(self, seen: Observation, in_use: Bools, elapsed_s: float) -> None:
        known = seen.capacity_mbps >= 0
        self.known = known if known.any() else None
        if self.known is not None:
            self._estimate = log_rate(np.where(known, seen.capacity_mbps, np.nan))
            np.copyto(self._as_spare, self._estimate, where=~in_use)
            self._shortfall *= np.exp(-elapsed_s / SHORTFALL_LASTS_S)

    def check(self, lesson: Lesson, expected: Floats, settled: Bools) -> None:
        """Once a device has settled on a link, compare it with the estimate that led there."""
        places = lesson.place[lesson.exact & settled]
        miss = expected.take(places) - self._as_spare.take(places)
        known = ~np.isnan(miss)
        self._shortfall.put(places[known], np.minimum(miss[known], 0))
        self._as_spare.put(places, np.nan)

    def revise(self, rivals: Floats, own: Floats, in_use: Bools) -> Floats:
        if self.known is None:
            return rivals
        # If the link in use falls short of its own estimate, the far end may be the limit, on any link.
        estimate = self._estimate + self._shortfall
        far_end = np.where(in_use, np.fmin(own - estimate, 0), 0).sum(axis=1, keepdims=True)
        return np.where(self.known, estimate + far_end - ESTIMATE_MARGIN, rivals)

    def forget(self, links: Bools) -> None:
        self._shortfall[links], self._as_spare[links] = 0, np.nan
