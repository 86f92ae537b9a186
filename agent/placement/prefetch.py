"""Copies that a device asks of a neighbour before any request, and those that it was asked for."""

from itertools import islice

from agent.placement.decision import HandOff
from agent.placement.messages import MAX_WANTED, Words, key_of
from agent.placement.shelf import Sizes

# Neighbours choose among recent items, so a large cache need not be searched whole.
_SEARCHED = 2048


class Prefetch:
    def __init__(self, share: float, capacity_bytes: int) -> None:
        self._share, self._capacity_bytes = share, capacity_bytes
        self.budget_bytes = 0.0
        self.wanted: Words = ()
        self._promised: list[HandOff] = []

    def earn(self, requested_bytes: int) -> None:
        self.budget_bytes = min(self.budget_bytes + self._share * requested_bytes, self._capacity_bytes)

    def choose(self, keys: list[int], worths: list[float], least_worth: float) -> None:
        best = sorted(zip(worths, keys, strict=True), reverse=True)[:MAX_WANTED]
        self.wanted = tuple(key for worth, key in best if worth > least_worth)

    def promise(self, neighbour: str, wanted: Words, held: Sizes) -> None:
        found = {
            key: HandOff(item, held[item], neighbour)
            for item in islice(reversed(held), _SEARCHED)
            if (key := key_of(item)) in wanted
        }
        self._promised = [*self._promised, *(found[key] for key in wanted if key in found)][-4 * MAX_WANTED :]

    def take_promised(self) -> list[HandOff]:
        promised, self._promised = self._promised, []
        return promised
