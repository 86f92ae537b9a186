"""The daemon's side of the control socket, and the lock that keeps a second daemon out."""

import asyncio
import fcntl
import json
import os
import shutil
import socket
import stat
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Mapping
from contextlib import ExitStack, asynccontextmanager, closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from agent.control import SOCKET_NAME, socket_address
from agent.errors import UserError

MAX_REQUEST_BYTES = 65_536
_PATIENCE_S = 30

Answer = Callable[[Mapping[str, Any]], Awaitable[Mapping[str, Any]]]


@contextmanager
def sole_daemon(state_dir: Path) -> Iterator[None]:
    """The kernel holds the lock, so it ends with the process however that ends."""
    state_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
    folder = os.open(state_dir, os.O_RDONLY)
    try:
        try:
            fcntl.flock(folder, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise UserError(
                f"an agent is already running in {state_dir}; stop it, or use another state_dir"
            ) from None
        try:
            yield
        finally:
            _hand_back(folder)
    finally:
        os.close(folder)


def _hand_back(folder: int) -> None:
    """What root wrote in another user's folder, as under sudo, would be closed to that user's own agent."""
    if os.geteuid() or not (owner := os.fstat(folder).st_uid):
        return
    for _, folders, files, parent in os.fwalk(dir_fd=folder):
        for name in (*folders, *files):
            # By descriptor, and never through a link, as the owner could aim one at a file of the system's.
            with suppress(OSError), ExitStack() as stack:
                entry = os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=parent)
                stack.callback(os.close, entry)
                found = os.fstat(entry)
                if found.st_uid == 0 and (found.st_nlink == 1 or stat.S_ISDIR(found.st_mode)):
                    os.fchown(entry, owner, -1)


@asynccontextmanager
async def control_socket(state_dir: Path, group: str | None, answer: Answer) -> AsyncIterator[None]:
    async def converse(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with closing(writer), suppress(OSError):
            async with asyncio.timeout(_PATIENCE_S):
                writer.write(json.dumps(await _reply(reader, answer)).encode() + b"\n")
                await writer.drain()

    with private_socket(state_dir, SOCKET_NAME) as listener:
        if group:
            _open_to(group, state_dir / SOCKET_NAME)
        with closing(await asyncio.start_unix_server(converse, sock=listener, limit=MAX_REQUEST_BYTES)):
            yield


@contextmanager
def private_socket(state_dir: Path, name: str) -> Iterator[socket.socket]:
    """Bound, and closed to other users. Nobody can connect before it listens, so it is never open to all."""
    path = state_dir / name
    path.unlink(missing_ok=True)
    with socket.socket(socket.AF_UNIX) as listener:
        with socket_address(state_dir, name) as address:
            listener.bind(address)
        try:
            path.chmod(0o600)
            yield listener
        finally:
            with suppress(OSError):
                path.unlink()


def _open_to(group: str, path: Path) -> None:
    try:
        shutil.chown(path, group=group)
        shutil.chown(path.parent, group=group)
    except (LookupError, PermissionError):
        raise UserError(
            f"control_group: {group!r} is not a group of this user; create it and join it"
        ) from None
    path.chmod(0o660)
    path.parent.chmod(stat.S_IMODE(path.parent.stat().st_mode) | stat.S_IXGRP)


async def _reply(reader: asyncio.StreamReader, answer: Answer) -> Mapping[str, Any]:
    try:
        request = json.loads(await reader.readline())
    except (ValueError, RecursionError):
        request = None
    if not isinstance(request, dict):
        return {"error": f"a request is one line with a JSON object, of {MAX_REQUEST_BYTES} bytes at most"}
    try:
        return {"result": await answer(request)}
    except UserError as error:
        return {"error": str(error)}
