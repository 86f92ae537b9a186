"""The attention framework (Bajpai et al.): gated residual networks around masked attention."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from models.demand.examples import Examples
from models.training.layout import Layout
from models.training.network import Network, dense

WIDTH = 16
HEADS = 2


class GatedResidual(nn.Module):
    """A dense layer with ELU, a gate that can suppress it, then the residual and layer normalisation."""

    def __init__(self) -> None:
        super().__init__()
        self.dense = nn.Linear(WIDTH, WIDTH)
        self.gate = nn.Linear(WIDTH, 2 * WIDTH)
        self.norm = nn.LayerNorm(WIDTH)

    def forward(self, steps: Tensor) -> Tensor:
        return self.norm.forward(steps + functional.glu(self.gate(functional.elu(self.dense(steps)))))


class MaskedAttention(nn.Module):
    """Multi-head self-attention in which no step sees a later one."""

    mask: Tensor

    def __init__(self, steps: int) -> None:
        super().__init__()
        self.project = nn.Linear(WIDTH, 3 * WIDTH)
        self.merge = nn.Linear(WIDTH, WIDTH)
        self.register_buffer("mask", torch.full((steps, steps), -math.inf).triu(1))

    def forward(self, steps: Tensor) -> Tensor:
        length = len(self.mask)
        projected = self.project(steps).reshape(-1, length, 3, HEADS, WIDTH // HEADS)
        query, key, value = projected.permute(2, 0, 3, 1, 4).unbind()
        weights = (query @ key.transpose(2, 3) / math.sqrt(WIDTH // HEADS) + self.mask).softmax(3)
        return self.merge.forward((weights @ value).transpose(1, 2).reshape(-1, length, WIDTH))


class AttentionFramework(Network):
    def __init__(self, layout: Layout, examples: Examples) -> None:
        super().__init__(layout, examples)
        self.embed = nn.Linear(len(self.layout.series), WIDTH)
        self.position = nn.Parameter(0.5 * torch.randn(self.layout.steps, WIDTH))
        self.before = GatedResidual()
        self.attention = MaskedAttention(self.layout.steps)
        self.after = GatedResidual()
        self.head = dense(WIDTH + len(self.layout.static), 16, self.outputs)

    def score(self, scaled: Tensor) -> Tensor:
        steps = self.before(self.embed(self.history(scaled)) + self.position)
        summary = self.after((steps + self.attention(steps)).mean(1))
        score: Tensor = self.head(self.with_static(summary, scaled))
        return score
