"""Every user's cache under a model's decisions, a whole step at a time."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from controller.paper_cache.cell import Neighbourhood
from controller.paper_cache.history import History, Indexes
from models.demand.features import Floats

_EMPTY = -1


class Caches:
    """A user keeps the file that it requested if the model scores it above the worst that it holds.

    As in the paper, the decisions are central: they see every request and every cache, for free.
    """

    def __init__(self, users: int, files: int, slots: int) -> None:
        self._users = np.arange(users)
        self._history = History(users, files)
        self._near = Neighbourhood.within_cutoff(1 - np.eye(users, dtype=np.float32))
        self._step = 0
        self.file = np.full((users, slots), _EMPTY)
        self._score = np.full((users, slots), -np.inf, np.float32)
        self._held = np.zeros((users, files), bool)
        self._copies_in_reach = np.zeros((users, files), np.int16)

    def serve(self, requests: Indexes, near: Neighbourhood) -> tuple[int, int]:
        """How many requests hit the user's own cache, and how many only a neighbour's."""
        self._move(near)
        self._history.note(requests, near, self._uncovered(near.user, near.member, requests[near.member]))
        local = np.count_nonzero(self._held[self._users, requests])
        return int(local), int(np.count_nonzero(self._copies_in_reach[self._users, requests]) - local)

    def dependants(self, users: Indexes, files: Indexes) -> tuple[Indexes, Indexes]:
        """Pairs of a row and a user who could get that row's file from that row's user alone."""
        rows, members = self._near.around(users)
        alone = self._uncovered(users[rows], members, files[rows])
        return rows[alone], members[alone]

    def features(self, users: Indexes, files: Indexes) -> Floats:
        dependants = np.bincount(self.dependants(users, files)[0], minlength=len(users))
        other_copies = self._copies_in_reach[users, files] - self._held[users, files]
        present = np.log1p(np.c_[dependants, other_copies], dtype=np.float32)
        return np.hstack([self._history.series(users, files), present])

    def decide(self, requests: Indexes, score: Callable[[Floats], Floats]) -> None:
        """Scores the request, the weakest slot, and one more slot in turn so that no score grows old."""
        self._step += 1
        slots = np.r_[self._score.argmin(1), (self._users + self._step) % self.file.shape[1]]
        owners = np.tile(self._users, 2)
        filled = self.file[owners, slots] != _EMPTY
        owners, slots = owners[filled], slots[filled]
        missing = self._users[~self._held[self._users, requests]]
        scores = score(
            self.features(np.r_[owners, missing], np.r_[self.file[owners, slots], requests[missing]])
        )
        self._score[owners, slots], offered = scores[: len(owners)], scores[len(owners) :]

        weakest = self._score[missing].argmin(1)
        wins = offered > self._score[missing, weakest]
        users, slots = missing[wins], weakest[wins]
        evicted = self.file[users, slots]
        self._set_held(users[evicted != _EMPTY], evicted[evicted != _EMPTY], False)
        self._set_held(users, requests[users], True)
        self.file[users, slots], self._score[users, slots] = requests[users], offered[wins]

    def _move(self, near: Neighbourhood) -> None:
        if near is not self._near:
            self._near = near
            contact = np.zeros((len(self._users),) * 2, np.float32)
            contact[near.user, near.member] = 1
            self._copies_in_reach[:] = contact @ self._held.astype(np.float32)

    def _uncovered(self, users: Indexes, members: Indexes, files: Indexes) -> NDArray[np.bool_]:
        uncovered: NDArray[np.bool_] = self._copies_in_reach[members, files] == self._held[users, files]
        return uncovered

    def _set_held(self, users: Indexes, files: Indexes, held: bool) -> None:
        self._held[users, files] = held
        rows, members = self._near.around(users)
        np.add.at(self._copies_in_reach, (members, files[rows]), np.int16(1 if held else -1))
