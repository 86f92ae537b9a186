"""Simulated requests: a standing catalogue, new items that fade, one-offs, scans and repeats."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from models.demand.requests import Requests

Numbers = NDArray[np.int64]
_KINDS = 5
_SCANS = 4
_EXTREME_SHARE = 0.5


@dataclass(frozen=True)
class Workload:
    """Durations are counted in requests. What the shares leave goes to the catalogue."""

    catalogue: int = 2000
    zipf: float = 0.9
    fading_share: float = 0.25
    lifetime: float = 3000
    one_off_share: float = 0.05
    # Spells in which one device goes through the catalogue regardless of popularity.
    scan_share: float = 0.0
    repeat_share: float = 0.05
    repeat_gap: float = 100
    # How many repeats come from the device that asked first, and how much demand is one device's taste.
    own_repeats: float = 0.7
    personal_share: float = 0.0
    # Sudden changes, each of which gives the catalogue's popularity to other items.
    upheavals: int = 0
    median_bytes: float = 500_000
    size_spread: float = 1.0
    # Items are of a few kinds, each with its own size. This is how much the kinds differ in popularity.
    size_bias: float = 0.0
    activity_spread: float = 0.3
    requests_per_s: float = 1.0

    @classmethod
    def draw(cls, rng: np.random.Generator) -> "Workload":
        """Half are of the usual kind, half from a very wide range, so that a model assumes little."""

        def between(low: float, high: float) -> float:
            return float(np.exp(rng.uniform(np.log(low), np.log(high))))

        def sometimes(chance: float, at_most: float) -> float:
            return rng.uniform(0, at_most) if rng.random() < chance else 0.0

        workload = cls(
            catalogue=int(between(30, 50_000) if rng.random() < 0.3 else between(1000, 50_000)),
            zipf=rng.uniform(0.6, 1.4) if rng.random() < 0.85 else rng.uniform(0, 0.6),
            fading_share=min(1, sometimes(0.55, 1.1)),
            lifetime=between(100, 50_000),
            one_off_share=sometimes(0.3, 0.3),
            scan_share=sometimes(0.4, 0.1),
            repeat_share=sometimes(0.75, 1) ** 2 * 0.8,
            repeat_gap=between(5, 2000),
            own_repeats=rng.uniform(0, 1),
            personal_share=sometimes(0.25, 0.7),
            upheavals=int(between(1, 30)) if rng.random() < 0.3 else 0,
            size_spread=sometimes(0.75, 2.5),
            size_bias=sometimes(0.8, 1.0),
            activity_spread=rng.uniform(0, 1),
        )
        if rng.random() < _EXTREME_SHARE:
            return workload
        # The usual case: a large, skewed catalogue whose popularity lasts.
        return replace(
            workload,
            catalogue=int(between(1000, 30_000)),
            zipf=rng.uniform(0.7, 1.5),
            fading_share=sometimes(0.5, 0.6),
            lifetime=between(3000, 50_000),
            one_off_share=sometimes(0.2, 0.1),
            scan_share=sometimes(0.7, 0.08),
            repeat_share=sometimes(0.8, 0.15),
            personal_share=0,
            upheavals=int(sometimes(0.2, 4)),
        )


def generate(workload: Workload, count: int, devices: int, rng: np.random.Generator) -> Requests:
    activity = rng.lognormal(0, workload.activity_spread, devices)
    device = rng.choice(devices, count, p=activity / activity.sum())
    # Items are numbered by rank: the catalogue's, then the fading ones', then the one-offs.
    catalogue = workload.catalogue
    item = _catalogue_items(workload, device, rng)
    for start in rng.integers(count, size=_SCANS):
        spell = np.arange(start, min(count, start + int(5 * workload.scan_share * count / _SCANS)), 5)
        item[spell], device[spell] = rng.integers(catalogue, size=len(spell)), rng.integers(devices)
    first_fading = max(catalogue, item.max() + 1)
    fading = np.flatnonzero(rng.random(count) < workload.fading_share)
    item[fading] = first_fading + _fading_items(workload, fading, count, rng)
    first_one_off = max(first_fading, item.max() + 1)
    one_offs = np.flatnonzero(rng.random(count) < workload.one_off_share)
    item[one_offs] = first_one_off + np.arange(len(one_offs))
    rank = np.r_[
        np.arange(first_fading) % catalogue, : first_one_off - first_fading, np.full(len(one_offs), catalogue)
    ]
    for row in np.flatnonzero(rng.random(count) < workload.repeat_share).tolist():
        earlier = max(0, row - 1 - int(workload.repeat_gap * rng.lognormal(0, 1.5)))
        item[row] = item[earlier]
        if rng.random() < workload.own_repeats:
            device[row] = device[earlier]
    time_s = np.cumsum(rng.exponential(1 / workload.requests_per_s, count))
    return Requests(time_s, device, item, _sizes(workload, rank, rng)[item])


def _catalogue_items(workload: Workload, device: Numbers, rng: np.random.Generator) -> Numbers:
    count, catalogue = len(device), workload.catalogue
    # The offset flattens the head, as in most measured catalogues.
    weights = (np.arange(catalogue) + rng.lognormal(1, 1)) ** -workload.zipf
    rank = rng.choice(catalogue, count, p=weights / weights.sum())
    era = np.searchsorted(np.sort(rng.uniform(0, count, workload.upheavals)), np.arange(count))
    taste = np.where(rng.random(count) < workload.personal_share, device + 1, 0)
    shifts = rng.integers(catalogue, size=(workload.upheavals + 1, device.max() + 2))
    shifts[0, 0] = 0
    # After a change, either the same items have other ranks, or all are new.
    item: Numbers = (rank + shifts[era, taste]) % catalogue + catalogue * era * rng.integers(2)
    return item


def _fading_items(workload: Workload, rows: Numbers, count: int, rng: np.random.Generator) -> Numbers:
    """Shot noise: each item is born, draws a heavy-tailed number of requests, and fades."""
    span = count + 3 * workload.lifetime
    items = max(20, int(workload.catalogue * span / 100_000), int(10 * span / workload.lifetime))
    born = rng.uniform(count - span, count, items)
    lifetime = workload.lifetime * rng.lognormal(0, 0.8, items)
    volume = np.arange(2.0, items + 2) ** -workload.zipf
    item = rng.choice(items, min(int(2 * span), 20 * count + 1000), p=volume / volume.sum())
    when = born[item] + lifetime[item] * rng.gamma(rng.uniform(0.7, 2), size=len(item))
    order = np.argsort(when)
    first, last = np.searchsorted(when[order], [0, count])
    chosen: Numbers = item[order[np.minimum(first + rows * (last - first) // count, len(item) - 1)]]
    return chosen


def _sizes(workload: Workload, rank: Numbers, rng: np.random.Generator) -> Numbers:
    standing = np.log1p(rank)[:, None] - np.log1p(rank).mean()
    leaning = workload.size_bias * rng.normal(size=_KINDS)
    kind = (standing * leaning + rng.gumbel(size=(len(rank), _KINDS))).argmax(axis=1)
    spread = 0.9 * rng.normal(size=_KINDS)[kind] + 0.45 * rng.normal(size=len(rank))
    sizes = workload.median_bytes * np.exp(workload.size_spread * (spread - np.median(spread)))
    return np.array(np.ceil(sizes), np.int64)
