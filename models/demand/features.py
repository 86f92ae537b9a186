"""What a device remembers of requests, and the model's input that it makes of them.

Time is counted in requests heard, so neither the pace of a workload nor a clock that jumps matters.
"""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

HALF_LIVES = 4.0 ** np.arange(8, 1, -1)
STEPS = len(HALF_LIVES)
CHANNELS = 2  # this device's requests, and the others'
STATIC = ("idle", "age", "size", "horizon", "clock", "own_share", "novelty")
STATIC_COUNT = len(STATIC)
GRID_COUNT = STEPS * CHANNELS
FEATURE_COUNT = GRID_COUNT + STATIC_COUNT

MAX_ITEMS = 32_768
# Weights grow from a landmark, so that nothing need decay at each request. float32 holds 2^127.
_LANDMARK_SPAN = 1024
_GROWTH = np.exp2(np.arange(_LANDMARK_SPAN + 1)[:, None] / HALF_LIVES).astype(np.float32)
_CONTEXT_SPAN = 2000

Floats = NDArray[np.float32]


class History:
    """Decayed request counts for the items that were requested most recently."""

    def __init__(self) -> None:
        self.clock = 0
        self._landmark = 0
        self._rows: dict[int, int] = {}
        # Row 0 stands for every item that has no history.
        self._counts = np.zeros((256, STEPS, CHANNELS), np.float32)
        self._last_first = np.zeros((256, 2))
        self._pending: list[int] = []
        self._pending_own: list[int] = []
        self._own_share = self._novelty = self._log_size = 0.0
        self._own_requests = 0

    def note_own(self, key: int, size_bytes: int) -> None:
        self._own_requests += 1
        self._log_size += (math.log1p(size_bytes) - self._log_size) / min(self._own_requests, _CONTEXT_SPAN)
        self._pending_own.append(len(self._pending))
        self.note_heard((key,))

    def note_heard(self, keys: Sequence[int]) -> None:
        self._pending += keys
        self.clock += len(keys)
        if len(self._pending) >= _LANDMARK_SPAN:
            self._count_pending()

    def features(self, keys: Sequence[int], sizes_bytes: Sequence[float] | None, horizon: float) -> Floats:
        """One row an item, for predicting its requests over the next `horizon` requests."""
        if self._pending:
            self._count_pending()
        row_of = self._rows.get
        rows = np.array([row_of(key, 0) for key in keys], np.intp)
        features = np.empty((len(rows), FEATURE_COUNT), np.float32)
        counts = self._counts.take(rows, 0).reshape(-1, GRID_COUNT)
        counts /= _GROWTH[self.clock - self._landmark].repeat(CHANNELS)
        features[:, :GRID_COUNT] = np.log1p(counts, out=counts)
        static = features[:, GRID_COUNT:]
        static[:, :2] = np.log(self.clock + 1 - self._last_first.take(rows, 0)) / 3 - 2
        static[:, 2] = 0 if sizes_bytes is None else (np.log1p(sizes_bytes) - self._log_size) / 3
        static[:, 3:] = (
            math.log(horizon) / 3 - 2,
            min(math.log1p(self.clock), 12) / 3 - 2,
            math.log(self._own_share + 0.003) / 3,
            math.log(self._novelty + 0.003) / 3,
        )
        return features

    def _count_pending(self) -> None:
        keys, channels = self._pending, np.ones(len(self._pending), np.intp)
        channels[self._pending_own] = 0
        step = min(1, len(keys) / min(self.clock, _CONTEXT_SPAN))
        self._own_share += step * (len(self._pending_own) / len(keys) - self._own_share)
        self._pending, self._pending_own = [], []
        for start in range(0, len(keys), _LANDMARK_SPAN):
            part = slice(start, start + _LANDMARK_SPAN)
            self._count(keys[part], channels[part], self.clock - len(keys) + start)

    def _count(self, keys: list[int], channels: NDArray[np.intp], start: int) -> None:
        end = start + len(keys)
        if end - self._landmark > _LANDMARK_SPAN:
            self._move_landmark(start)
        if len(self._rows) + len(keys) >= len(self._counts):
            self._make_room()
        row_of, known = self._rows, len(self._rows)
        rows = np.array([row_of.setdefault(key, len(row_of) + 1) for key in keys])
        new = len(row_of) - known
        self._novelty += (new - self._novelty * len(keys)) / min(end, _CONTEXT_SPAN)
        self._last_first[known + 1 : known + 1 + new, 1] = end
        np.maximum.at(self._last_first[:, 0], rows, np.arange(start + 1.0, end + 1))
        weights = _GROWTH[start + 1 - self._landmark : end + 1 - self._landmark]
        np.add.at(self._counts, (rows, slice(None), channels), weights)

    def _move_landmark(self, landmark: int) -> None:
        counts = self._counts[: len(self._rows) + 1].reshape(-1, GRID_COUNT)
        counts /= _GROWTH[landmark - self._landmark].repeat(CHANNELS)
        counts[counts < 1e-6] = 0  # denormal numbers are slow
        self._landmark = landmark

    def _make_room(self) -> None:
        """Doubles the table; at its cap, forgets the quarter that was requested longest ago."""
        keys = np.array([0, *self._rows])
        kept = np.arange(len(keys))
        if len(self._counts) >= MAX_ITEMS:
            kept = np.r_[0, 1 + np.argsort(self._last_first[1 : len(keys), 0])[len(keys) // 4 :]]
            self._rows = dict(zip(keys[kept[1:]].tolist(), range(1, len(kept)), strict=True))
        spare = min(MAX_ITEMS, 2 * (len(self._counts) + _LANDMARK_SPAN)) - len(kept)
        self._counts = np.pad(self._counts[kept], ((0, spare), (0, 0), (0, 0)))
        self._last_first = np.pad(self._last_first[kept], ((0, spare), (0, 0)))
