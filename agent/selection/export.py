"""Writes a device's learned selection policy as ONNX."""

from pathlib import Path

import numpy as np

from agent.errors import UserError
from agent.selection.device import DeviceSelector
from agent.selection.settings import SelectionSettings
from agent.selection.snapshot import Snapshot, saved_policy
from agent.storage import write_atomically
from models.qtable_onnx import qtable_as_onnx


def export_policy(snapshot: Snapshot, path: Path) -> None:
    """Raises `ValueError` if the snapshot is damaged."""
    name = saved_policy(snapshot)
    if "q" not in snapshot or ":" in name:
        raise UserError(f"policy {name} learns nothing to export; run the agent with the learner first")
    selector = DeviceSelector(SelectionSettings(policy=name), np.random.default_rng(0))
    selector.restore(snapshot)
    learner = selector.learner
    if not learner or not learner.table.moments:
        raise UserError("no link has been used yet; run `rat-agent run` or `rat-agent demo` first")
    networks = snapshot["networks"][np.argsort(snapshot["columns"])].tolist()
    model = qtable_as_onnx(learner.states, learner.table.q[0, : len(networks)], learner.FEATURES, networks)
    write_atomically(path, model)
