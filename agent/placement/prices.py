"""What room on a device costs, so that its neighbours know what is worth handing to it."""

from bisect import bisect_left
from collections.abc import Iterable
from typing import NamedTuple

SHARES = (1 / 256, 1 / 32, 1 / 8, 1 / 4, 1 / 2, 1)


class Prices(NamedTuple):
    capacity_bytes: float = 0.0
    # The mean worth per byte of what would go, to free each of the SHARES of the capacity.
    worths: tuple[float, ...] = (0.0,) * len(SHARES)

    def of_room(self, size_bytes: int) -> float:
        if size_bytes >= self.capacity_bytes:
            return self.worths[-1] if size_bytes == self.capacity_bytes else float("inf")
        share = size_bytes / self.capacity_bytes
        step = bisect_left(SHARES, share)
        if not step:
            return self.worths[0]
        beyond = (share - SHARES[step - 1]) / (SHARES[step] - SHARES[step - 1])
        return self.worths[step - 1] + beyond * (self.worths[step] - self.worths[step - 1])


def quote(capacity_bytes: int, free_bytes: int, cheapest: Iterable[tuple[float, int]]) -> Prices:
    """From the worth and size of the cheapest items, cheapest first. The last stands for all the rest."""
    worths: list[float] = []
    freed, lost, worth = free_bytes, 0.0, 0.0
    items = iter(cheapest)
    for share in SHARES:
        room = max(1, share * capacity_bytes)
        while freed < room and (item := next(items, None)):
            worth, size_bytes = item
            freed += size_bytes
            lost += worth * size_bytes
        worths.append(max(0, lost + worth * (room - freed)) / room)
    return Prices(capacity_bytes, tuple(worths))
