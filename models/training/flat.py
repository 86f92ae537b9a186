"""Architectures that read a row as it is, with no notion of time."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from models.demand.examples import Examples
from models.training.layout import Layout
from models.training.network import Network, dense


class Perceptron(Network):
    def __init__(self, layout: Layout, examples: Examples) -> None:
        super().__init__(layout, examples)
        self.layers = dense(self.layout.width, 32, 16, self.outputs)

    def score(self, scaled: Tensor) -> Tensor:
        score: Tensor = self.layers(scaled)
        return score


class LogisticRegression(Network):
    """Classifies whether an item will be requested at all."""

    def __init__(self, layout: Layout, examples: Examples) -> None:
        super().__init__(layout, examples)
        self.linear = nn.Linear(self.layout.width, self.outputs)

    def score(self, scaled: Tensor) -> Tensor:
        # Poisson arrivals with this mean come at least once with the classifier's probability.
        return (functional.softplus(self._logit(scaled)) + 1e-9).log() - self.typical

    def losses(self, features: Tensor, targets: Tensor) -> Tensor:
        return functional.binary_cross_entropy_with_logits(
            self._logit(self.scale(features)), targets.clamp(max=1), reduction="none"
        )

    def _logit(self, scaled: Tensor) -> Tensor:
        return self.typical + self.linear.forward(scaled)


class CollaborativeFilter(Network):
    """Neural collaborative filtering: a product of two embeddings beside a perceptron over both.

    The embeddings come from histories, the device's own and everyone else's, because a table of
    identities could not score an item that it had never seen.
    """

    WIDTH = 16

    def __init__(self, layout: Layout, examples: Examples) -> None:
        super().__init__(layout, examples)
        self.own = list(self.layout.requests[0])
        self.others = [column for column in range(self.layout.width) if column not in self.own]
        self.embed_device = nn.Linear(len(self.own), 2 * self.WIDTH)
        self.embed_item = nn.Linear(len(self.others), 2 * self.WIDTH)
        self.tower = nn.Sequential(dense(2 * self.WIDTH, 32, self.WIDTH), nn.ReLU())
        self.head = nn.Linear(2 * self.WIDTH, self.outputs)

    def score(self, scaled: Tensor) -> Tensor:
        device, item = self.embed_device(scaled[:, self.own]), self.embed_item(scaled[:, self.others])
        half = self.WIDTH
        factorised = device[:, :half].tanh() * item[:, :half]
        deep = self.tower(torch.cat([device[:, half:], item[:, half:]], 1))
        return self.head.forward(torch.cat([factorised, deep], 1))
