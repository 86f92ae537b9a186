"""The items that a device holds, and which of them to score when room is needed."""

from collections.abc import Iterable

_CHEAPEST_KEPT = 16
_SCORED_IN_TURN = 32
# For a large item, victims are chosen among this many times the bytes that it needs.
_CHOICE = 8


class Shelf:
    """Each offer scores the cheapest items so far and the next few in turn, so its cost does not grow."""

    def __init__(self, capacity_bytes: int) -> None:
        self.capacity_bytes = capacity_bytes
        self.used_bytes = 0
        self.sizes: dict[str, int] = {}
        self._cheapest: list[str] = []
        self._waiting: list[str] = []

    def add(self, item: str, size_bytes: int) -> None:
        self.sizes[item] = size_bytes
        self.used_bytes += size_bytes

    def remove(self, item: str) -> int:
        size_bytes = self.sizes.pop(item)
        self.used_bytes -= size_bytes
        return size_bytes

    def candidates(self, needed_bytes: int) -> list[str]:
        sizes = self.sizes
        chosen = {item: sizes[item] for item in self._cheapest if item in sizes}
        count, chosen_bytes = _SCORED_IN_TURN, 0
        while len(chosen) < len(sizes) and chosen_bytes < _CHOICE * needed_bytes:
            self._waiting = self._waiting or list(reversed(sizes))
            chosen.update({item: sizes[item] for item in self._waiting[: -count - 1 : -1] if item in sizes})
            del self._waiting[-count:]
            count, chosen_bytes = 2 * count, sum(chosen.values())
        return list(chosen)

    def note_cheapest(self, items: Iterable[str]) -> None:
        self._cheapest = list(items)[:_CHEAPEST_KEPT]
