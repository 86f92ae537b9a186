"""Files whose every block is checked when read, so that damage on disk never reaches a program."""

import asyncio
import os
import struct
import weakref
import zlib
from contextlib import suppress
from pathlib import Path

from agent.cache.resource import Lost

BLOCK_BYTES = 256 * 1024
CHECKSUM_BYTES = 4
_BLOCKS_PER_READ = 2


def checksum(block: bytes | memoryview) -> bytes:
    return struct.pack("<I", zlib.crc32(block))


class BlockFile:
    """Open until the last reference goes, as a worker thread may outlive the task that it served."""

    def __init__(self, path: Path, *, writable: bool = False) -> None:
        self.descriptor = os.open(path, os.O_RDWR | os.O_CREAT if writable else os.O_RDONLY, 0o600)
        weakref.finalize(self, os.close, self.descriptor)

    def write(self, data: bytes, offset: int) -> None:
        if os.pwrite(self.descriptor, data, offset) != len(data):
            raise OSError("the disk is full")

    async def read(self, offset: int, end: int, checksums: bytes | bytearray) -> memoryview:
        """Some bytes from `offset` on. `end` is the end of the file or of a block."""
        first = offset // BLOCK_BYTES
        start = first * BLOCK_BYTES
        count = min(_BLOCKS_PER_READ * BLOCK_BYTES, end - start)
        if start:
            await asyncio.sleep(0)  # a large file in memory must not keep the loop to itself
        try:
            data = memoryview(
                self._from_memory(count, start) or await asyncio.to_thread(self._from_disk, count, start)
            )
        except OSError as error:
            raise Lost(f"a stored file cannot be read: {error.strerror}") from None
        found = b"".join(checksum(data[at : at + BLOCK_BYTES]) for at in range(0, count, BLOCK_BYTES))
        at = first * CHECKSUM_BYTES
        if len(data) != count or found != checksums[at : at + len(found)]:
            raise Lost("a stored file was damaged")
        return data[offset - start :]

    def _from_memory(self, count: int, start: int) -> bytearray | None:
        """What the kernel has at hand needs no thread, whose turn would cost more than the reading."""
        data = bytearray(count)
        with suppress(OSError):
            if os.preadv(self.descriptor, [data], start, os.RWF_NOWAIT) == count:
                return data
        return None

    def _from_disk(self, count: int, start: int) -> bytes:
        return os.pread(self.descriptor, count, start)
