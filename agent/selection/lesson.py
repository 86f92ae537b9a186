"""Turns observations, which come at any interval, into one lesson a second about the link in use."""

import math
from dataclasses import dataclass

import numpy as np

from agent.selection.observation import NO_LINK, Bools, Floats, Ints, Observation
from agent.selection.outlook import Outlook, log_rate
from radio_backends.contract import Health

SHORTEST_LESSON_S = 0.75
DOWN = int(Health.DOWN)


@dataclass(slots=True)
class Lesson:
    """Per device."""

    place: Ints
    rate: Floats  # on the log scale
    exact: Bools  # the device wanted more, so this is all that the link had
    at_least: Bools  # it carried this, and may have had more
    arrived: Bools  # this was the first second on the link

    # As they were a moment ago, when the link was chosen.
    rated: Bools
    strength: Floats
    state: Ints

    def counts(self, error: Floats) -> Bools:
        return self.exact | (self.at_least & (error > 0.0))


class Attachment:
    """Follows the link that each device really uses, which need not be the one that was chosen."""

    def __init__(self, devices: int, links: int) -> None:
        #: A place is an index into a flattened [device, link] array: the fastest kind that numpy has.
        self.place = self.first_place = np.arange(devices) * links
        self.link = np.full(devices, NO_LINK)
        self.linked = self.switched = self._works = np.zeros(devices, bool)
        self.joined_s = np.zeros(devices)
        self._served = np.ones(devices)  # of the first second on the link
        self._costs_s = np.zeros((devices, links))
        self._taught_s = -math.inf

    def follow(self, seen: Observation, elapsed_s: float) -> None:
        moved = seen.active != self.link
        self.switched = moved & self.linked
        if np.count_nonzero(moved):
            self.link, self.linked = seen.active.copy(), seen.active != NO_LINK
            self.place = self.first_place + seen.active * self.linked
            self.joined_s[moved] = seen.now_s - elapsed_s
            np.putmask(
                self._served, moved, np.maximum(1 - self._costs_s.take(self.place) * self.switched, 0.5)
            )
        self._costs_s = seen.switch_cost_s.copy()
        self._works = (seen.health.take(self.place) != DOWN) & self.linked

    def outages(self, seen: Observation) -> Ints | None:
        """The places in use, if any, where the radio works but nothing lies behind it."""
        if np.count_nonzero(self._works) == len(self.place):
            return None
        return self.place.compress(self.linked & ~self._works & (seen.phy_mbps.take(self.place) > 0.0))

    def lesson(self, seen: Observation, outlook: Outlook) -> Lesson | None:
        if seen.now_s - self._taught_s < SHORTEST_LESSON_S:
            return None
        self._taught_s, place = seen.now_s, self.place
        usable = self._works & (self.joined_s <= seen.now_s - SHORTEST_LESSON_S)
        exact, at_least = usable & seen.backlogged, usable & (seen.throughput_mbps > 0.0)
        if not np.count_nonzero(exact | at_least):
            return None
        arrived = self.joined_s > seen.now_s - 2 * SHORTEST_LESSON_S
        return Lesson(
            place,
            log_rate(np.where(arrived, seen.throughput_mbps / self._served, seen.throughput_mbps)),
            exact,
            at_least,
            arrived,
            outlook.rated.take(place),
            outlook.strength.take(place),
            outlook.state.take(place),
        )
