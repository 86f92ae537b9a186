"""Each device's states: X-means clusters of its own history, recognised again by kNN."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from models.xmeans import Labels, Points, xmeans

NEAREST = 3
Singles = NDArray[np.float32]


@dataclass(frozen=True)
class States:
    """The first axis is the device."""

    centre: Singles  # per feature
    scale: Singles  # per feature
    points: Singles  # [device, exemplar, feature], scaled
    labels: Labels  # [device, exemplar]

    @classmethod
    def single(cls, devices: int, exemplars: int, features: int) -> "States":
        """For devices with no history: everything is state 0."""
        return cls(
            centre=np.zeros((devices, features), np.float32),
            scale=np.ones((devices, features), np.float32),
            points=np.zeros((devices, exemplars, features), np.float32),
            labels=np.zeros((devices, exemplars), np.int64),
        )

    @classmethod
    def fit(cls, history: Points, min_states: int, max_states: int, exemplars: int) -> "States":
        """From [device, moment, feature]. kNN keeps `exemplars` moments, shared out evenly among states."""
        centre, spread = history.mean(axis=1), history.std(axis=1)
        scale = np.where(spread > 1e-3, spread, 1.0)
        scaled = (history - centre[:, None]) / scale[:, None]
        labels = xmeans(scaled, min_states, max_states)
        kept = np.argsort(_rank_in_cluster(labels), axis=1, kind="stable")
        kept = kept[:, np.arange(exemplars) % history.shape[1]]
        return cls(
            centre=centre.astype(np.float32),
            scale=scale.astype(np.float32),
            points=np.take_along_axis(scaled, kept[:, :, None], axis=1).astype(np.float32),
            labels=np.take_along_axis(labels, kept, axis=1),
        )

    @property
    def counts(self) -> Labels:
        counts: Labels = self.labels.max(axis=1) + 1
        return counts

    def classify(self, devices: Labels, features: Points) -> Labels:
        """The state of each row of `features`, for the device in the same row of `devices`."""
        slopes, intercepts = self._planes
        distances = np.matmul(features[:, None], slopes.take(devices, 0))[:, 0]
        distances += intercepts.take(devices, 0)
        exemplars = distances.shape[1]
        of_query, of_device = np.arange(0, distances.size, exemplars), devices * exemplars
        votes = []
        for _ in range(NEAREST):
            nearest = distances.argmin(axis=1)
            votes.append(self.labels.take(of_device + nearest))
            distances.put(of_query + nearest, np.inf)
        # Of three votes, the nearest wins unless the other two agree.
        states: Labels = np.where(votes[1] == votes[2], votes[1], votes[0])
        return states

    @cached_property
    def _planes(self) -> tuple[Points, Points]:
        """Less a term that all exemplars share, the squared distance to one is linear in the features."""
        points = self.points.astype(float)
        slopes = np.ascontiguousarray((-2 * points / self.scale[:, None]).transpose(0, 2, 1))
        return slopes, np.square(points).sum(axis=2) - np.matmul(self.centre[:, None], slopes)[:, 0]

    def ancestry(self, earlier: "States", max_states: int) -> Points:
        """[device, state, earlier state]: the share of each state that lay in each earlier one."""
        features = self.points * self.scale[:, None] + self.centre[:, None]
        devices = np.arange(len(features))
        shares = np.zeros((len(devices), max_states, max_states))
        for exemplar, states in enumerate(self.labels.T):
            shares[devices, states, earlier.classify(devices, features[:, exemplar].astype(float))] += 1
        shares /= np.maximum(shares.sum(axis=2, keepdims=True), 1)
        return shares


def _rank_in_cluster(labels: Labels) -> Labels:
    members = labels[:, :, None] == np.arange(labels.max() + 1)
    so_far = members.cumsum(axis=1, dtype=np.int16)
    return np.take_along_axis(so_far, labels[:, :, None], axis=2)[:, :, 0].astype(np.int64)
