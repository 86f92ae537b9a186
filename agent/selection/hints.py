"""What others say a link would give: stations' load broadcasts, and a backend's estimates of capacity.

Either may be stale or false, so each is believed only as far as it has proved true on that link.
"""

import math
from collections.abc import Callable

import numpy as np

from agent.selection.lesson import Lesson
from agent.selection.observation import Bools, Floats, Ints, Observation
from agent.selection.outlook import log_rate

#: The share of a station's devices that compete with a newcomer.
COMPETING = 0.75
#: A station whose broadcasts have this mean squared error, in log rate, is half believed.
HALF_TRUSTED, FIRST_ERROR, LARGEST_ERROR, ERROR_GAIN = 0.5, 0.1, 4.0, 0.5
#: An estimate of capacity is rough, and must win by this much more than a measurement.
ESTIMATE_MARGIN = 0.33
SHORTFALL_LASTS_S = 1800.0


class Broadcasts:
    def __init__(self, devices: int, links: int) -> None:
        self._promised: Floats | None = None
        self._error = np.full((devices, links), FIRST_ERROR)

    def hear(self, seen: Observation, in_use: Bools) -> None:
        said = (seen.load_airtime, seen.load_offered_mbps, seen.load_backhaul_use)
        if not any(np.count_nonzero(figures >= 0) for figures in said):
            self._promised = None
            return
        # A device gets what is spare or its fair share, whichever is more, of airtime and of backhaul.
        own = in_use.astype(float)
        own_mbps = own * seen.throughput_mbps[:, None]
        share = 1 / (1 + COMPETING * np.fmax(seen.load_devices - own, seen.load_airtime / 2))
        air_mbps = np.maximum(seen.phy_mbps * (1 - seen.load_airtime) + own_mbps, seen.phy_mbps * share)
        backhaul_mbps = (seen.load_carried_mbps + 1e-3) / (seen.load_backhaul_use + 1e-9)
        spare_mbps = backhaul_mbps - seen.load_carried_mbps + own_mbps
        path_mbps = np.maximum(spare_mbps, backhaul_mbps * share)
        # Where the backhaul is not known, what another device got there stands in for it.
        np.putmask(path_mbps, np.isnan(path_mbps), seen.load_offered_mbps)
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
        change: Floats = (self._promised - expected) * (
            HALF_TRUSTED**2 / (HALF_TRUSTED**2 + self._error * self._error)
        )
        change[np.isnan(change)] = 0
        return expected + change

    def forget(self, links: Bools) -> None:
        self._error[links] = FIRST_ERROR


class Crowds:
    """Where a station gives a head count but nothing on its backhaul, rates are learned as shares."""

    def __init__(self) -> None:
        #: The log of a device's share, by the last count heard. None until there has been one.
        self.share: Floats | None = None

    def hear(self, seen: Observation, in_use: Bools) -> None:
        counted = (seen.load_devices >= 0) & np.isnan(seen.load_backhaul_use)
        if np.count_nonzero(counted):
            share = -np.log1p(COMPETING * np.maximum(seen.load_devices - in_use, 0.0))
            self.share = np.where(counted, share, 0.0 if self.share is None else self.share)

    def forget(self, links: Bools) -> None:
        if self.share is not None:
            self.share[links] = 0


class Estimates:
    def __init__(self, devices: int, links: int) -> None:
        self.known: Bools | None = None
        self._estimate = np.full((devices, links), np.nan)
        self._as_spare = np.full((devices, links), np.nan)
        self._shortfall, self._share_then = np.zeros((devices, links)), np.zeros((devices, links))
        self._last_mbps = np.full((devices, links), np.nan)

    def hear(self, seen: Observation, in_use: Bools, share: Floats | None, elapsed_s: float) -> None:
        known = seen.capacity_mbps >= 0
        self.known = known if np.count_nonzero(known) else None
        if self.known is not None:
            self._estimate = log_rate(seen.capacity_mbps)
            if share is not None:
                # An estimate holds for the crowd that was there when it was made.
                np.putmask(self._share_then, in_use | (seen.capacity_mbps != self._last_mbps), share)
                self._estimate += share - self._share_then
                self._last_mbps = seen.capacity_mbps.copy()
            np.putmask(self._as_spare, ~in_use, self._estimate)
            self._shortfall *= math.exp(-elapsed_s / SHORTFALL_LASTS_S)

    def check(self, settled: Ints, expected: Callable[[], Floats]) -> None:
        """Once a device has settled in a place, compare that link with the estimate that led there."""
        places = settled[~np.isnan(self._as_spare.take(settled))]
        if len(places):
            self._shortfall.put(places, np.minimum((expected() - self._as_spare).take(places), 0))
            self._as_spare.put(places, np.nan)

    def revise(self, rivals: Floats, own: Floats, in_use: Ints) -> Floats:
        if self.known is None:
            return rivals
        estimate = self._estimate + self._shortfall
        # If the link in use falls short of its own estimate, the far end may be the limit, on any link.
        far_end = np.fmin(own.take(in_use) - estimate.take(in_use), 0.0)
        return np.where(self.known, estimate + (far_end - ESTIMATE_MARGIN)[:, None], rivals)

    def forget(self, links: Bools) -> None:
        self._shortfall[links], self._as_spare[links] = 0, np.nan
