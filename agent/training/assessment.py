"""How well a demand model predicts, and what it costs."""

import time
import timeit
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from models.demand.examples import Examples
from models.demand.features import Floats
from models.demand.model import DemandModel

_TIMED_ITEMS = 1000


@dataclass(frozen=True)
class Assessment:
    #: Poisson deviance per example. Lower is better.
    deviance: float
    #: Requests that went to the quarter of items ranked highest, as a share of what foresight would catch.
    caught_share: float
    ms_per_1000_items: float
    size_bytes: int


def assess(model: DemandModel, test: Examples) -> Assessment:
    pieces = np.array_split(test.features, 1 + len(test.features) // _TIMED_ITEMS)
    demand = np.concatenate([model.predict(piece) for piece in pieces]).astype(float) + 1e-9
    surprise = test.targets * np.log((test.targets + 1e-9) / demand) - test.targets + demand
    best = _caught(test, test.targets.sum(1))
    return Assessment(
        deviance=float(2 * np.average(surprise.sum(1), weights=test.weights)),
        caught_share=_caught(test, demand.sum(1)) / best if best else 1.0,
        ms_per_1000_items=_scoring_ms(
            model, np.resize(test.features, (_TIMED_ITEMS, test.features.shape[1]))
        ),
        size_bytes=model.path.stat().st_size,
    )


def _caught(test: Examples, scores: NDArray[np.floating]) -> float:
    """Items compete with those of the same moment, as in a cache."""
    order = np.lexsort((-scores, test.position))
    _, starts, counts = np.unique(test.position[order], return_index=True, return_counts=True)
    rank = np.arange(len(order)) - starts.repeat(counts)
    return float(test.targets[order[rank < counts.repeat(counts) / 4]].sum())


def _scoring_ms(model: DemandModel, features: Floats) -> float:
    runs_s = timeit.repeat(lambda: model.predict(features), timer=time.thread_time, repeat=5, number=3)
    return 1000 * min(runs_s) / 3
