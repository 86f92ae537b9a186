"""Which trials make up the paper's three sweeps."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

from controller.paper_cache import LEARNED, POLICIES
from controller.paper_cache.cell import Cell
from controller.paper_cache.trial import Trial


class Point(NamedTuple):
    reading: str
    users: int = 500
    cache: int = 50
    samples: int = 500


SWEEPS = {"cache": (10, 50, 100), "users": (200, 500, 1000), "samples": (300, 2000, 5000)}
#: Where the paper quotes its offload, and where its D2D hits.
OFFLOAD_POINT, D2D_POINT = Point("fitted", cache=100), Point("fitted", users=1000)
# With 39 neighbours and 200 files, the written reading saturates within a few dozen steps.
WARM_UP_STEPS = {"fitted": 400, "written": 150}
MEASURED_REQUESTS = 25_000
UPDATES = 400


def swept(reading: str, axis: str) -> list[Point]:
    return [Point(reading, **{axis: value}) for value in SWEEPS[axis]]


@dataclass(frozen=True)
class Plan:
    quick: bool = False
    policies: tuple[str, ...] = POLICIES
    seed: int = 1
    drift: bool = False
    changing_popularity: bool = False

    def points(self) -> list[Point]:
        if self.quick:
            return [OFFLOAD_POINT, D2D_POINT, Point("written")]
        points = (point for reading in WARM_UP_STEPS for axis in SWEEPS for point in swept(reading, axis))
        return list(dict.fromkeys(points))

    def trials(self) -> dict[tuple[Point, str], Trial]:
        """Several rows share a trial where the policy takes no training samples."""
        return {
            (point, policy): self._trial(point, policy)
            for point in self.points()
            for policy in self.policies
            if policy != "placement-1hop" or point in (OFFLOAD_POINT, D2D_POINT)
        }

    def warm_up_steps(self, point: Point) -> int:
        steps = WARM_UP_STEPS[point.reading]
        # Small caches settle sooner.
        return steps * point.cache // max(SWEEPS["cache"]) if self.quick else steps

    def _trial(self, point: Point, policy: str) -> Trial:
        cell = Cell(point.reading, point.users, self.seed, self.drift, self.changing_popularity)
        measured_steps = math.ceil(MEASURED_REQUESTS / point.users)
        trial = Trial(policy, cell, point.cache, self.warm_up_steps(point), measured_steps)
        return replace(trial, samples=point.samples, updates=UPDATES) if policy in LEARNED else trial
