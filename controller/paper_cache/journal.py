"""Finished trials on disk, so that an interrupted run goes on where it stopped."""

import hashlib
import json
from contextlib import suppress
from importlib.resources import files
from pathlib import Path

from agent.storage import write_atomically
from controller.paper_cache.trial import Hits, Trial

VERSION = 1
_DECIDING_PACKAGES = (
    "agent.placement",
    "controller.caching",
    "controller.paper_cache",
    "models.demand",
    "models.training",
)


class Journal:
    """A file for each trial, named after the trial and the code: a result of other code is never taken."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._code = hashlib.sha256()
        for package in _DECIDING_PACKAGES:
            for file in sorted(files(package).iterdir(), key=str):
                if file.name.endswith((".py", ".onnx")):
                    self._code.update(file.read_bytes())
        folder.mkdir(parents=True, exist_ok=True)

    def recall(self, trial: Trial) -> Hits | None:
        # Whatever cannot be read is run again.
        with suppress(FileNotFoundError, ValueError, TypeError, KeyError):
            entry = json.loads(self._path(trial).read_bytes())
            if entry["version"] == VERSION:
                return Hits(float(entry["offload"]), float(entry["d2d_hits"]))
        return None

    def note(self, trial: Trial, hits: Hits) -> None:
        write_atomically(self._path(trial), json.dumps({"version": VERSION, **hits._asdict()}).encode())

    def forget(self, trial: Trial) -> None:
        self._path(trial).unlink(missing_ok=True)

    def _path(self, trial: Trial) -> Path:
        name = self._code.copy()
        name.update(repr(trial).encode())
        return self._folder / f"{name.hexdigest()[:32]}.json"
