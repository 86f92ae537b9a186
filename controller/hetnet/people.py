"""Where devices go and what they want. Nothing here depends on which links they use."""

import numpy as np

from agent.selection.observation import Floats, Ints
from controller.hetnet.scenario import Demand, Scenario


class Movement:
    """Each device goes straight to a waypoint, stays for a while, and picks the next."""

    def __init__(self, scenario: Scenario, rng: np.random.Generator) -> None:
        self._area, self._devices, self._rng = scenario.area, scenario.devices, rng
        self._spots = np.array([(*spot.at_m, spot.sigma_m) for spot in scenario.area.hotspots])
        self._odds = np.cumsum([spot.weight for spot in scenario.area.hotspots])
        count = scenario.devices.count
        self._at_m = self._waypoints(count)
        self._goal_m = self._at_m.copy()
        self._stay_s = rng.exponential(self._devices.dwell_s, count) + 1e-9

    def advance(self) -> tuple[Floats, Floats]:
        """Where each device is a second later, and how far it has moved."""
        leaving = (self._stay_s <= 0).nonzero()[0]
        if leaving.size:
            self._goal_m[leaving] = self._waypoints(leaving.size)
            self._stay_s[leaving] = self._rng.exponential(self._devices.dwell_s, leaving.size) + 1e-9
        ahead_m = self._goal_m - self._at_m
        left_m = np.hypot(ahead_m[:, 0], ahead_m[:, 1])
        moved_m = np.minimum(left_m, self._devices.speed_mps)
        self._at_m = self._at_m + ahead_m * (moved_m / np.maximum(left_m, 1e-9))[:, None]
        self._stay_s -= left_m == moved_m
        return self._at_m, moved_m

    def _waypoints(self, count: int) -> Floats:
        rng = self._rng
        anywhere_m = rng.random((count, 2)) * self._area.size_m
        if not self._area.hotspots:
            return anywhere_m
        picked = self._spots[_draw(rng, self._odds, count)]
        near_m = picked[:, :2] + picked[:, 2:] * rng.standard_normal((count, 2))
        uniform = rng.random((count, 1)) < self._devices.uniform_share
        return np.where(uniform, anywhere_m, near_m.clip(0, self._area.size_m))


class Bursts:
    """Demand that turns on and off at random, at a rate drawn for each burst."""

    def __init__(self, demand: Demand, count: int, rng: np.random.Generator) -> None:
        self._demand, self._rng = demand, rng
        self._rates_mbps, self._odds = np.array(demand.mbps), np.cumsum(demand.weights)
        on = rng.random(count) < demand.on_s / (demand.on_s + demand.off_s)
        self.mbps: Floats = on * self._new_rates(count)

    def advance(self) -> None:
        demand = self._demand
        length_s = np.where(self.mbps, demand.on_s, demand.off_s)
        ended = (self._rng.random(len(length_s)) * length_s < 1).nonzero()[0]
        if ended.size:
            self.mbps = self.mbps.copy()
            rates_mbps = self._new_rates(ended.size)
            self.mbps[ended] = np.where(self.mbps[ended], 0, rates_mbps) if demand.off_s else rates_mbps

    def _new_rates(self, count: int) -> Floats:
        return self._rates_mbps[_draw(self._rng, self._odds, count)]


def _draw(rng: np.random.Generator, summed_odds: Floats, count: int) -> Ints:
    drawn: Ints = summed_odds.searchsorted(rng.random(count) * summed_odds[-1])
    return drawn
