"""The items on disk, each in a file named by its SHA-256.

A row is written before its file appears and removed after the file goes, so a kill leaves at most a row
without a file. Nothing is synced: block checksums catch what a power cut damages.
"""

import asyncio
import fcntl
import logging
import os
import shutil
import sqlite3
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, asynccontextmanager, closing, suppress
from pathlib import Path
from typing import TypeVar

from agent.cache.index import Index, Item, is_damage, set_index_aside
from agent.cache.resource import Alias
from agent.placement.packed_sizes import PackedSizes

log = logging.getLogger(__name__)
Result = TypeVar("Result")

_LEFT_FREE_BYTES, _LEFT_FREE_SHARE = 250_000_000, 0.05
# A file takes a block of the disk however short it is, which also caps the number of items.
_LEAST_BYTES = 4096


def charged_bytes(size_bytes: int) -> int:
    return max(size_bytes, _LEAST_BYTES)


def store_folder(state_dir: Path) -> Path:
    return state_dir / "cache"


def index_path(folder: Path) -> Path:
    return folder / "index.sqlite"


def lock(state_dir: Path, held: ExitStack) -> bool:
    """Take the store for this process until `held` closes. False while another has it."""
    folder = store_folder(state_dir)
    for private in (state_dir, folder):
        private.mkdir(mode=0o700, parents=True, exist_ok=True)
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        os.close(descriptor)
        return False
    held.callback(os.close, descriptor)
    return True


class Store:
    """Look-ups run on the event loop; all changes run in turn on one thread."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.problem: str | None = None
        #: The index is damaged, gone or could not be written, so the store must be opened again.
        self.broken = asyncio.Event()
        self.usable = True
        self._undeletable: set[str] = set()  # perhaps damaged, so they count as gone
        self._damage: sqlite3.Error | None = None
        self._is_closed = False  # a transfer to a member may outlast the store
        self._thread = ThreadPoolExecutor(1, "store")

    @asynccontextmanager
    async def opened(self) -> AsyncIterator[PackedSizes]:
        """Yields the keys and charges of all that takes up room, oldest first."""
        try:
            yield await asyncio.wrap_future(self._thread.submit(self._open))
        finally:
            self._is_closed = True
            await asyncio.shield(asyncio.wrap_future(self._thread.submit(self._close)))
            self._thread.shutdown(wait=False)

    def _open(self) -> PackedSizes:
        self._connections = ExitStack()
        path = index_path(self.folder)
        try:
            try:
                return self._connect(path)
            except sqlite3.Error as error:
                if not is_damage(error):
                    raise
                self._connections.close()
                set_index_aside(path, error)
                return self._connect(path)
        except (sqlite3.Error, OSError) as error:
            self._complain(error)
            self.usable = False
            self._open_index(f"file:{id(self)}?mode=memory&cache=shared")
            return PackedSizes()

    def _open_index(self, address: str) -> None:
        self._writer = self._connections.enter_context(closing(Index(address)))
        self._reader = self._connections.enter_context(closing(Index(address)))
        self.secret = self._reader.secret

    def _connect(self, path: Path) -> PackedSizes:
        self._open_index(path.absolute().as_uri())
        charges = PackedSizes()
        for file in self.folder.glob("partial/" + "[0-9a-f]" * 64):
            charges[file.name] = charged_bytes(file.stat().st_size)
        is_empty = True
        for key, size_bytes in self._writer.sizes():
            charges[key], is_empty = charged_bytes(size_bytes), False
        if is_empty:
            shutil.rmtree(self.folder / "items", ignore_errors=True)
        return charges

    def _close(self) -> None:
        self._connections.close()
        if self._damage:
            with suppress(OSError):
                set_index_aside(index_path(self.folder), self._damage)

    def _complain(self, error: Exception) -> None:
        if isinstance(error, sqlite3.Error) and is_damage(error):
            self._damage = error
        self.note_problem(getattr(error, "strerror", None) or str(error))

    def note_problem(self, cause: str) -> None:
        problem = f"downloads pass through without being kept: {cause}"
        if problem != self.problem:
            log.warning("%s: %s", self.folder, problem)
        self.problem = problem

    def _failed(self, error: Exception) -> None:
        self._complain(error)
        if self._damage:
            self.broken.set()

    def look(self, query: Callable[[Index], Result]) -> Result | None:
        try:
            return None if self._is_closed else query(self._reader)
        except sqlite3.Error as error:
            self._failed(error)
            return None

    async def work(self, job: Callable[[Index], Result]) -> Result | None:
        """None if the disk would not have it. The job runs even if its caller is cancelled."""
        if self._is_closed:
            return None
        try:
            return await asyncio.shield(asyncio.wrap_future(self._thread.submit(job, self._writer)))
        except (sqlite3.Error, OSError) as error:
            self._failed(error)
            return None

    def path(self, digest: str) -> Path:
        return self.folder / f"items/{digest[:2]}/{digest}"

    def partial_paths(self, key: str) -> tuple[Path, Path]:
        """Of the bytes so far, and of their checksums."""
        return self.folder / f"partial/{key}", self.folder / f"partial/{key}.sums"

    def is_intact(self, item: Item) -> bool:
        try:
            return (
                item.key not in self._undeletable and self.path(item.digest).stat().st_size == item.size_bytes
            )
        except OSError:
            return False

    def has_room(self, size_bytes: int) -> bool:
        if not self.usable or not index_path(self.folder).exists():
            self.broken.set()
            return False
        disk = shutil.disk_usage(self.folder)
        if disk.free - size_bytes < min(_LEFT_FREE_BYTES, _LEFT_FREE_SHARE * disk.total):
            self.note_problem("the disk is nearly full")
            return False
        return True

    async def commit(self, item: Item, alias: Alias | None) -> Item | None:
        """Turn a complete partial file into an item. The same bytes may be there under another key."""

        def job(index: Index) -> Item | None:
            data, checksums = self.partial_paths(item.key)
            index.add(item, alias)
            self.path(item.digest).parent.mkdir(parents=True, exist_ok=True)
            data.replace(self.path(item.digest))
            checksums.unlink(missing_ok=True)
            self.problem = None
            self._undeletable.discard(item.key)
            return index.find(item.digest)

        return await self.work(job)

    async def remove(self, keys: list[str]) -> None:
        def job(index: Index) -> None:
            self._undeletable.update(keys)
            digests = [item.digest for key in keys if (item := index.find(key)) and item.key == key]
            for path in [*map(self.path, digests), *(p for key in keys for p in self.partial_paths(key))]:
                path.unlink(missing_ok=True)
            index.remove(digests)
            self._undeletable.difference_update(keys)

        if keys:
            await self.work(job)

    async def sweep(self, prefix: str, unused_since_s: float) -> list[str]:
        """In one folder of items: delete stray files, and name the items that are missing or too old."""

        def job(index: Index) -> list[str]:
            items = index.starting_with(prefix)
            known = {item.digest for item in items}
            for file in self.folder.glob(f"items/{prefix}/*"):
                if file.name not in known:
                    file.unlink()
            partial = self.folder.glob(f"partial/{prefix}" + "[0-9a-f]" * 62)
            return [
                item.key for item in items if item.used_s < unused_since_s or not self.is_intact(item)
            ] + [file.name for file in partial if file.stat().st_mtime < unused_since_s]

        return await self.work(job) or []
