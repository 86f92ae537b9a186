"""Requests that are known to trouble policies which go by popularity. Every item has 100 kB."""

import dataclasses

import numpy as np

from models.demand.requests import Requests
from models.demand.synthetic import Workload, generate

ITEM_BYTES = 100_000
_STEADY = Workload(
    catalogue=5000, fading_share=0, one_off_share=0, repeat_share=0, median_bytes=ITEM_BYTES, size_spread=0
)
_UNSEEN = 10**7


def hard_cases(count: int, seed: int = 99) -> dict[str, Requests]:
    rng = np.random.default_rng(seed)
    steady, index = generate(_STEADY, count, 12, rng), np.arange(count)
    items = {
        "steady": steady.item,
        "scan": np.where((index >= 0.6 * count) & (index < 0.7 * count), _UNSEEN + index, steady.item),
        "sudden change": steady.item + _UNSEEN * (index >= count // 2),
        "working sets": rng.integers(40, size=count) + 40 * (index // 1000),
        "bursts": generate(
            dataclasses.replace(_STEADY, zipf=0.5, repeat_share=0.7, repeat_gap=20), count, 12, rng
        ).item,
    }
    return {name: dataclasses.replace(steady, item=item) for name, item in items.items()}
