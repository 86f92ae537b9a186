"""Learned state on disk: one file per backend and policy, so a simulation never teaches a real device."""

import asyncio
import io
import logging
import re
import zipfile
from pathlib import Path

import numpy as np

from agent.config import Config
from agent.errors import UserError
from agent.paths import default_state_dir
from agent.selection.device import DeviceSelector
from agent.selection.snapshot import Snapshot
from agent.service import Service
from agent.storage import set_aside, write_atomically

log = logging.getLogger(__name__)

# Soon at first, while there is most to lose; then seldom, to spare SD cards.
FIRST_SAVE_S, LAST_SAVE_S = 1.0, 900.0
MAX_BYTES = 64_000_000
DEMO = "demo"


def learned_file(state_dir: Path, source: str, policy: str) -> Path:
    """`source` is a backend's name, or DEMO."""
    policy = re.sub(r"[^\w-]", "_", policy.rpartition(":")[2])
    return state_dir / f"learned-{source}-{policy}.npz"


def find_learned(config: Config) -> Path:
    """This device's learned state or, failing that, the demo's."""
    candidates = (
        learned_file(config.state_dir, config.backend, config.selection.policy),
        learned_file(config.state_dir, DEMO, config.selection.policy),
        learned_file(default_state_dir(), DEMO, config.selection.policy),
        *sorted(config.state_dir.glob("learned-*.npz")),
    )
    for path in candidates:
        if path.exists():
            return path
    raise UserError(
        f"nothing has been learned in {config.state_dir} yet; try 'rat-agent demo' or 'run' first"
    )


def read_learned(path: Path) -> Snapshot:
    try:
        return _read(path)
    except ValueError as error:
        raise UserError(f"{path} is damaged ({error}); 'rat-agent run' will set it aside") from None


def _read(path: Path) -> Snapshot:
    with path.open("rb") as file:
        content = io.BytesIO(file.read(MAX_BYTES))
    try:
        with zipfile.ZipFile(content) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
                raise ValueError(f"it unpacks to more than {MAX_BYTES:,} bytes")
            return {
                name.removesuffix(".npy"): np.load(io.BytesIO(archive.read(name)), allow_pickle=False)
                for name in archive.namelist()
            }
    # The bytes are in memory by now, so whatever fails is their fault, and zipfile has many ways to fail.
    except Exception as error:
        raise ValueError(error) from None


def write_learned(path: Path, snapshot: Snapshot) -> None:
    content = io.BytesIO()
    np.savez_compressed(content, allow_pickle=False, **snapshot)
    write_atomically(path, content.getvalue())


def restore_learned(path: Path, selector: DeviceSelector) -> None:
    try:
        selector.restore(_read(path))
    except FileNotFoundError:
        pass
    except ValueError as error:
        set_aside(path, error)
    except UserError as error:
        raise UserError(f"{path}: {error}") from None


class StateKeeper(Service):
    name = "state"

    def __init__(self, path: Path, selector: DeviceSelector) -> None:
        self._path, self._selector = path, selector
        self._saved = selector.counters()
        self._problem: str | None = None

    async def run(self) -> None:
        wait_s = FIRST_SAVE_S
        try:
            while True:
                await asyncio.sleep(wait_s)
                if await self._save():
                    wait_s = min(2 * wait_s, LAST_SAVE_S)
        finally:
            await self._save()

    def status(self) -> dict[str, str | None]:
        return {"problem": self._problem}

    async def _save(self) -> bool:
        """Whether there was something new to save."""
        counters = self._selector.counters()
        if counters == self._saved:
            return False
        writing = asyncio.ensure_future(
            asyncio.to_thread(write_learned, self._path, self._selector.snapshot())
        )
        try:
            await asyncio.shield(writing)
        except asyncio.CancelledError:
            # Two writes must never overlap, and the last one is about to start.
            await asyncio.wait([writing])
            raise
        except OSError as error:
            if self._problem is None:
                log.warning(
                    "cannot save %s (%s): still learning, and will try again", self._path, error.strerror
                )
            self._problem = f"learned state is not being saved: {error.strerror}"
        else:
            self._saved, self._problem = counters, None
        return True
