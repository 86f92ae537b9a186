"""Where devices go and what they want. Nothing here depends on which links they use."""

import numpy as np

from agent.selection.observation import Floats
from controller.hetnet.scenario import Demand, Scenario


class Movement:
    """Each device goes straight to a waypoint, stays for a while, and picks the next."""

    def __init__(self, scenario: Scenario, rng: np.random.Generator) -> None:
        self._area, self._devices, self._rng = scenario.area, scenario.devices, rng
        count = scenario.devices.count
        self.at_m = self._waypoints(count)
        self.moved_m = np.zeros(count)
        self._goal_m = self.at_m.copy()
        self._stay_s = rng.exponential(self._devices.dwell_s, count)

    def advance(self) -> None:
        leaving = (self._stay_s <= 0).nonzero()[0]
        if leaving.size:
            self._goal_m[leaving] = self._waypoints(leaving.size)
            self._stay_s[leaving] = self._rng.exponential(self._devices.dwell_s, leaving.size) + 1e-9
        ahead_m = self._goal_m - self.at_m
        left_m = np.hypot(ahead_m[:, 0], ahead_m[:, 1])
        self.moved_m = np.minimum(left_m, self._devices.speed_mps)
        self.at_m = self.at_m + ahead_m * (self.moved_m / np.maximum(left_m, 1e-9))[:, None]
        self._stay_s -= left_m <= self._devices.speed_mps

    def _waypoints(self, count: int) -> Floats:
        rng, hotspots = self._rng, self._area.hotspots
        anywhere_m = rng.random((count, 2)) * self._area.size_m
        if not hotspots:
            return anywhere_m
        picked = [hotspots[index] for index in _draw(rng, [spot.weight for spot in hotspots], count)]
        near_m = rng.normal([spot.at_m for spot in picked], [[spot.sigma_m] for spot in picked])
        uniform = rng.random((count, 1)) < self._devices.uniform_share
        return np.where(uniform, anywhere_m, near_m.clip(0, self._area.size_m))


class Bursts:
    """Demand that turns on and off at random, at a rate drawn for each burst."""

    def __init__(self, demand: Demand, count: int, rng: np.random.Generator) -> None:
        self._demand, self._rng = demand, rng
        self._rates_mbps = np.array(demand.mbps)
        on = rng.random(count) < demand.on_s / (demand.on_s + demand.off_s)
        self.mbps: Floats = on * self._new_rates(count)

    def advance(self) -> None:
        demand, on = self._demand, self.mbps > 0
        length_s = np.where(on, demand.on_s, demand.off_s)
        ended = (self._rng.random(len(on)) * length_s < 1).nonzero()[0]
        if ended.size:
            self.mbps = self.mbps.copy()
            self.mbps[ended] = self._new_rates(ended.size) * (~on[ended] | (demand.off_s == 0))

    def _new_rates(self, count: int) -> Floats:
        return self._rates_mbps[_draw(self._rng, self._demand.weights, count)]


def _draw(rng: np.random.Generator, weights: list[float], count: int) -> list[int]:
    edges = np.array(weights).cumsum()
    drawn: list[int] = edges.searchsorted(rng.random(count) * edges[-1]).tolist()
    return drawn
