"""What a device remembers of the requests that it made or heard of, and the features that follow.

Most batches are small, so the cost lies in the number of numpy calls. Hence one table, laid out like the
features, whose rows become features by one product, one sum and one logarithm.
"""

import math
from collections.abc import Sequence

import numpy as np

from models.demand import features as column
from models.demand.census import SIZE_CLASSES, Census
from models.demand.features import CHANNELS, FEATURE_COUNT, GRID_COUNT, HALF_LIVES, Floats

MAX_ITEMS = 32_768
OWN = 0
# Requesters are told apart modulo this.
REQUESTERS = 64
_REQUESTER_BITS = np.uint64(1) << np.arange(REQUESTERS, dtype=np.uint64)
_SIZE_BITS = SIZE_CLASSES.bit_length() - 1
_CONTEXT_REQUESTS = 2000
# Counts and times beyond those in training all look alike.
_MAX_LOG = 12
# Statistics move at fixed points of the clock, so features do not depend on when they are asked for.
_BLOCK = 128

# The table holds times since a landmark, and weights that grow from it, so that nothing need decay at each
# request. Rows here are the time since the landmark.
_SPAN = 8 * _BLOCK
_SINCE = np.arange(_SPAN + 1, dtype=np.float32)
_WEIGHTS = np.c_[np.exp2(_SINCE[:, None] / HALF_LIVES), np.ones((_SPAN + 1, 2))].astype(np.float32)
_SCALE = np.ones((_SPAN + 1, FEATURE_COUNT), np.float32)
_SCALE[:, :GRID_COUNT] = 1 / _WEIGHTS[:, :-2].repeat(CHANNELS, axis=1)
_SCALE[:, [column.IDLE, column.AGE]] = -1
_OFFSET = (_SCALE < 0) * _SINCE[:, None]
# The columns that take the weights of each requester's requests.
_CELLS = np.array(
    [
        [*range(requester != OWN, GRID_COUNT, CHANNELS), column.TOTAL, column.NOVEL]
        for requester in range(REQUESTERS)
    ]
)


def mark(key: int, size_bytes: int) -> int:
    """A request in 32 bits: most of the item's key, and the power of two of its size."""
    return key & -SIZE_CLASSES | min(int(size_bytes).bit_length(), SIZE_CLASSES - 1)


