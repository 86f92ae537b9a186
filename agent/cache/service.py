"""The cache as part of the daemon: its two doors, and its work in the background."""

import asyncio
import logging
import os
import stat
import time
from collections.abc import AsyncIterator, Mapping
from contextlib import ExitStack, asynccontextmanager, closing, suppress
from pathlib import Path
from typing import Any

from aiohttp import web

from agent.cache.access import GET_SOCKET_NAME
from agent.cache.delivery import Ledger
from agent.cache.get_server import serve_get
from agent.cache.local_port import LocalPort
from agent.cache.session import Session, open_session
from agent.cache.settings import CacheSettings
from agent.cache.sharing import Sharing
from agent.cache.store import lock
from agent.control import SOCKET_NAME
from agent.control_server import private_socket
from agent.errors import UserError
from agent.group.service import Group
from agent.service import Service
from models.demand.model import DemandModel
from radio_backends.waiting import at_most

log = logging.getLogger(__name__)

_RETRY_S = 1.0
_READY_PATIENCE_S = 20.0


class Cache(Service):
    name = "cache"

    def __init__(self, settings: CacheSettings, state_dir: Path, group: Group | None) -> None:
        self._settings, self._state_dir, self._group = settings, state_dir, group
        self._ledger = Ledger()
        self._model = DemandModel(settings.model, spare_memory=True)
        self._session: Session | None = None
        self._ready = asyncio.Event()
        self._port_problem: str | None = None

    def status(self) -> Mapping[str, Any]:
        if not self._session:
            return {f"{source}_bytes": self._ledger.bytes[source] for source in ("local", "peer", "origin")}
        figures = self._session.figures()
        return figures | {"model_runs": self._model.runs, "problem": self._port_problem or figures["problem"]}

    async def answer(self, request: Mapping[str, Any]) -> Mapping[str, Any]:
        await at_most(_READY_PATIENCE_S, self._ready.wait())
        if not self._session:
            raise UserError("the agent's cache has not opened yet; see its log")
        if request.get("action") == "locate":
            return {"folder": str(self._state_dir.absolute())}
        answer = await self._session.answer(request)
        return answer | {"problem": self._port_problem or answer.get("problem"), "running": True}

    async def run(self) -> None:
        folder = self._state_dir
        while True:
            with ExitStack() as held:
                while not lock(folder, held):  # a `get` that began before this agent did
                    await asyncio.sleep(_RETRY_S / 4)
                async with open_session(
                    folder, self._settings, self._model, self._ledger, self._group
                ) as session:
                    await self._serve(session)
            log.warning("the cache in %s could not be used: opening it again", folder)

    async def _serve(self, session: Session) -> None:
        """Until the store breaks."""
        async with get_door(session, self._state_dir), asyncio.TaskGroup() as tasks:
            work = [session.keeper.run(), self._keep_local_port(session)]
            if self._group:
                work.append(Sharing(self._group, session.replies.fetcher, self._ledger).run())
            running = [tasks.create_task(job) for job in work]
            self._session = session
            try:
                await session.keeper.store.broken.wait()
                # Downloads still pass through, and reopening would cut them.
                while self._ledger.deliveries or time.monotonic() - self._ledger.delivered_s < _RETRY_S:
                    await asyncio.sleep(_RETRY_S / 4)
            finally:
                self._ready.clear()
                self._session = None
                for task in running:
                    task.cancel()

    async def _keep_local_port(self, session: Session) -> None:
        """A port that is taken does not stop the agent from keeping the device online."""
        port = LocalPort(session.replies, lambda: session.upstreams.all)
        server = web.Server(port.answer, access_log=None, handler_cancellation=True, auto_decompress=False)
        try:
            while True:
                try:
                    listener = await asyncio.get_running_loop().create_server(
                        server, *self._settings.local_address
                    )
                    break
                except OSError as error:
                    cause = os.strerror(error.errno or 0)
                    problem = (
                        f"cannot listen on {self._settings.listen}: {cause}; change listen under [cache]"
                    )
                    if problem != self._port_problem:
                        log.warning("%s", problem)
                    self._port_problem = problem
                    self._ready.set()
                await asyncio.sleep(5 * _RETRY_S)
            self._port_problem = None
            self._ready.set()
            with closing(listener):
                await asyncio.Future()
        finally:
            for connection in server.connections:
                if connection.transport:
                    connection.transport.abort()


@asynccontextmanager
async def get_door(session: Session, folder: Path) -> AsyncIterator[None]:
    """The socket for `rat-agent get`, open to the same users as the control socket beside it."""

    def converse(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        session.background.start(serve_get(session.replies, reader, writer))

    with private_socket(folder, GET_SOCKET_NAME) as listener:
        with suppress(FileNotFoundError):
            control = (folder / SOCKET_NAME).stat()
            os.chown(folder / GET_SOCKET_NAME, -1, control.st_gid)
            (folder / GET_SOCKET_NAME).chmod(stat.S_IMODE(control.st_mode))
        with closing(await asyncio.start_unix_server(converse, sock=listener)):
            yield
