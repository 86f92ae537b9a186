"""R2-D2D (Bajpai, Chakraborty and Gupta), and its two halves on their own.

One LSTM forecasts connection costs; a second forecasts requests from their history and that forecast.
An Omni-Scale CNN reads both forecasts beside the history of caching decisions.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from models.demand.examples import Examples
from models.training.layout import Layout
from models.training.network import Network, dense

LSTM_WIDTH = 12
FORECAST_WEIGHT = 0.1
CHANNELS_PER_KERNEL = 4
POOLED_WIDTH = 2 * CHANNELS_PER_KERNEL
# Lets the pooling weights move as far in a short training as the others do.
POOLING_PACE = 5


class Forecaster(nn.Module):
    """At each step, the next step's value of some series."""

    def __init__(self, inputs: int, series: int) -> None:
        super().__init__()
        self.lstm = nn.LSTM(inputs, LSTM_WIDTH, batch_first=True)
        self.head = nn.Linear(LSTM_WIDTH, series)

    def forward(self, history: Tensor) -> tuple[Tensor, Tensor]:
        memory, _ = self.lstm(history)
        return self.head(memory), memory[:, -1]


class StackedForecasters(nn.Module):
    def __init__(self, layout: Layout) -> None:
        super().__init__()
        self.request_series, self.cost_series = len(layout.requests), len(layout.costs)
        self.costs = Forecaster(self.cost_series, self.cost_series) if self.cost_series else None
        self.requests = Forecaster(self.request_series + self.cost_series, self.request_series)

    def forward(self, history: Tensor) -> tuple[Tensor, Tensor]:
        """Forecasts of requests and costs at each step, and the request LSTM's last memory."""
        requests = history[:, :, : self.request_series]
        costs = []
        if self.costs:
            costs.append(self.costs(history[:, :, self.request_series :][:, :, : self.cost_series])[0])
        forecast, memory = self.requests(torch.cat([requests, *costs], 2))
        return torch.cat([forecast, *costs], 2), memory


def kernel_sizes(steps: int) -> list[int]:
    """1 and the primes up to half the series: sums of two of them span every even receptive field."""
    return [size for size in range(1, max(steps // 2, 2) + 1) if all(size % d for d in range(2, size))]


class OmniScaleLayer(nn.Module):
    """Kernels of several sizes side by side, run as one convolution whose surplus taps are masked."""

    mask: Tensor

    def __init__(self, inputs: int, sizes: list[int]) -> None:
        super().__init__()
        self.channels = CHANNELS_PER_KERNEL * len(sizes)
        self.longest = max(sizes)
        self.convolution = nn.Conv1d(inputs, self.channels, self.longest)
        self.norm = nn.BatchNorm1d(self.channels)
        size = torch.tensor(sizes).repeat_interleave(CHANNELS_PER_KERNEL)[:, None, None]
        self.register_buffer("mask", (torch.arange(self.longest) >= self.longest - size).float())

    def forward(self, series: Tensor) -> Tensor:
        padded = functional.pad(series, (self.longest - 1, 0))
        return self.norm.forward(
            functional.conv1d(padded, self.convolution.weight * self.mask, self.convolution.bias)
        ).relu()


class OmniScaleCnn(nn.Module):
    """Three convolution layers, then pooling over time (Tang et al., arXiv:2002.10061)."""

    def __init__(self, layout: Layout) -> None:
        super().__init__()
        first = OmniScaleLayer(len(layout.series), kernel_sizes(layout.steps))
        second = OmniScaleLayer(first.channels, kernel_sizes(layout.steps))
        third = OmniScaleLayer(second.channels, [1, 2])
        self.layers = nn.Sequential(first, second, third)
        # Pooling starts as the plain average, and learns which ages matter: the bins differ in width.
        self.pooling = nn.Parameter(torch.zeros(POOLED_WIDTH, layout.steps))

    def forward(self, history: Tensor) -> Tensor:
        pooled: Tensor = (
            self.layers(history.transpose(1, 2)) * (POOLING_PACE * self.pooling).softmax(1)
        ).sum(2)
        return pooled


class VanillaCnn(Network):
    """`vdnn`: the CNN on the history itself."""

    def __init__(self, layout: Layout, examples: Examples) -> None:
        super().__init__(layout, examples)
        self.cnn = OmniScaleCnn(self.layout)
        self.head = dense(POOLED_WIDTH + len(self.layout.static), 16, self.outputs)

    def score(self, scaled: Tensor) -> Tensor:
        score: Tensor = self.head(self.with_static(self.cnn(self.history(scaled)), scaled))
        return score


class VanillaRnn(Network):
    """`vrnn`: the request forecast decides alone, blind to past caching decisions."""

    SUMMARY_WIDTH = LSTM_WIDTH

    def __init__(self, layout: Layout, examples: Examples) -> None:
        super().__init__(layout, examples)
        self.forecasters = StackedForecasters(self.layout)
        self.head = dense(self.SUMMARY_WIDTH + len(self.layout.static), 16, self.outputs)

    def summarise(self, history: Tensor, forecasts: Tensor, memory: Tensor) -> Tensor:
        return memory

    def score(self, scaled: Tensor) -> Tensor:
        return self._score_and_forecasts(scaled)[0]

    def losses(self, features: Tensor, targets: Tensor) -> Tensor:
        scaled = self.scale(features)
        score, forecasts = self._score_and_forecasts(scaled)
        came_next = self.history(scaled)[:, 1:, : forecasts.shape[2]]
        forecast_error = (forecasts[:, :-1] - came_next).square().mean((1, 2))[:, None]
        return self.poisson_losses(score, targets) + FORECAST_WEIGHT * forecast_error

    def _score_and_forecasts(self, scaled: Tensor) -> tuple[Tensor, Tensor]:
        history = self.history(scaled)
        forecasts, memory = self.forecasters(history)
        return self.head(self.with_static(self.summarise(history, forecasts, memory), scaled)), forecasts


class R2D2D(VanillaRnn):
    SUMMARY_WIDTH = POOLED_WIDTH

    def __init__(self, layout: Layout, examples: Examples) -> None:
        super().__init__(layout, examples)
        self.cnn = OmniScaleCnn(self.layout)

    def summarise(self, history: Tensor, forecasts: Tensor, memory: Tensor) -> Tensor:
        decisions = history[:, :, forecasts.shape[2] :]
        return self.cnn.forward(torch.cat([forecasts, decisions], 2))
