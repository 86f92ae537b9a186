"""The paper's cell: users in a disc, the costs between them, and one request from each at every step."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import repeat

import numpy as np
from numpy.typing import NDArray

RADIUS_M = 150
CUTOFF = 0.3
DRIFT_PER_STEP = 0.1
ZIPF = 0.8
MEAN_STEPS_AT_A_RANK = 500


@dataclass(frozen=True)
class Reading:
    files: int
    #: The distance at which a connection costs the cut-off.
    range_m: float
    #: How far a drifting cost may stray from what its distance gives.
    drift_limit: float


READINGS = {
    "written": Reading(files=200, range_m=CUTOFF * RADIUS_M, drift_limit=1),
    "fitted": Reading(files=2000, range_m=12.5, drift_limit=DRIFT_PER_STEP),
}


@dataclass(frozen=True)
class Neighbourhood:
    """Pairs (user, member) within the cut-off, sorted by user. Each user is a member of its own."""

    user: NDArray[np.intp]
    member: NDArray[np.intp]
    cost: NDArray[np.float32]
    size: NDArray[np.intp]

    @classmethod
    def within_cutoff(cls, costs: NDArray[np.float32]) -> "Neighbourhood":
        user, member = np.nonzero(costs <= CUTOFF)
        return cls(user, member, costs[user, member], np.bincount(user))

    def around(self, users: NDArray[np.intp]) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        """Pairs of an index into `users` and a member of that user's neighbourhood."""
        sizes = self.size[users]
        shift = np.cumsum(self.size)[users] - np.cumsum(sizes)
        return np.arange(len(users)).repeat(sizes), self.member[np.arange(sizes.sum()) + shift.repeat(sizes)]


@dataclass(frozen=True)
class Cell:
    """An episode fixes the requests and the drift. The users stand in the same places in every episode."""

    reading: str
    users: int
    seed: int
    drift: bool = False
    changing_popularity: bool = False

    @property
    def files(self) -> int:
        return READINGS[self.reading].files

    def requests(self, steps: int, episode: int) -> NDArray[np.intp]:
        """[steps, users]"""
        rng = np.random.default_rng([self.seed, episode, 1])
        popularity = np.arange(1, self.files + 1) ** -ZIPF
        file_at_rank = rng.permutation(self.files)
        requests = rng.choice(self.files, (steps, self.users), p=popularity / popularity.sum())
        swaps_per_step = self.changing_popularity * self.files / MEAN_STEPS_AT_A_RANK / 2
        for ranks in requests:
            for a, b in rng.integers(self.files, size=(rng.poisson(swaps_per_step), 2)):
                file_at_rank[[a, b]] = file_at_rank[[b, a]]
            ranks[:] = file_at_rank[ranks]
        return requests

    def neighbourhoods(self, episode: int) -> Iterator[Neighbourhood]:
        """One for each step, without end."""
        reading = READINGS[self.reading]
        area, turn = np.random.default_rng(self.seed).random((self.users, 2)).T
        place = RADIUS_M * np.sqrt(area) * np.exp(2j * np.pi * turn)
        costs = np.minimum(abs(place - place[:, None]) * CUTOFF / reading.range_m, 1).astype(np.float32)
        if not self.drift:
            yield from repeat(Neighbourhood.within_cutoff(costs))
        rng = np.random.default_rng([self.seed, episode, 2])
        # Only pairs that can ever come within the cut-off need to drift.
        a, b = np.nonzero(np.triu(costs <= CUTOFF + reading.drift_limit, 1))
        cost = costs[a, b]
        lowest, highest = np.clip([cost - reading.drift_limit, cost + reading.drift_limit], 0, 1)
        while True:
            yield Neighbourhood.within_cutoff(costs)
            cost = np.clip(cost + rng.uniform(-DRIFT_PER_STEP, DRIFT_PER_STEP, len(cost)), lowest, highest)
            costs[a, b] = costs[b, a] = cost
