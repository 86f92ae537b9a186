"""One device's states and Q values, in figures that people can read."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from agent.selection.learning import LearningPolicy


def table_view(learner: LearningPolicy, device: int, links: Mapping[int, str]) -> dict[str, Any]:
    """`links` names the columns to show. Each state is given by the mean of its features."""
    states = learner.states
    points = states.points[device].astype(float) * states.scale[device] + states.centre[device]
    members = states.labels[device] == np.arange(states.counts[device])[:, None]
    centres = members @ points / np.maximum(members.sum(axis=1, keepdims=True), 1)
    return {
        "features": list(learner.FEATURES),
        "states": centres.round(2).tolist(),
        "q": {
            name: learner.table.q[device, column, : len(centres)].round(2).tolist()
            for column, name in links.items()
        },
    }
