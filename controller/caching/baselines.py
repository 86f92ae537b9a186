"""The classic policies. They know what every neighbour holds, at once and for free."""

import heapq
from collections import defaultdict
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from controller.caching.fleet import Fleet, Source

# An item's rank after a request, from its rank before (None if it was not held) and the request's index.
Ranking = Callable[[tuple[int, int] | None, int], tuple[int, int]]


def by_recency(before: tuple[int, int] | None, index: int) -> tuple[int, int]:
    return 0, index


def by_frequency(before: tuple[int, int] | None, index: int) -> tuple[int, int]:
    return before[0] + 1 if before else 1, index


def by_next_request(items: NDArray[np.int64]) -> Ranking:
    order = np.argsort(items, kind="stable")
    following = np.full(len(items), len(items))
    again = items[order[1:]] == items[order[:-1]]
    following[order[:-1][again]] = order[1:][again]
    ranks = (-following).tolist()
    return lambda before, index: (ranks[index], index)


class RankedCache:
    """Admits whatever fits, and evicts the lowest ranks."""

    def __init__(self, capacity_bytes: int, ranking: Ranking) -> None:
        self._capacity_bytes = self._free_bytes = capacity_bytes
        self._ranking = ranking
        self.ranks: dict[int, tuple[int, int]] = {}
        # Entries whose rank has changed since are skipped when they come up.
        self._heap: list[tuple[tuple[int, int], int, int]] = []

    def request(self, item: int, size_bytes: int, index: int) -> list[int]:
        """Returns what was evicted."""
        evicted: list[int] = []
        before = self.ranks.get(item)
        if before is None:
            if size_bytes > self._capacity_bytes:
                return evicted
            self._free_bytes -= size_bytes
            while self._free_bytes < 0:
                rank, victim, victim_bytes = heapq.heappop(self._heap)
                if self.ranks.get(victim) == rank:
                    del self.ranks[victim]
                    self._free_bytes += victim_bytes
                    evicted.append(victim)
        self.ranks[item] = rank = self._ranking(before, index)
        heapq.heappush(self._heap, (rank, item, size_bytes))
        if len(self._heap) > 4 * len(self.ranks) + 64:
            self._heap = sorted(entry for entry in self._heap if self.ranks.get(entry[1]) == entry[0])
        return evicted


class RankedFleet(Fleet):
    """Each device keeps a copy of what it requests, wherever that came from."""

    def __init__(
        self, devices: int, cache_bytes: int, ranking: Ranking, *, asks_neighbours: bool = True
    ) -> None:
        super().__init__(devices)
        self._caches = [RankedCache(cache_bytes, ranking) for _ in range(devices)]
        self._asks_neighbours = asks_neighbours
        self._holders: defaultdict[int, set[int]] = defaultdict(set)
        self._index = -1

    def serve(self, device: int, item: int, size_bytes: int, now_s: float) -> Source:
        self._index += 1
        cache, holders = self._caches[device], self._holders[item]
        source = Source.ORIGIN
        if device in holders:
            source = Source.LOCAL
        elif self._asks_neighbours and not holders.isdisjoint(self.near[device]):
            source = Source.PEER
        for victim in cache.request(item, size_bytes, self._index):
            self._holders[victim].remove(device)
        if item in cache.ranks:
            holders.add(device)
        return source


class BeladyFleet(Fleet):
    """The bound: all caches as one, in reach of every device, and the future known."""

    def __init__(self, devices: int, cache_bytes: int, items: NDArray[np.int64]) -> None:
        super().__init__(devices)
        self._pool = RankedCache(devices * cache_bytes, by_next_request(items))
        self._cache_bytes = cache_bytes
        self._fetched_by: dict[int, int] = {}
        self._index = -1

    def serve(self, device: int, item: int, size_bytes: int, now_s: float) -> Source:
        self._index += 1
        held = item in self._pool.ranks
        if size_bytes <= self._cache_bytes:
            self._pool.request(item, size_bytes, self._index)
        if held:
            return Source.LOCAL if self._fetched_by[item] == device else Source.PEER
        self._fetched_by[item] = device
        return Source.ORIGIN
