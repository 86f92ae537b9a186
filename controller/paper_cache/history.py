"""The time series that the paper's models read: requests, connection costs, and how past decisions fared."""

import numpy as np
from numpy.typing import NDArray

from controller.paper_cache.cell import CUTOFF, Neighbourhood
from models.demand.features import Floats
from models.training.layout import Layout

Indexes = NDArray[np.intp]

HALF_LIVES_STEPS = 2.0 ** np.arange(9, 3, -1)
_STEPS = len(HALF_LIVES_STEPS)
_OWN, _NEAR, _UNCOVERED, _CELL, _COST = (tuple(range(n * _STEPS, (n + 1) * _STEPS)) for n in range(5))
STATIC_COUNT = 2
LAYOUT = Layout(5 * _STEPS + STATIC_COUNT, (_OWN, _NEAR, _CELL), costs=(_COST,), decisions=(_UNCOVERED,))
RECENT_OWN_REQUESTS = _OWN[-1]
_MAX_WEIGHT = 1e20


class History:
    """Sums at several half-lives. New events weigh ever more, so that old sums need not decay each step."""

    def __init__(self, users: int, files: int) -> None:
        self._weight = np.ones(_STEPS, np.float32)
        self._steps = np.zeros(_STEPS, np.float32)
        self._by_user = np.zeros((users, files, 3, _STEPS), np.float32)
        self._by_cell = np.zeros((files, _STEPS), np.float32)
        self._closeness = np.zeros((users, _STEPS), np.float32)

    def note(self, requests: Indexes, near: Neighbourhood, uncovered: NDArray[np.bool_]) -> None:
        """`uncovered` marks the pairs in which no copy but the user's own could have served the member."""
        if self._weight.max() > _MAX_WEIGHT:
            for sums in (self._steps, self._by_user, self._by_cell, self._closeness, self._weight):
                sums /= self._weight.copy()
        self._weight *= np.exp2(1 / HALF_LIVES_STEPS)
        self._steps += self._weight
        files = len(self._by_cell)
        pairs = near.user * files + requests[near.member]
        cells, counts = np.unique(
            np.r_[3 * pairs[near.user == near.member], 3 * pairs + 1, 3 * pairs[uncovered] + 2],
            return_counts=True,
        )
        self._by_user.reshape(-1, _STEPS)[cells] += counts[:, None].astype(np.float32) * self._weight
        self._by_cell += np.bincount(requests, minlength=files)[:, None] * self._weight
        self._closeness += np.bincount(near.user, 1 - near.cost / CUTOFF)[:, None] * self._weight

    def series(self, users: Indexes, files: Indexes) -> Floats:
        """Rates per half-life, which mean the same early in a run as late."""
        rate = (HALF_LIVES_STEPS / self._steps).astype(np.float32)
        by_user = (self._by_user[users, files] * rate).reshape(len(users), -1)
        sums = np.hstack([by_user, self._by_cell[files] * rate, self._closeness[users] / self._steps])
        return np.log1p(sums)
