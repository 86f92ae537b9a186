"""The paper's learned policies: trained on one episode of the cell, then run on another."""

from functools import lru_cache

import numpy as np

from controller.paper_cache.caches import Caches
from controller.paper_cache.cell import Cell
from controller.paper_cache.history import LAYOUT, RECENT_OWN_REQUESTS
from controller.paper_cache.trial import MEASURED_EPISODE, TRAINING_EPISODE, Hits, Trial
from models.demand.examples import Examples
from models.training.loop import fit, predict

ROWS_PER_SAMPLE = 96
STEPS_AHEAD = 40
BATCH_ROWS = 256
# The two targets: the user's own requests, and those that only this user's copy could serve.
_OWN_REQUESTS, _HITS = 0, 1


@lru_cache(maxsize=1)
def record(cell: Cell, slots: int, samples: int) -> Examples:
    """A sample is one step of the cell, while its users keep what they have asked for lately."""
    requests = cell.requests(samples + STEPS_AHEAD, TRAINING_EPISODE)
    caches = Caches(cell.users, cell.files, slots)
    rng = np.random.default_rng(cell.seed)
    features, targets = [], []
    for step, near in zip(range(samples), cell.neighbourhoods(TRAINING_EPISODE), strict=False):
        caches.serve(requests[step], near)
        users = rng.integers(cell.users, size=ROWS_PER_SAMPLE)
        # What a decision compares: files just requested, and files held.
        held = caches.file[users, rng.integers(slots, size=len(users))]
        files = np.where((held >= 0) & (rng.random(len(users)) < 0.5), held, requests[step, users])
        ahead = requests[step + 1 : step + 1 + STEPS_AHEAD]
        rows, members = caches.dependants(users, files)
        hits = np.bincount(rows, (ahead[:, members] == files[rows]).sum(0), len(users))
        features.append(caches.features(users, files))
        targets.append(np.c_[(ahead[:, users] == files).sum(0), hits])
        caches.decide(requests[step], lambda rows: rows[:, RECENT_OWN_REQUESTS])
    future = np.concatenate(targets, dtype=np.float32)
    # The most popular files would rule a Poisson loss, yet no decision about them is close.
    popularity = np.concatenate(features)[:, LAYOUT.requests[-1][0]]
    weights = np.minimum(1, np.exp(np.median(popularity) - popularity))
    return Examples(
        np.concatenate(features), future, weights, np.arange(float(samples)).repeat(ROWS_PER_SAMPLE)
    )


def run_learned(trial: Trial) -> Hits:
    cell = trial.cell
    examples = record(cell, trial.cache, trial.samples)
    network = fit(
        trial.policy, examples, LAYOUT, seed=cell.seed, updates=trial.updates, batch_rows=BATCH_ROWS
    )
    target = _OWN_REQUESTS if trial.policy == "vrnn" else _HITS
    caches = Caches(cell.users, cell.files, trial.cache)
    served = []
    for requests, near in zip(trial.requests(), cell.neighbourhoods(MEASURED_EPISODE), strict=False):
        served.append(caches.serve(requests, near))
        caches.decide(requests, lambda rows: predict(network, rows)[:, target])
    local, d2d = np.mean(served[trial.warm_up_steps :], 0) / cell.users
    return Hits(float(local + d2d), float(d2d))
