"""Three clients on two LTE cells, by the paper's equations 2, 4 and 5. Independent runs form one batch."""

import itertools
from dataclasses import dataclass

import numpy as np

from agent.selection.learning import LearningPolicy
from agent.selection.observation import NO_LINK, Floats, Ints, Observation
from agent.selection.policy import Setup
from agent.selection.profiles import Profile
from agent.selection.selector import Selector
from controller.hetnet.radio import LTE_RATES
from controller.hetnet.sharing import airtime_for
from radio_backends.contract import Health, Rat

# From the paper.
CLIENTS, CELLS, REQUIRED_MBPS = 3, 2, 40.0
POWER_DBM, NOISE_DBM, EXPONENT, SHADOWING_DB = 40.0, -94.0, 5.1, 8.0
REWARD_PER_MBPS = 0.001

# Not in the paper, and chosen to give its gains.
CELLS_APART_M, LOSS_AT_1M_DB, PEAK_MBPS, STRIDE_M, SHADOWING_KEPT = 55.0, 38.5, 36.7, 0.5, 0.98
#: The side of the square that clients walk in. It starts at cell A and stretches toward cell B.
SQUARE_M = {"fitted": 16.5, "spread": CELLS_APART_M}

BEST, SPLIT = "central", "fixed-split"
_ASSIGNMENTS = np.array(list(itertools.product(range(CELLS), repeat=CLIENTS)))


@dataclass(frozen=True)
class History:
    cell: Ints  # [step, run, client]
    mbps: Floats  # [step, run, client]
    load: Floats  # [step, run, cell]
    states: Ints | None  # how many each client learned
    clusters: Floats | None  # the first client's examples: rows of cell, SINR, load and state


def run_experiment(policy: str, reading: str, seed: int, runs: int, steps: int) -> History:
    world_rng, policy_rng = np.random.default_rng(seed).spawn(2)
    snr_db = _walk(SQUARE_M[reading], runs, steps, world_rng)
    phy_mbps = PEAK_MBPS * LTE_RATES.share_at(snr_db)
    states = clusters = None
    if policy == BEST:
        totals = [carry(phy_mbps, cells)[0].sum(axis=-1) for cells in _ASSIGNMENTS]
        cell = _ASSIGNMENTS[np.argmax(totals, axis=0)]
    elif policy == SPLIT:
        cell = np.broadcast_to([0, 0, 1], snr_db.shape[:-1])
    else:
        selector = Selector(policy, Setup(runs * CLIENTS, CELLS, policy_rng, Profile(1, 0, 0)))
        cell = _decisions(selector, snr_db, phy_mbps)
        if isinstance(selector.policy, LearningPolicy):
            learned = selector.policy.states
            examples = learned.points[0] * learned.scale[0] + learned.centre[0]
            states, clusters = learned.counts, np.column_stack([examples, learned.labels[0]])
    return History(cell, *carry(phy_mbps, cell), states, clusters)


def carry(phy_mbps: Floats, cell: Ints) -> tuple[Floats, Floats]:
    """Each client's throughput (equation 5) and each cell's load (equation 4), from [..., client, cell]."""
    used_mbps = phy_mbps * (cell[..., None] == np.arange(CELLS))
    load = airtime_for(np.full(used_mbps.shape, REQUIRED_MBPS), used_mbps).sum(axis=-2)
    mbps = ((used_mbps > 0) * REQUIRED_MBPS / np.maximum(load, 1)[..., None, :]).sum(axis=-1)
    return mbps, load


def _walk(square_m: float, runs: int, steps: int, rng: np.random.Generator) -> Floats:
    """SNR by step, run, client and cell (equation 2), for clients on a random walk that the walls reflect."""
    heading = rng.uniform(0, 2 * np.pi, (steps, runs, CLIENTS))
    free_m = STRIDE_M * np.array([np.cos(heading), np.sin(heading)]).cumsum(axis=1)
    free_m += rng.uniform(0, square_m, (2, 1, runs, CLIENTS))
    x_m, y_m = np.abs((free_m[..., None] + square_m) % (2 * square_m) - square_m)
    distance_m = np.hypot(x_m - [0, CELLS_APART_M], y_m - square_m / 2)
    shadow = rng.standard_normal(distance_m.shape)
    for step in range(1, steps):
        shadow[step] = SHADOWING_KEPT * shadow[step - 1] + np.sqrt(1 - SHADOWING_KEPT**2) * shadow[step]
    loss_db = LOSS_AT_1M_DB + 10 * EXPONENT * np.log10(np.maximum(distance_m, 1)) + SHADOWING_DB * shadow
    snr_db: Floats = POWER_DBM - loss_db - NOISE_DBM
    return snr_db


def _decisions(selector: Selector, snr_db: Floats, phy_mbps: Floats) -> Ints:
    steps, runs = snr_db.shape[:2]
    cell = np.full((steps, runs, CLIENTS), NO_LINK)
    seen = Observation.blank(runs * CLIENTS, CELLS)
    seen.rat[:], seen.backlogged[:] = Rat.CELLULAR, True
    for step in range(steps):
        seen.now_s = step
        seen.sinr_db, seen.phy_mbps = snr_db[step].reshape(-1, CELLS), phy_mbps[step].reshape(-1, CELLS)
        seen.health = np.where(seen.phy_mbps > 0, Health.UP.value, Health.DOWN.value)
        seen.active = selector.decide(seen).link
        cell[step] = seen.active.reshape(runs, CLIENTS)
        mbps, load = carry(phy_mbps[step], cell[step])
        seen.throughput_mbps, seen.load_airtime = mbps.ravel(), load.repeat(CLIENTS, axis=0)
    return cell
