"""Examples to learn from, and others to be judged on that share no request with them."""

from dataclasses import dataclass

import numpy as np

from models.demand.examples import Examples, examples, synthetic_examples
from models.demand.requests import Requests
from models.training.split import select

MAX_REQUESTS = 1_000_000
LEARNED_SHARE = 0.7
SIMULATED_SHARE = 0.3
_MIN_EXAMPLES, _MAX_EXAMPLES = 10_000, 250_000
_EXAMPLES_PER_REQUEST = 5


@dataclass(frozen=True)
class Lessons:
    training: Examples
    test: Examples
    test_description: str


def simulated_lessons(seed: int) -> Lessons:
    test = synthetic_examples(seed + 1, workloads=60, count=60_000)
    return Lessons(synthetic_examples(seed), test, "60 other simulated workloads")


def lessons_from(requests: Requests, seed: int) -> Lessons:
    requests = requests[-MAX_REQUESTS:]
    rng = np.random.default_rng(seed)
    count = min(max(_EXAMPLES_PER_REQUEST * len(requests), _MIN_EXAMPLES), _MAX_EXAMPLES)
    # The requests are cut, not the examples: an example's target looks far ahead of its moment.
    cut = int(len(requests) * LEARNED_SHARE)
    earlier, whole = examples(requests[:cut], count, rng), examples(requests, count, rng)
    # Alone, one device's history would teach that neighbours never ask for anything.
    simulated = synthetic_examples(seed, workloads=max(10, count // 2500), count=count // 2)
    return Lessons(
        _blend(earlier, cut, simulated),
        select(whole, whole.position >= cut),
        f"the last {len(requests) - cut:,} of {len(requests):,} requests",
    )


def _blend(real: Examples, real_requests: int, simulated: Examples) -> Examples:
    scale = SIMULATED_SHARE / (1 - SIMULATED_SHARE) * real.weights.sum() / simulated.weights.sum()
    return Examples(
        np.r_[real.features, simulated.features],
        np.r_[real.targets, simulated.targets],
        np.r_[real.weights, simulated.weights * scale],
        np.r_[real.position / real_requests, simulated.position],
    )
