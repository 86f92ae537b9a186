"""Training examples: the features that a device really computes, beside the requests that followed."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from models.demand.features import CHANNELS, MIN_HORIZON, Floats
from models.demand.history import OWN, REQUESTERS, History, mark
from models.demand.requests import Requests
from models.demand.synthetic import Workload, generate
from models.errors import ModelError

MIN_REQUESTS = 100
_ITEMS_AT_ONCE = 32
_VIEWPOINTS = 4
# A target sums the future for this many horizons, by when a request counts an eighth.
_HORIZONS_AHEAD = 3
# A third of the weight lies this much nearer, since an item can be kept for a burst and dropped after it.
_NEAR = 8


@dataclass(frozen=True)
class Examples:
    features: Floats
    targets: Floats
    weights: Floats
    position: NDArray[np.float64]


def examples(requests: Requests, count: int, rng: np.random.Generator) -> Examples:
    """About `count` examples, as seen by a few of the devices. `position` is the request's index."""
    if len(requests) < MIN_REQUESTS:
        raise ModelError(
            f"{len(requests)} requests are too few to learn from: at least {MIN_REQUESTS} are needed"
        )
    moments = max(2, count // (_ITEMS_AT_ONCE * _VIEWPOINTS))
    return _joined(
        [_seen_by(device, requests, moments, rng) for device in rng.choice(requests.device, _VIEWPOINTS)]
    )


def synthetic_examples(seed: int, workloads: int = 800, count: int = 1_200_000) -> Examples:
    """The shipped model's training set. `position` is the share of its workload that had passed."""
    rng = np.random.default_rng(seed)
    parts = []
    for _ in range(workloads):
        length = int(np.exp(rng.uniform(np.log(6000), np.log(120_000))))
        requests = generate(Workload.draw(rng), length, rng.choice([1, 1, 3, 6, 12, 12, 24, 48]), rng)
        part = _seen_by(requests.device[0], requests, max(1, count // (workloads * _ITEMS_AT_ONCE)), rng)
        parts.append(Examples(part.features, part.targets, part.weights, part.position / length))
    return _joined(parts)


def _seen_by(device: int, requests: Requests, moments: int, rng: np.random.Generator) -> Examples:
    _, first, items = np.unique(requests.item, return_index=True, return_inverse=True)
    own = requests.device == device
    others = np.unique(requests.device, return_inverse=True)[1] % (REQUESTERS - 1) + 1
    requesters = np.where(own, OWN, others).tolist()
    marks = np.array([mark(item << 8, size) for item, size in enumerate(requests.size_bytes[first].tolist())])
    history, keys, parts, heard = History(), marks[items].tolist(), [], 0
    for now in np.sort(rng.integers(10, int(len(keys) * 0.9), moments)).tolist():
        history.note(keys[heard:now], requesters[heard:now])
        heard = now
        longest = (len(keys) - now) / _HORIZONS_AHEAD
        horizon = float(np.exp(rng.uniform(np.log(min(MIN_HORIZON, longest)), np.log(longest))))
        # What a cache would have to judge: items of every age up to the whole history.
        ago = np.exp(rng.uniform(0, np.log(now), _ITEMS_AT_ONCE * 8)).astype(int)
        distinct = np.unique(items[np.r_[now - ago, rng.integers(now, size=len(ago))]])
        chosen = rng.permutation(distinct)[:_ITEMS_AT_ONCE]
        ahead = slice(now, now + int(horizon * _HORIZONS_AHEAD))
        waits = np.arange(ahead.stop - now) / horizon
        discount = (np.exp2(-waits) + _NEAR * np.exp2(-_NEAR * waits) / 2) / 1.5
        future = np.bincount(items[ahead] * CHANNELS + ~own[ahead], discount, len(first) * CHANNELS)
        targets = future.reshape(-1, CHANNELS)[chosen].astype(np.float32)
        features = history.features(marks[chosen].tolist(), horizon)
        # The few most popular items would rule a Poisson loss, yet any cache keeps those.
        expected = np.bincount(items[max(0, now - int(horizon)) : now], minlength=len(first))[chosen]
        weights = (1 / (1 + expected / 2)).astype(np.float32)
        parts.append(Examples(features, targets, weights, np.full(len(chosen), float(now))))
    return _joined(parts)


def _joined(parts: list[Examples]) -> Examples:
    return Examples(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))
