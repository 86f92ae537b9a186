"""Simulated requests: a standing catalogue, new items that fade, one-offs, and repeats."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from models.demand.requests import Requests


@dataclass(frozen=True)
class Workload:
    """Durations are counted in requests. What the shares leave goes to the catalogue."""

    catalogue: int = 2000
    zipf: float = 0.9
    fading_share: float = 0.25
    lifetime: float = 3000
    one_off_share: float = 0.05
    repeat_share: float = 0.05
    repeat_gap: float = 100
    # How many repeats come from the device that asked first, and how much demand is one device's taste.
    own_repeats: float = 0.7
    personal_share: float = 0.0
    # Sudden changes, each of which gives the catalogue's popularity to other items.
    upheavals: int = 0
    median_bytes: float = 500_000
    size_spread: float = 1.0
    # Above zero, popular items tend to be small.
    size_bias: float = 0.0
    activity_spread: float = 0.3
    requests_per_s: float = 1.0

    @classmethod
    def draw(cls, rng: np.random.Generator) -> "Workload":
        """One of a wide range of workloads, so that a model trained on many assumes little."""

        def between(low: float, high: float) -> float:
            return float(np.exp(rng.uniform(np.log(low), np.log(high))))

        def sometimes(chance: float, at_most: float) -> float:
            return rng.uniform(0, at_most) if rng.random() < chance else 0.0

        return cls(
            catalogue=int(between(300, 50_000)),
            zipf=rng.uniform(0.6, 1.3),
            fading_share=sometimes(0.7, 0.8),
            lifetime=between(500, 50_000),
            one_off_share=sometimes(0.5, 0.3),
            repeat_share=sometimes(0.7, 0.3),
            repeat_gap=between(5, 2000),
            own_repeats=rng.uniform(0, 1),
            personal_share=sometimes(0.3, 0.7),
            upheavals=int(sometimes(0.25, 4)),
            size_spread=sometimes(0.7, 2.2),
            size_bias=sometimes(0.6, 0.5),
            activity_spread=rng.uniform(0, 1),
        )


def generate(workload: Workload, count: int, devices: int, rng: np.random.Generator) -> Requests:
    activity = rng.lognormal(0, workload.activity_spread, devices)
    device = rng.choice(devices, count, p=activity / activity.sum())
    item = _catalogue_items(workload, device, rng)
    fading = np.flatnonzero(rng.random(count) < workload.fading_share)
    item[fading] = item.max(initial=0) + 1 + _fading_items(workload, fading, count, rng)
    one_offs = np.flatnonzero(rng.random(count) < workload.one_off_share)
    item[one_offs] = item.max(initial=0) + 1 + np.arange(len(one_offs))
    for row in np.flatnonzero(rng.random(count) < workload.repeat_share):
        earlier = max(0, row - 1 - int(workload.repeat_gap * rng.lognormal(0, 1.5)))
        item[row] = item[earlier]
        if rng.random() < workload.own_repeats:
            device[row] = device[earlier]
    _, item, popularity = np.unique(item, return_inverse=True, return_counts=True)
    log_size = workload.size_spread * (
        rng.normal(size=len(popularity)) - workload.size_bias * np.log(popularity) / 2
    )
    size_bytes = np.ceil(workload.median_bytes * np.exp(log_size)).astype(np.int64)
    time_s = np.cumsum(rng.exponential(1 / workload.requests_per_s, count))
    return Requests(time_s, device, item, size_bytes[item])


def _catalogue_items(
    workload: Workload, device: NDArray[np.int64], rng: np.random.Generator
) -> NDArray[np.int64]:
    count, catalogue = len(device), workload.catalogue
    # The offset flattens the head, as in most measured catalogues.
    weights = (np.arange(catalogue) + rng.lognormal(1, 1)) ** -workload.zipf
    rank = rng.choice(catalogue, count, p=weights / weights.sum())
    era = np.searchsorted(np.sort(rng.uniform(0, count, workload.upheavals)), np.arange(count))
    taste = np.where(rng.random(count) < workload.personal_share, device + 1, 0)
    shifts = rng.integers(catalogue, size=(workload.upheavals + 1, device.max(initial=0) + 2))
    item: NDArray[np.int64] = (rank + shifts[era, taste]) % catalogue
    return item


def _fading_items(
    workload: Workload, rows: NDArray[np.int64], count: int, rng: np.random.Generator
) -> NDArray[np.int64]:
    """Shot noise: each item is born, draws a heavy-tailed number of requests, and fades."""
    span = count + 3 * workload.lifetime
    items = max(20, int(workload.catalogue * span / 100_000))
    born = rng.uniform(count - span, count, items)
    lifetime = workload.lifetime * rng.lognormal(0, 0.8, items)
    volume = rng.permutation(np.arange(2.0, items + 2) ** -workload.zipf)
    item = rng.choice(items, 4 * count + 1000, p=volume / volume.sum())
    when = born[item] + lifetime[item] * rng.gamma(rng.uniform(0.7, 2), size=len(item))
    order = np.argsort(when)
    first, last = np.searchsorted(when[order], [0, count])
    chosen: NDArray[np.int64] = item[
        order[np.minimum(first + rows * (last - first) // max(count, 1), len(item) - 1)]
    ]
    return chosen
