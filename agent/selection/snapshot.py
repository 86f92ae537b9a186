"""What one device has learned, as named arrays. It holds no clock time, so it outlives a reboot."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from agent.errors import UserError
from agent.selection.columns import MAX_NETWORKS, Columns
from agent.selection.learning import LearningPolicy

VERSION = 1
#: Far beyond anything learned, yet safe to square.
LARGEST_FIGURE = 1e12
Snapshot = Mapping[str, NDArray[Any]]


def take_snapshot(policy_name: str, learner: LearningPolicy | None, columns: Columns) -> Snapshot:
    snapshot = {
        "version": np.array(VERSION),
        "policy": np.array(policy_name),
        "networks": np.array(list(columns.of_network), str),
        "columns": np.array(list(columns.of_network.values()), np.int64),
    }
    if learner:
        snapshot |= {name: array.copy() for name, array in _learned(learner).items()}
    return snapshot


def restore_snapshot(
    snapshot: Snapshot, policy_name: str, learner: LearningPolicy | None, columns: Columns
) -> None:
    if saved_policy(snapshot) != policy_name or learner is None:
        return
    networks, places = _entry(snapshot, "networks", "U", 1), _entry(snapshot, "columns", "i", 1)
    count = len(set(networks.tolist()))
    if count != len(networks) or count > MAX_NETWORKS or sorted(places) != list(range(count)):
        raise ValueError("its networks do not match its columns")
    arrays = _learned(learner)
    for name, array in arrays.items():
        saved = _entry(snapshot, name, array.dtype.kind, array.ndim)
        if saved.shape != array.shape or not (np.abs(saved) < LARGEST_FIGURE).all():
            raise ValueError(f"{name} has the wrong shape or an impossible value")
    counts = [name for name in arrays if name.endswith(("moments", "updates", "trials_s"))]
    labels_fit = snapshot["labels"].min() >= 0 and snapshot["labels"].max() < learner.table.size.max_states
    if not labels_fit or snapshot["scale"].min() <= 0 or any(snapshot[name].min() < 0 for name in counts):
        raise ValueError("its states are impossible")

    for name, array in arrays.items():
        array[...] = snapshot[name]
    learner.table.moments, learner.table.updates = int(snapshot["moments"]), int(snapshot["q_updates"])
    learner.table.states = replace(learner.states)  # drops what was derived from the old arrays
    columns.of_network = dict(zip(networks.tolist(), places.tolist(), strict=True))


def saved_policy(snapshot: Snapshot) -> str:
    version = int(_entry(snapshot, "version", "i", 0))
    if version > VERSION:
        raise UserError(f"the learned state has version {version}, newer than {VERSION}; upgrade rat-agent")
    if version < 1:
        raise ValueError(f"there is no version {version}")
    return str(_entry(snapshot, "policy", "U", 0))


def _learned(learner: LearningPolicy) -> dict[str, NDArray[Any]]:
    table, states = learner.table, learner.states
    return {
        "centre": states.centre,
        "scale": states.scale,
        "points": states.points,
        "labels": states.labels,
        "q": table.q,
        "history": table.history,
        "moments": np.array(table.moments),
        "q_updates": np.array(table.updates),
        **learner.lasting(),
    }


def _entry(snapshot: Snapshot, name: str, kind: str, axes: int) -> NDArray[Any]:
    if name not in snapshot or snapshot[name].dtype.kind != kind or snapshot[name].ndim != axes:
        raise ValueError(f"{name} is missing or of the wrong type")
    return snapshot[name]
