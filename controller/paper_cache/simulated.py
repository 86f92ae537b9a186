"""The baselines and the product's own placement, on the simulator behind `rat-controller cache`."""

from dataclasses import replace
from itertools import islice

import numpy as np

from agent.formats.contacts import Contacts
from controller.caching.simulator import SETTINGS, simulate
from controller.paper_cache.cell import Cell
from controller.paper_cache.trial import MEASURED_EPISODE, Hits, Trial
from models.demand.requests import Requests

# The paper's files have no size, but placement's messages are rationed by the bytes requested.
FILE_BYTES = 1_000_000


def run_simulated(trial: Trial) -> Hits:
    items = trial.requests()
    step, user = np.indices(items.shape).reshape(2, -1)
    outcome = simulate(
        trial.policy.removesuffix("-1hop"),
        Requests(step.astype(float), user, items.ravel(), np.full(items.size, FILE_BYTES)),
        trial.cell.users,
        trial.cache * FILE_BYTES,
        _contacts(trial.cell, len(items)),
        settings=replace(SETTINGS, two_hop=not trial.policy.endswith("-1hop")),
        measured_from=trial.warm_up_steps * trial.cell.users,
    )
    return Hits(outcome.local_share + outcome.peer_share, outcome.peer_share)


def _contacts(cell: Cell, steps: int) -> Contacts:
    slots = []
    for step, near in enumerate(islice(cell.neighbourhoods(MEASURED_EPISODE), steps if cell.drift else 1)):
        once = near.user < near.member
        slots.append(np.c_[np.full(once.sum(), step), near.user[once], near.member[once]])
    time_s, a, b = np.concatenate(slots).T
    return Contacts(time_s.astype(float), a, b)
