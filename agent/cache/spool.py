"""The bytes of an item as they arrive: on disk if it is to be kept, and the newest in memory."""

import asyncio
import hashlib
import os
import struct
from collections.abc import AsyncIterator
from contextlib import suppress
from pathlib import Path

from agent.cache.blocks import BLOCK_BYTES, CHECKSUM_BYTES, BlockFile, checksum
from agent.cache.resource import Lost

# The start of a `.sums` file: a format mark, and the item's size or -1. Checksums follow.
_HEAD = struct.Struct("<4sq")
_FORMAT = b"RAT1"
_BLOCKS_AHEAD = 4
_BLOCKS_IN_MEMORY = 2
_BLOCKS_IN_MEMORY_WITHOUT_DISK = 8


class Spool:
    def __init__(self) -> None:
        self.length = 0
        self.checksums = bytearray()
        self.disk_error: OSError | None = None
        self._sha256 = hashlib.sha256()
        self._blocks: dict[int, bytes] = {}
        self._tail = bytearray()
        self._paths: tuple[Path, Path] | None = None
        self._size_bytes: int | None = None
        self._file: BlockFile | None = None
        self._sums: BlockFile | None = None
        self._disk_bytes = 0
        self._unsettled: list[bytes] = []
        self._settling: asyncio.Future[None] | None = None

    @property
    def is_on_disk(self) -> bool:
        return self._paths is not None

    @property
    def is_full(self) -> bool:
        """Nothing more fits until a reader moves on."""
        return not self.is_on_disk and len(self._blocks) > _BLOCKS_IN_MEMORY_WITHOUT_DISK

    def use_disk(self, paths: tuple[Path, Path], size_bytes: int | None) -> None:
        if self._disk_bytes == self.length:
            self._paths, self._size_bytes = paths, size_bytes

    async def leave_disk(self) -> None:
        self._paths = None
        await self.settled()

    async def restore(self, paths: tuple[Path, Path]) -> AsyncIterator[int | None]:
        """Take up the sound blocks of an interrupted download. Yields the item's size as they come in."""
        with suppress(OSError, Lost, struct.error):
            sums = await asyncio.to_thread(paths[1].read_bytes)
            mark, size_bytes = _HEAD.unpack_from(sums)
            sums = sums[_HEAD.size :]
            end = len(sums) // CHECKSUM_BYTES * BLOCK_BYTES
            if mark != _FORMAT or 0 <= size_bytes < end:
                return
            self._file = file = BlockFile(paths[0], writable=True)
            while self.length < end:
                data = await file.read(self.length, end, sums)
                self._sha256.update(data)
                self.length = self._disk_bytes = self.length + len(data)
                self.checksums += sums[len(self.checksums) : self.length // BLOCK_BYTES * CHECKSUM_BYTES]
                yield size_bytes if size_bytes >= 0 else None

    def append(self, data: bytes | memoryview) -> list[bytes]:
        """Makes the bytes readable. Returns the blocks that they completed, which `settle` must be given."""
        completed, rest = [], memoryview(data)
        while len(rest) >= (missing := BLOCK_BYTES - len(self._tail)):
            completed.append(b"".join((self._tail, rest[:missing])))
            self._blocks[self.length // BLOCK_BYTES] = completed[-1]
            self._tail, rest = bytearray(), rest[missing:]
            self.length += missing
        self._tail += rest
        self.length += len(rest)
        return completed

    async def settle(self, blocks: list[bytes]) -> None:
        """Hashes and writes on a thread, while the next blocks arrive."""
        self._unsettled += blocks
        if not self._settling or self._settling.done() or len(self._unsettled) >= _BLOCKS_AHEAD:
            await self.settled()
            batch, self._unsettled = self._unsettled, []
            self._settling = asyncio.get_running_loop().run_in_executor(None, self._absorb, batch)

    async def settled(self) -> None:
        if self._settling:
            await asyncio.shield(self._settling)

    async def finish(self) -> str:
        """The SHA-256 of all the bytes."""
        await self.settled()
        rest = [*self._unsettled, bytes(self._tail)]
        self._settling = asyncio.get_running_loop().run_in_executor(None, self._absorb, rest, True)
        await self.settled()
        return self._sha256.hexdigest()

    def _absorb(self, blocks: list[bytes], last: bool = False) -> None:
        known = len(self.checksums)
        for block in blocks:
            self._sha256.update(block)
            self.checksums += checksum(block)
        if not (paths := self._paths):
            return
        try:
            paths[0].parent.mkdir(parents=True, exist_ok=True)
            self._file = self._file or BlockFile(paths[0], writable=True)
            for block in blocks:
                self._file.write(block, self._disk_bytes)
                self._disk_bytes += len(block)
            if last:
                os.ftruncate(self._file.descriptor, self._disk_bytes)
                return
            if not self._sums:
                self._sums, known = BlockFile(paths[1], writable=True), 0
                os.ftruncate(self._sums.descriptor, _HEAD.size + len(self.checksums))
                self._sums.write(_HEAD.pack(_FORMAT, self._size_bytes or -1), 0)
            self._sums.write(bytes(self.checksums[known:]), _HEAD.size + known)
        except OSError as error:
            self._paths, self.disk_error = None, error

    def trim(self, slowest_offset: int) -> bool:
        """Free memory that no reader needs. False while the slowest keeps too much of it in use."""
        limit = _BLOCKS_IN_MEMORY if self.is_on_disk else _BLOCKS_IN_MEMORY_WITHOUT_DISK
        while len(self._blocks) > limit:
            oldest = next(iter(self._blocks))
            if (oldest + 1) * BLOCK_BYTES > max(0 if self.is_on_disk else slowest_offset, self._disk_bytes):
                return self.is_on_disk
            del self._blocks[oldest]
        return True

    def reaches_back_to(self, offset: int) -> bool:
        """Whether all bytes from `offset` on can still be read."""
        in_memory = next(iter(self._blocks), self.length // BLOCK_BYTES) * BLOCK_BYTES
        return max(offset, self._disk_bytes) >= in_memory

    async def read(self, offset: int) -> memoryview:
        """Some bytes from `offset`, which is below `length`."""
        number, within = divmod(offset, BLOCK_BYTES)
        if number == self.length // BLOCK_BYTES:
            return memoryview(self._tail[within:])
        if block := self._blocks.get(number):
            return memoryview(block)[within:]
        end = self._disk_bytes // BLOCK_BYTES * BLOCK_BYTES
        if not self._file or offset >= end:
            raise Lost("the download has moved on")
        return await self._file.read(offset, end, self.checksums)
