"""Running statistics of the workload at hand, which let one model fit workloads that it never saw.

Now and then every item is classed. The requests that each class then draws are set against what plain
counts predicted for it.
"""

import numpy as np
from numpy.typing import NDArray

from models.demand.features import Floats

SIZE_CLASSES = 32
_COUNT_CLASSES, _IDLE_CLASSES = 6, 14
# Size tells most about the items whose own history tells least.
_RARE_REQUESTS = 4
_MEMORY_REQUESTS = 16_384
_SHORT_MEMORY_REQUESTS = 256
# A class starts with this many requests that came just as predicted.
_PRIOR_REQUESTS = 8
# By 2 ln(1 + requests): 1, 2-3, 4-6, 7-11, 12-32, more.
_FIRST_OF_COUNT = _IDLE_CLASSES * np.array([0, 0, 1, 2, 3, 4, 4, 5])
_IDLE_OFFSET = np.arange(_IDLE_CLASSES)


class Census:
    def __init__(self) -> None:
        self.taken_at = 0
        self.size_lifts = np.zeros(SIZE_CLASSES, np.float32)
        self._age_lifts = np.zeros((_COUNT_CLASSES * _IDLE_CLASSES, 4), np.float32)
        # Requests that came, and requests that were predicted, for each class.
        self._by_age = np.zeros((2, _COUNT_CLASSES * _IDLE_CLASSES))
        self._lately = np.zeros((2, _IDLE_CLASSES))
        self._by_size = np.zeros((2, SIZE_CLASSES))
        self._totals = np.zeros(0, np.float32)
        self._age_classes = self._size_classes = np.zeros(0, np.intp)

    def age_lifts(self, log_totals: Floats, log_idle: Floats) -> Floats:
        return self._age_lifts.take(_age_classes(log_totals, log_idle), 0)

    def take(self, clock: int, totals: Floats, idle: Floats, size_classes: Floats) -> None:
        self.taken_at = clock
        self._totals = totals.copy()
        self._age_classes = _age_classes(np.log1p(totals), np.log1p(idle))
        self._size_classes = size_classes.astype(np.intp)

    def learn(self, clock: int, totals: Floats) -> None:
        """`totals` begins with the same items as at the last census."""
        before, elapsed = self._totals, clock - self.taken_at
        if not len(before):
            return
        came, predicted = totals[: len(before)] - before, before * (elapsed / before.sum())
        fading = 2 ** (-elapsed / _MEMORY_REQUESTS)
        by_age = np.array(
            [np.bincount(self._age_classes, x, len(self._age_lifts)) for x in (came, predicted)]
        )
        self._by_age = fading * self._by_age + by_age
        self._lately *= 2 ** (-elapsed / _SHORT_MEMORY_REQUESTS)
        self._lately += by_age.reshape(2, _COUNT_CLASSES, _IDLE_CLASSES).sum(axis=1)
        now = self._by_age.reshape(2, _COUNT_CLASSES, _IDLE_CLASSES)
        later = now.sum(axis=2, keepdims=True) - now.cumsum(axis=2)
        soon = later - np.roll(later, -2, axis=2) * (_IDLE_OFFSET < _IDLE_CLASSES - 2)
        lately = np.broadcast_to(self._lately[:, None], now.shape)
        self._age_lifts[:] = _lifts(np.stack([now, soon, later, lately], axis=-1)).reshape(-1, 4)

        rare = np.flatnonzero(before <= _RARE_REQUESTS)
        classes = self._size_classes[rare]
        by_size = np.array([np.bincount(classes, x[rare], SIZE_CLASSES) for x in (came, before)], float)
        by_size[1] *= by_size[0].sum() / (by_size[1].sum() or 1)
        self._by_size = fading * self._by_size + by_size
        self.size_lifts[:] = _lifts(self._by_size)


def _age_classes(log_totals: Floats, log_idle: Floats) -> NDArray[np.intp]:
    first = _FIRST_OF_COUNT.take((2 * log_totals).astype(np.intp), mode="clip")
    classes: NDArray[np.intp] = first + _IDLE_OFFSET.take(log_idle.astype(np.intp), mode="clip")
    return classes


def _lifts(came_and_predicted: NDArray[np.float64]) -> NDArray[np.float64]:
    came, predicted = came_and_predicted + _PRIOR_REQUESTS
    lifts: NDArray[np.float64] = np.log(came / predicted)
    return lifts
