"""What a report draws of one run, in a size that does not grow with its length."""

import math

import numpy as np

from agent.selection.observation import Bools, Floats
from controller.hetnet.world import World

TIME_BINS = 240
MAP_POINTS = 2500


class Recording:
    def __init__(self, world: World) -> None:
        duration_s = world.scenario.duration_s
        self.stations = world.stations
        self.bin_s = math.ceil(duration_s / TIME_BINS)
        self._sums = np.zeros((4, math.ceil(duration_s / self.bin_s), len(world.stations)))
        self._map_every_s = math.ceil(duration_s * world.devices / MAP_POINTS)
        self._points: list[Floats] = []

    def add(self, at_m: Floats, dead: Bools, world: World) -> None:
        """Notes the second that the world has just carried, with the positions and outages that it had."""
        second, last = int(world.now_s) - 1, world.last
        self._sums[0, second // self.bin_s] += 1
        self._sums[1:, second // self.bin_s] += world.use, world.load[1], dead
        # Devices take turns, so that the map shows the whole run.
        turn = np.arange(second % self._map_every_s, world.devices, self._map_every_s)
        busy = turn[last.demand_mbps[turn] > 0]
        if busy.size:
            met = last.throughput_mbps[busy] / last.demand_mbps[busy]
            self._points.append(np.column_stack([at_m[busy], met]))

    @property
    def use(self) -> Floats:
        """Per time bin and station, as `World.use`. NaN during an outage."""
        seconds, use, _, dead_s = self._sums
        return np.where(2 * dead_s > seconds, np.nan, use / seconds)

    @property
    def devices(self) -> Floats:
        devices: Floats = self._sums[2] / self._sums[0]
        return devices

    @property
    def points(self) -> Floats:
        """Rows of x, y and the share of demand met."""
        return np.vstack([np.empty((0, 3)), *self._points])
