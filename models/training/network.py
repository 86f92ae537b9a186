"""The contract of every architecture: rows of features in, expected requests out."""

from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn

from models.demand.examples import Examples
from models.training.layout import Layout

# A cache that meets inputs far from those it was trained on still gets finite numbers.
LOG_DEMAND_RANGE = (-30.0, 20.0)


class Network(nn.Module):
    mean: Tensor
    gain: Tensor
    typical: Tensor

    def __init__(self, layout: Layout, examples: Examples) -> None:
        super().__init__()
        self.layout = layout
        self.outputs = examples.targets.shape[1]
        features = torch.from_numpy(examples.features)
        spread = features.std(0, correction=0)
        self.register_buffer("mean", features.mean(0))
        # A column that never varied taught nothing, so it must not count when it does vary.
        self.register_buffer("gain", torch.where(spread > 1e-4, 1 / spread, 0))
        typical = np.average(examples.targets, 0, examples.weights)
        self.register_buffer("typical", torch.tensor(np.log(typical + 1e-6), dtype=torch.float32))

    def score(self, scaled: Tensor) -> Tensor:
        """Log demand relative to the typical item's, from standardised features."""
        raise NotImplementedError

    def losses(self, features: Tensor, targets: Tensor) -> Tensor:
        """One for each row and output."""
        return self.poisson_losses(self.score(self.scale(features)), targets)

    def forward(self, features: Tensor) -> Tensor:
        return self.log_demand(self.score(self.scale(features))).exp()

    def scale(self, features: Tensor) -> Tensor:
        return (features - self.mean) * self.gain

    def log_demand(self, score: Tensor) -> Tensor:
        return (score + self.typical).clamp(*LOG_DEMAND_RANGE)

    def poisson_losses(self, score: Tensor, targets: Tensor) -> Tensor:
        """Per request, so that a rare output weighs as much as a frequent one."""
        log_demand = self.log_demand(score)
        return (log_demand.exp() - targets * log_demand) / self.typical.exp()

    def history(self, scaled: Tensor) -> Tensor:
        """[rows, steps, series]"""
        columns = [column for step in zip(*self.layout.series, strict=True) for column in step]
        return scaled[:, columns].reshape(-1, self.layout.steps, len(self.layout.series))

    def with_static(self, summary: Tensor, scaled: Tensor) -> Tensor:
        return torch.cat([summary, scaled[:, self.layout.static]], 1) if self.layout.static else summary


def dense(*widths: int) -> nn.Sequential:
    layers = [layer for pair in pairwise(widths) for layer in (nn.Linear(*pair), nn.ReLU())]
    return nn.Sequential(*layers[:-1])
