"""One cache, in this simulator and in libcachesim."""

import libcachesim
import numpy as np

from benchmarks.figures import Figures
from controller.caching.simulator import simulate
from models.demand.requests import Requests

_NEVER = 2**63 - 1


def _their_origin_share(cache: libcachesim.CacheBase, requests: Requests) -> float:
    items, sizes = requests.item.tolist(), requests.size_bytes.tolist()
    following, upcoming = [], {}
    for index in reversed(range(len(items))):
        following.append(upcoming.get(items[index], _NEVER))
        upcoming[items[index]] = index
    hits = [
        cache.get(
            libcachesim.Request(obj_size=size, obj_id=item + 1, clock_time=index, next_access_vtime=later)
        )
        for index, (item, size, later) in enumerate(zip(items, sizes, reversed(following), strict=True))
    ]
    half = len(items) // 2
    return 1 - float(np.average(hits[half:], weights=sizes[half:]))


def compare_with_libcachesim(figures: Figures, name: str, requests: Requests, cache_bytes: int) -> None:
    def ours(policy: str) -> float:
        return 100 * simulate(policy, requests, 1, cache_bytes).origin_share

    def theirs(policy: type[libcachesim.CacheBase]) -> float:
        return 100 * _their_origin_share(policy(cache_bytes, hashpower=16), requests)

    for policy, peer in (("lru", libcachesim.LRU), ("lfu", libcachesim.LFU), ("belady", libcachesim.Belady)):
        here, there = ours(policy), theirs(peer)
        figures.show(
            f"{name}, one cache: {policy} off libcachesim by",
            abs(here - there),
            "points",
            at_most=0.05,
            beside=f"{here:.2f}% against {there:.2f}%",
        )
    peers = f"S3-FIFO {theirs(libcachesim.S3FIFO):.2f}%, W-TinyLFU {theirs(libcachesim.WTinyLFU):.2f}%"
    figures.show(f"{name}, one cache: placement's origin bytes", ours("placement"), "%", beside=peers)