class History:
    """Of the MAX_ITEMS items that were requested most recently."""

    def __init__(self) -> None:
        self._clock = self._landmark = 0
        self._pending: list[int] = []
        self._pending_by: list[int] = []
        self._rows: dict[int, int] = {}
        # Row 0 stands for every item that has no history.
        self._table = np.zeros((2 * _BLOCK, FEATURE_COUNT), np.float32)
        self._requesters = np.zeros(2 * _BLOCK, np.uint64)
        # The row and the requester of each request in this block, and the rows that there were before it.
        self._block = np.zeros((2, _BLOCK), np.intp)
        self._rows_before = 0
        # For each requester, its recent requests, and those of them that were for an unknown item.
        self._made, self._novel = np.zeros((2, REQUESTERS))
        self._novelty_of = np.ones(REQUESTERS, np.float32)
        self._own_share = self._novelty = self._novelty_lately = self._usual_size = self._spread = 0.0
        self._census = Census()

    def note(self, marks: Sequence[int], requesters: Sequence[int]) -> None:
        self._pending += marks
        self._pending_by += requesters
        if len(self._pending) >= _SPAN:
            self._catch_up()

    def features(self, keys: Sequence[int], horizon: float) -> Floats:
        """One row an item, for predicting its requests over about the next `horizon` requests."""
        self._catch_up()
        row_of, since = self._rows.get, self._clock - self._landmark
        rows = np.array([row_of(key >> _SIZE_BITS, 0) for key in keys], np.intp)
        features = self._table.take(rows, 0)
        size_classes = features[:, column.SIZE].astype(np.intp)
        features *= _SCALE[since]
        features += _OFFSET[since]
        np.minimum(np.log1p(features, out=features), _MAX_LOG, out=features)
        features[:, column.SIZE] = size_classes - self._usual_size
        features[:, column.SIZE_LIFT] = self._census.size_lifts.take(size_classes)
        lifts = self._census.age_lifts(features[:, column.TOTAL], features[:, column.IDLE])
        features[:, column.LIFT_NOW : column.HORIZON] = lifts
        features[:, column.HORIZON :] = (
            math.log(horizon),
            min(math.log1p(self._clock), _MAX_LOG),
            math.log(self._own_share + 0.003),
            math.log(self._novelty + 0.003),
            math.log(self._novelty_lately + 0.003),
            self._spread,
        )
        return features

    def _catch_up(self) -> None:
        marks, requesters, done = self._pending, self._pending_by, 0
        self._pending, self._pending_by = [], []
        while done < len(marks):
            part = slice(done, done := done + _BLOCK - self._clock % _BLOCK)
            self._count(marks[part], requesters[part])
            if self._clock % _BLOCK == 0:
                self._end_block()

    def _count(self, marks: list[int], requesters: list[int]) -> None:
        row_of, table, start = self._rows, self._table, self._clock % _BLOCK
        block = self._block[:, start : start + len(marks)]
        block[:] = [row_of.setdefault(mark >> _SIZE_BITS, len(row_of) + 1) for mark in marks], requesters
        rows, by = block[0], block[1]
        times = slice(self._clock - self._landmark + 1, self._clock - self._landmark + 1 + len(marks))
        self._clock += len(marks)
        weights = _WEIGHTS[times].copy()
        weights[:, -1] = self._novelty_of.take(by)
        cells = _CELLS.take(by, 0) + FEATURE_COUNT * rows[:, None]
        np.add.at(table.ravel(), cells.ravel(), weights.ravel())
        np.bitwise_or.at(self._requesters, rows, _REQUESTER_BITS.take(by))
        table[:, column.REQUESTERS][rows] = np.bitwise_count(self._requesters.take(rows))
        table[:, column.IDLE][rows] = _SINCE[times]
        table[:, column.SIZE][rows] = np.array(marks) % SIZE_CLASSES

    def _end_block(self) -> None:
        self._follow_requesters()
        if self._clock - self._landmark == _SPAN:
            table = self._table[: len(self._rows) + 1]
            table[:, :GRID_COUNT] *= _SCALE[-1, :GRID_COUNT]
            table[:, :GRID_COUNT] *= table[:, :GRID_COUNT] > 1e-6  # denormal numbers are slow
            table[:, column.IDLE : column.AGE + 1] -= _SPAN
            self._landmark = self._clock
        full = len(self._rows) + _BLOCK >= len(self._table)
        if full or self._clock - self._census.taken_at >= len(self._rows) // 4:
            self._census.learn(self._clock, self._table[1:, column.TOTAL])
            if full:
                self._make_room()
            self._take_census()
        # Whatever is new in the next block is as old as the block.
        self._rows_before = len(self._rows)
        self._table[self._rows_before + 1 :][:_BLOCK, column.AGE] = self._clock - self._landmark

    def _follow_requesters(self) -> None:
        rows, by = self._block
        # New rows are numbered in the order of their first requests.
        new = np.arange(self._rows_before + 1, len(self._rows) + 1)
        self._made = self._made / 2 + np.bincount(by, minlength=REQUESTERS)
        self._novel = self._novel / 2 + np.bincount(
            by[np.maximum.accumulate(rows).searchsorted(new)], minlength=REQUESTERS
        )
        made, step = self._made.sum(), _BLOCK / min(self._clock, _CONTEXT_REQUESTS)
        self._novelty_lately = novelty = self._novel.sum() / made
        self._novelty_of[:] = np.exp(4 * (self._novel - novelty * self._made) / (self._made + 4))
        self._own_share += step * (self._made[OWN] / made - self._own_share)
        self._novelty += step * (novelty - self._novelty)

    def _take_census(self) -> None:
        columns = [column.TOTAL, column.REQUESTERS, column.IDLE, column.SIZE]
        totals, requesters, last, size_classes = self._table[1 : len(self._rows) + 1].T[columns]
        self._census.take(self._clock, totals, self._clock - self._landmark - last, size_classes)
        self._usual_size = float(size_classes.mean())
        few = totals <= 4
        self._spread = float((few * (requesters - 1)).sum() / ((few * (totals - 1)).sum() + 1))

    def _make_room(self) -> None:
        """Doubles the table; at its cap, forgets the quarter that was requested longest ago."""
        keys = np.array([0, *self._rows])
        kept = np.arange(len(keys))
        if len(self._table) == MAX_ITEMS:
            kept = np.r_[0, 1 + np.argsort(self._table[1 : len(keys), column.IDLE])[len(keys) // 4 :]]
            self._rows = dict(zip(keys[kept[1:]].tolist(), range(1, len(kept)), strict=True))
        spare = min(MAX_ITEMS, 2 * len(self._table)) - len(kept)
        self._table = np.pad(self._table[kept], ((0, spare), (0, 0)))
        self._requesters = np.pad(self._requesters[kept], (0, spare))
