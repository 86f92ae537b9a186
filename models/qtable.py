"""Q values over states that each device finds in its own history, and finds anew as that grows."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from models.states import States
from models.xmeans import Labels, Points

FIRST_FIT_AFTER = 24
LONGEST_BETWEEN_FITS = 3600


@dataclass(frozen=True, slots=True)
class TableSize:
    features: int
    min_states: int
    max_states: int
    history: int
    exemplars: int


@dataclass(frozen=True, slots=True)
class Refit:
    states: States
    ancestry: Points


class QTable:
    def __init__(self, devices: int, links: int, size: TableSize, rng: np.random.Generator) -> None:
        self.size = size
        self.states = States.single(devices, size.exemplars, size.features)
        self.q = np.zeros((devices, links, size.max_states))
        self.history = np.zeros((devices, size.history, size.features))
        self.moments = 0
        self.updates = 0
        self._fit_at = FIRST_FIT_AFTER
        self._rng = rng

    def remember(self, features: Points) -> None:
        """Add a moment, [device, feature], to a sample of the past in which old moments fade out."""
        slot = self.moments
        if slot >= self.size.history:
            slot = int(self._rng.random() * min(self.moments, LONGEST_BETWEEN_FITS))
        if slot < self.size.history:
            self.history[:, slot] = features
        self.moments += 1

    def learn(self, links: Labels, link_step: Points, cells: Labels, cell_step: Points, updates: int) -> None:
        """Adds to whole links and to single cells, both given as indexes into the flattened table."""
        by_link = self.q.reshape(-1, self.size.max_states)
        by_link[links] = by_link.take(links, 0) + link_step[:, None]
        self.q.put(cells, self.q.take(cells) + cell_step)
        self.updates += updates

    def refit_job(self) -> Callable[[], Refit] | None:
        """If a refit is due: work that shares nothing mutable with the table, so any thread can do it."""
        if self.moments < self._fit_at:
            return None
        self._fit_at = self.moments + min(2 * self.moments, LONGEST_BETWEEN_FITS)
        history, earlier, size = self.history[:, : self.moments].copy(), self.states, self.size

        def refit() -> Refit:
            states = States.fit(history, size.min_states, size.max_states, size.exemplars)
            return Refit(states, states.ancestry(earlier, size.max_states))

        return refit

    def adopt(self, refit: Refit) -> None:
        """Each new state inherits the Q values of the old states that it overlaps."""
        self.states = refit.states
        self.q = np.ascontiguousarray(self.q @ refit.ancestry.transpose(0, 2, 1))
