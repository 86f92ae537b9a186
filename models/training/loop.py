"""One training loop for every architecture."""

import copy
import math
from collections.abc import Callable

import numpy as np
import torch
from numpy.typing import NDArray

from models.demand.examples import Examples
from models.errors import ModelError
from models.training import DEFAULT_UPDATES
from models.training.attention import AttentionFramework
from models.training.flat import CollaborativeFilter, LogisticRegression, Perceptron
from models.training.layout import CACHE_LAYOUT, Layout
from models.training.network import Network
from models.training.recurrent import R2D2D, VanillaCnn, VanillaRnn
from models.training.split import split_by_time

NETWORKS: dict[str, type[Network]] = {
    "mlp": Perceptron,
    "r2-d2d": R2D2D,
    "attention": AttentionFramework,
    "vrnn": VanillaRnn,
    "vdnn": VanillaCnn,
    "ncf": CollaborativeFilter,
    "lr": LogisticRegression,
}
CHECKPOINTS = 10
VALIDATION_SHARE = 0.15
MAX_VALIDATION_ROWS = 50_000
PEAK_LEARNING_RATE = 0.01


def fit(
    architecture: str,
    examples: Examples,
    layout: Layout = CACHE_LAYOUT,
    *,
    seed: int = 1,
    updates: int = DEFAULT_UPDATES,
    batch_rows: int = 512,
    advance: Callable[[], object] = lambda: None,
) -> Network:
    """Trains on the earlier examples, and keeps the checkpoint that does best on the latest.

    The work is counted in updates, with a call of `advance` after each, so its time is bounded
    whatever the size of the input.
    """
    # Networks this small gain nothing from threads, and sums in one order make a run repeatable.
    torch.set_num_threads(1)
    torch.manual_seed(seed)
    training, validation = split_by_time(examples, VALIDATION_SHARE)
    held_out = slice(None, None, math.ceil(len(validation.features) / MAX_VALIDATION_ROWS))
    rng = np.random.default_rng(seed)

    network = NETWORKS[architecture](layout, training)
    optimiser = torch.optim.AdamW(network.parameters(), PEAK_LEARNING_RATE, fused=True)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, updates)
    best_loss, best = math.inf, None
    for remaining in reversed(range(updates)):
        rows = rng.integers(len(training.features), size=batch_rows)
        optimiser.zero_grad()
        torch.autograd.backward(_loss(network, training, rows))
        torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0, foreach=True)
        optimiser.step()
        schedule.step()
        if remaining % math.ceil(updates / CHECKPOINTS) == 0:
            candidate = copy.deepcopy(network).eval()
            with torch.no_grad():
                loss = float(_loss(candidate, validation, held_out))
            if loss < best_loss:
                best_loss, best = loss, candidate
        advance()
    if best is None:
        raise ModelError(f"training {architecture} never gave a finite loss: try another --seed")
    return best


def _loss(network: Network, examples: Examples, rows: NDArray[np.int64] | slice) -> torch.Tensor:
    features, targets, weights = (
        torch.as_tensor(column[rows], dtype=torch.float32)
        for column in (examples.features, examples.targets, examples.weights)
    )
    return network.losses(features, targets).mean(1) @ weights / weights.sum()


def predict(network: Network, features: NDArray[np.float32]) -> NDArray[np.float32]:
    with torch.inference_mode():
        # Pieces that stay in the processor's cache are scored faster than one large batch.
        pieces = [network(piece).numpy() for piece in torch.split(torch.from_numpy(features), 2048)]
    return np.concatenate(pieces)
