"""The items that a device holds, and which of them to score when room is needed."""

from collections.abc import Iterable, Iterator
from itertools import islice

from agent.placement.packed_sizes import PackedSizes

_CHEAPEST_KEPT = 16
_SCORED_IN_TURN = 24
# For a large item, victims are chosen among this many times the bytes that it needs,
_CHOICE = 8
# but never among more than this many items: then room is made in instalments.
MAX_CANDIDATES = 512

Sizes = dict[str, int] | PackedSizes


class Shelf:
    """Each offer scores the cheapest items so far and the next few in turn, so its cost does not grow."""

    def __init__(self, capacity_bytes: int) -> None:
        self.capacity_bytes = self.free_bytes = capacity_bytes
        self.sizes: Sizes = {}
        self._cheapest: list[str] = []
        self._waiting: Iterator[str] = iter(())

    def restore(self, oldest_first: Sizes) -> list[str]:
        """Takes the table over. Returns the oldest items, as many as do not fit."""
        self.sizes = oldest_first
        self.free_bytes = self.capacity_bytes - sum(oldest_first.values())
        surplus = []
        for item in self._in_turn():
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
        while len(chosen) < min(len(sizes), MAX_CANDIDATES):
            count = min(max(_SCORED_IN_TURN, len(chosen) // 2), MAX_CANDIDATES - len(chosen))
            if not (turn := list(islice(self._waiting, count))):
                self._waiting = self._in_turn()
                continue
            chosen |= {item: size for item in turn if (size := sizes.get(item)) is not None}
            if sum(chosen.values()) >= needed_bytes * _CHOICE:
                break
        return chosen

    def note_cheapest(self, items: Iterable[str]) -> None:
        self._cheapest = list(islice(items, _CHEAPEST_KEPT))

    def _in_turn(self) -> Iterator[str]:
        return iter(list(self.sizes) if isinstance(self.sizes, dict) else self.sizes)
