"""Where requests to learn from come from: a file, this device's history, or a scenario."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from agent.errors import UserError
from agent.training.lessons import Lessons, lessons_from, simulated_lessons
from models.demand.requests import Requests
from models.demand.synthetic import Workload, generate

#: Many random workloads: what the shipped model learned from.
MIXED = "mixed"
SCENARIOS = {
    "typical": Workload(),
    "steady": Workload(fading_share=0, one_off_share=0, repeat_share=0),
    "fading": Workload(fading_share=0.8),
    "scan": Workload(one_off_share=0.5),
    "upheaval": Workload(upheavals=8),
}
SCENARIO_REQUESTS = 100_000
MIN_REQUESTS = 200


def choose(
    requests_file: Path | None, scenario: str | None, state_dir: Path, devices: int, seed: int
) -> Callable[[], Lessons]:
    """Reads and checks the source now; the slow making of examples is left to the caller."""
    if scenario == MIXED:
        return partial(simulated_lessons, seed)
    if scenario is not None:
        requests = from_scenario(scenario, devices, np.random.default_rng(seed))
    elif requests_file:
        requests = from_file(requests_file, devices)
    else:
        requests = from_history(state_dir)
    if len(requests) < MIN_REQUESTS:
        source = requests_file or "this device's history"
        raise UserError(
            f"{source} has {len(requests)} requests, too few to learn from; gather {MIN_REQUESTS}"
        )
    return partial(lessons_from, requests, seed)


def from_file(path: Path, devices: int) -> Requests:
    from agent.formats.requests import read_requests

    requests = read_requests(path)
    return replace(requests, device=requests.device % devices)


def from_history(state_dir: Path) -> Requests:
    from agent.cache.history import read_history

    history = read_history(state_dir)
    if not history:
        raise UserError(
            f"the cache in {state_dir} has served no requests yet; give a requests file or --scenario {MIXED}"
        )
    time_s, items, size_bytes = zip(*history, strict=True)
    numbers: dict[str, int] = {}
    item = np.array([numbers.setdefault(name, len(numbers)) for name in items])
    return Requests(np.array(time_s, float), np.zeros_like(item), item, np.array(size_bytes))


def from_scenario(name: str, devices: int, rng: np.random.Generator) -> Requests:
    if name not in SCENARIOS:
        raise UserError(
            f"there is no request scenario '{name}'; choose from {', '.join([MIXED, *SCENARIOS])}"
        )
    return generate(SCENARIOS[name], SCENARIO_REQUESTS, devices, rng)
