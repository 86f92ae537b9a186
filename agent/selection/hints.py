"""What others say a link would give: stations' load broadcasts, and a backend's estimates of capacity.

Either may be stale or false, so each is believed only as far as it has proved true on that link.
"""

import math
from collections.abc import Callable

import numpy as np

from agent.selection.lesson import Lesson
from agent.selection.observation import Bools, Floats, Ints, Observation
from agent.selection.outlook import log_rate

#: The share of a station's devices that compete with a newcomer: when it says how busy it is, and when not.
COMPETING, COMPETING_BY_COUNT = 0.38, 0.75
#: What it costs, in log rate, to take all of one's rate from the other devices on a station.
BURDEN = 0.4
#: A station whose broadcasts have this mean squared error, in log rate, is half believed.
HALF_TRUSTED, FIRST_ERROR, LARGEST_ERROR, ERROR_GAIN = 0.22, 0.1, 4.0, 0.2
#: An estimate of capacity is rough, and must win by this much more than a measurement.
ESTIMATE_MARGIN = 0.33
SHORTFALL_LASTS_S = 1800.0


class Broadcasts:
    def __init__(self, devices: int, links: int) -> None:
        self._promised: Floats | None = None
        self._error = np.full((devices, links), FIRST_ERROR)
        self._trust = np.zeros((devices, links))
        #: What a device on each link would cost the others there.
        self.burden: Floats | float = 0.0

    @property
    def any_heard(self) -> bool:
        return self._promised is not None

    def hear(self, seen: Observation, in_use: Bools, lesson: Lesson | None) -> None:
        if not np.count_nonzero(
            np.fmax(np.fmax(seen.load_airtime, seen.load_offered_mbps), seen.load_backhaul_use) >= 0.0
        ):
            self._promised, self.burden = None, 0.0
            return
        # A device gets what is spare or its fair share, whichever is more, of airtime and of backhaul.
        own_mbps = in_use * seen.throughput_mbps[:, None]
        sharers = np.fmax(seen.load_devices - in_use, seen.load_airtime * 0.5) * COMPETING + 1.0
        backhaul_mbps = (seen.load_carried_mbps + 1e-3) / (seen.load_backhaul_use + 1e-9)
        spare_air_mbps = seen.phy_mbps - seen.phy_mbps * seen.load_airtime + own_mbps
        spare_path_mbps = backhaul_mbps - seen.load_carried_mbps + own_mbps
        air_mbps = np.maximum(spare_air_mbps, seen.phy_mbps / sharers)
        path_mbps = np.maximum(spare_path_mbps, backhaul_mbps / sharers)
        # Where the backhaul is not known, what another device got there stands in for it.
        np.putmask(path_mbps, np.isnan(path_mbps), seen.load_offered_mbps)
        mbps = np.fmin(air_mbps, path_mbps)
        earlier, self._promised = self._promised, log_rate(mbps)
        if lesson:
            self._check(lesson, earlier, self._promised)
        self._trust = HALF_TRUSTED**2 / (HALF_TRUSTED**2 + self._error * self._error)

        # A newcomer takes from others what is not spare. One that stays keeps its rate from them.
        # A station that does not say what it carries is left out, on either side.
        needed_mbps = np.where(in_use, seen.load_carried_mbps, mbps) + 0.01
        taken = np.fmax(1.0 - np.minimum(spare_air_mbps, spare_path_mbps) / needed_mbps, 0.0)
        self.burden = taken * self._trust * BURDEN

    def revise(self, expected: Floats) -> Floats:
        if self._promised is None:
            return expected
        change: Floats = (self._promised - expected) * self._trust
        np.putmask(change, np.isnan(change), 0.0)
        return expected + change

    def forget(self, links: Bools) -> None:
        self._error[links] = FIRST_ERROR

    def _check(self, lesson: Lesson, earlier: Floats | None, latest: Floats) -> None:
        """Compares what came of a link with the promise made before or, failing that, with the first one."""
        promised = latest.take(lesson.place)
        if earlier is not None:
            before = earlier.take(lesson.place)
            promised = np.where(np.isnan(before), promised, before)
        miss, error = lesson.rate - promised, self._error.take(lesson.place)
        gain = (lesson.counts(miss) > np.isnan(miss)) * ERROR_GAIN
        self._error.put(lesson.place, error + gain * (np.fmin(miss * miss, LARGEST_ERROR) - error))


class Crowds:
    """Where a station gives a head count but nothing on its backhaul, rates are learned as shares."""

    def __init__(self) -> None:
        #: The log of a device's share, by the last count heard. None until there has been one.
        self.share: Floats | None = None

    def hear(self, seen: Observation, in_use: Bools) -> None:
        counted = (seen.load_devices >= 0.0) & np.isnan(seen.load_backhaul_use)
        if np.count_nonzero(counted):
            share = -np.log1p(COMPETING_BY_COUNT * np.maximum(seen.load_devices - in_use, 0.0))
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
        known = seen.capacity_mbps >= 0.0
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
