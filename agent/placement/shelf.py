"""The items that a device holds, and which of them to score when room is needed."""

from collections.abc import Iterable
from itertools import islice

_CHEAPEST_KEPT = 16
_SCORED_IN_TURN = 24
# For a large item, victims are chosen among this many times the bytes that it needs,
_CHOICE = 8
# unless that is more than this many items: then among as few as will do.
_AMPLE_ITEMS = 512


class Shelf:
    """Each offer scores the cheapest items so far and the next few in turn, so its cost does not grow."""

    def __init__(self, capacity_bytes: int) -> None:
        self.capacity_bytes = self.free_bytes = capacity_bytes
        self.sizes: dict[str, int] = {}
        self._cheapest: list[str] = []
        self._waiting: list[str] = []

    def restore(self, oldest_first: Iterable[tuple[str, int]]) -> list[str]:
        """Returns the oldest items, as many as do not fit."""
        self.sizes.update(oldest_first)
        self.free_bytes = self.capacity_bytes - sum(self.sizes.values())
        surplus = []
        for item in list(self.sizes):
            if self.free_bytes >= 0:
                break
            self.remove(item)
            surplus.append(item)
        return surplus

    def add(self, item: str, size_bytes: int) -> None:
        self.sizes[item] = size_bytes
        self.free_bytes -= size_bytes

    def remove(self, item: str) -> None:
        self.free_bytes += self.sizes.pop(item)

    def candidates(self, needed_bytes: int) -> dict[str, int]:
        sizes = self.sizes
        chosen = {item: sizes[item] for item in self._cheapest if item in sizes}
        while len(chosen) < len(sizes):
            self._waiting = self._waiting or list(reversed(sizes))
            count = max(_SCORED_IN_TURN, len(chosen) // 2)
            chosen |= {item: sizes[item] for item in self._waiting[: -count - 1 : -1] if item in sizes}
            del self._waiting[-count:]
            if sum(chosen.values()) >= needed_bytes * (_CHOICE if len(chosen) < _AMPLE_ITEMS else 1):
                break
        return chosen

    def note_cheapest(self, items: Iterable[str]) -> None:
        self._cheapest = list(islice(items, _CHEAPEST_KEPT))
