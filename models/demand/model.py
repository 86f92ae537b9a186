"""The contract of a demand model, and running one.

Input `features`: float32 [items, FEATURE_COUNT]. Output `demand`: float32 [items, 2], the requests to expect
from this device and from the others, discounted over the horizon.
"""

import logging
import math
import os
from collections.abc import Callable
from pathlib import Path
from typing import Protocol

import numpy as np

from models.demand.dense import dense_network
from models.demand.features import CHANNELS, CLOCK, FEATURE_COUNT, HALF_LIVES, HORIZON, Floats
from models.errors import ModelError

log = logging.getLogger(__name__)

INPUT_NAME = "features"
OUTPUT_NAME = "demand"
SHIPPED_MODEL = Path(__file__).with_name("default.onnx")
MAX_MODEL_BYTES = 50_000_000
_MAX_DEMAND = 1e12


class Predictor(Protocol):
    runs: int

    def predict(self, features: Floats) -> Floats: ...


class PlainCounts:
    """No model: an item will be requested as often as it has been, at one half-life."""

    def __init__(self, half_life: float = HALF_LIVES[0]) -> None:
        self.runs = 0
        self._half_life = float(half_life)
        self._column = HALF_LIVES.tolist().index(half_life) * CHANNELS

    def predict(self, features: Floats) -> Floats:
        self.runs += 1
        counts = np.expm1(features[:, self._column : self._column + CHANNELS])
        horizon, clock = np.exp(features[:, [HORIZON]]), np.exp(features[:, [CLOCK]])
        remembered = -self._half_life * np.expm1(-clock * (math.log(2) / self._half_life))
        return np.asarray(counts * (horizon / remembered), np.float32)


class DemandModel:
    """An ONNX model that was checked against the contract. Plain counts stand in where it fails later."""

    def __init__(self, path: Path | None = None, *, spare_memory: bool = False) -> None:
        """With `spare_memory`, onnxruntime is loaded only for a model that needs it."""
        self.path = path or SHIPPED_MODEL
        self.runs = self.failures = 0
        self._stand_in = PlainCounts()
        try:
            if self.path.stat().st_size > MAX_MODEL_BYTES:
                raise ValueError(f"it is over {MAX_MODEL_BYTES // 10**6} MB")
            model = self.path.read_bytes()
            dense = dense_network(model, FEATURE_COUNT) if spare_memory else None
            self._network = dense or _in_onnxruntime(model, self.path.absolute().parent)
            for items in (1, 3):
                self._run(np.zeros((items, FEATURE_COUNT), np.float32))
        except Exception as error:  # onnxruntime's errors share no narrower base
            cause = " ".join(str(error).split())
            raise ModelError(
                f"{self.path} is no demand model ({cause}): it must turn "
                f"float32 [items, {FEATURE_COUNT}] into [items, {CHANNELS}]; "
                "make one with 'rat-agent models train'"
            ) from error

    def predict(self, features: Floats) -> Floats:
        self.runs += 1
        try:
            demand = self._run(features)
            # NaN fails both comparisons.
            if not (demand.min(initial=0) >= 0 and demand.max(initial=0) < _MAX_DEMAND):
                raise ValueError("its output is negative or not finite")
        except Exception as error:
            if not self.failures:
                log.warning("%s failed (%s): plain counts stand in wherever it does", self.path, error)
            self.failures += 1
            return self._stand_in.predict(features)
        return demand

    def _run(self, features: Floats) -> Floats:
        demand = self._network(features)
        if demand.shape != (len(features), CHANNELS) or demand.dtype != np.float32:
            raise ValueError(f"{len(features)} items gave {demand.dtype} {list(demand.shape)}")
        return demand


def _in_onnxruntime(model: bytes, folder: Path) -> Callable[[Floats], Floats]:
    # Without this, the import starts telemetry and writes under ~/.cache.
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    # The arena would keep for good what the largest batch took.
    options.enable_cpu_mem_arena = False
    # Weights in a file of their own would otherwise be looked for anywhere under the working directory.
    options.add_session_config_entry("session.model_external_initializers_file_folder_path", str(folder))
    options.log_severity_level = 4
    session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
    name = session.get_inputs()[0].name
    return lambda features: session.run(None, {name: features})[0]
