"""The cache inside a verb's own process, when no daemon runs: the same store, but no neighbours.

Only the daemon knows which links are metered, so only it may share.
"""

import asyncio
import os
from collections.abc import AsyncIterator, Iterator, Mapping
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, asynccontextmanager, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from agent.cache.delivery import Ledger
from agent.cache.service import get_door
from agent.cache.session import Session, open_session
from agent.cache.settings import CacheSettings
from agent.cache.store import lock
from agent.config import load_config
from agent.errors import UserError
from models.demand.model import DemandModel


@asynccontextmanager
async def _session(folder: Path, settings: CacheSettings) -> AsyncIterator[Session]:
    model = DemandModel(settings.model, spare_memory=True)
    async with open_session(folder, settings, model, Ledger(), None) as session:
        yield session


def _is_own(state_dir: Path) -> bool:
    """What root wrote in another user's folder would be closed to that user's agent."""
    nearest = next(folder for folder in (state_dir, *state_dir.parents) if folder.exists())
    owner = nearest.stat().st_uid
    return owner == os.geteuid() or (nearest != state_dir and str(owner) != os.environ.get("SUDO_UID"))


def answer_alone(config_file: Path | None, request: Mapping[str, Any]) -> dict[str, Any]:
    config = load_config(config_file)

    async def answer() -> dict[str, Any]:
        async with _session(config.state_dir, config.cache) as session:
            return await session.answer(request) | {"running": False}

    if not _is_own(config.state_dir):
        raise UserError(f"no agent is running in {config.state_dir}, which is another user's; start it first")
    with ExitStack() as held:
        if not lock(config.state_dir, held):
            raise UserError(
                f"another command is using the cache in {config.state_dir}; try when it has ended"
            )
        return asyncio.run(answer())


@contextmanager
def serving_alone(config_file: Path | None) -> Iterator[Path]:
    """Yields the folder of a socket for `get`. If the store cannot be had, the download passes through."""
    config = load_config(config_file)
    ready: Future[None] = Future()
    finished: Future[None] = Future()

    async def serve(folder: Path, settings: CacheSettings) -> None:
        async with _session(folder, settings) as session, get_door(session, scratch):
            ready.set_result(None)
            await asyncio.wrap_future(finished)

    with ExitStack() as held:
        scratch = Path(held.enter_context(TemporaryDirectory(prefix="rat-agent-")))
        store = scratch, config.cache.model_copy(update={"max_bytes": 0})
        lock(scratch, held)
        with suppress(OSError):
            if _is_own(config.state_dir) and lock(config.state_dir, held):
                store = config.state_dir, config.cache
        serving = held.enter_context(ThreadPoolExecutor(1)).submit(asyncio.run, serve(*store))
        try:
            wait([ready, serving], return_when=FIRST_COMPLETED)
            if serving.done():
                serving.result()
            yield scratch
        finally:
            finished.set_result(None)
