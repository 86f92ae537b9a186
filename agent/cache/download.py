"""One item on its way in: its bytes so far, and everyone who reads them as they arrive."""

import asyncio
import time
from collections.abc import Callable

from agent.cache.blocks import BLOCK_BYTES
from agent.cache.content import Content
from agent.cache.index import Item
from agent.cache.keeper import Keeper
from agent.cache.messages import Head, Stage
from agent.cache.resource import FetchError, Lost, Resource, Source, Spoilt, Superseded
from agent.cache.spool import Spool
from radio_backends.waiting import at_most

# Bytes from a neighbour are kept from a program this long, within its time-out, in the hope of checking
# them whole. If they are wrong, it then never knows.
WITHHOLD_S = 4.0
_WAIT_FOR_SLOWEST_S = 5.0


class Download:
    def __init__(self, resource: Resource, head: Head, keeper: Keeper) -> None:
        self.resource, self.head = resource, head
        self.stage: Stage = "busy"
        #: The member that it follows, the one that that member follows, and so on.
        self.leaders: list[str] = []
        #: Members that are choosing a source for the same item, and the bytes that each has.
        self.rivals: dict[str, int] = {}
        self.readers: set[ArrivingContent] = set()
        self.spool = Spool()
        self.begun = self.done = False
        self.error: FetchError | None = None
        self.on_deserted: Callable[[], None] = lambda: None
        self._keeper = keeper
        self._reserved_bytes = 0
        self._spans: list[tuple[int, Source]] = []
        self._waiters: list[asyncio.Future[None]] = []

    @property
    def end(self) -> int:
        """The offset of the next byte to arrive."""
        return self.head.offset + self.spool.length

    @property
    def is_shared(self) -> bool:
        return not self.head.unshared and not self.head.offset

    @property
    def is_wanted_here(self) -> bool:
        return not all(reader.is_for_member for reader in self.readers)

    @property
    def is_doubtful(self) -> bool:
        """Some of its bytes did not come straight from the origin."""
        return any(source != "origin" for _, source in self._spans)

    @property
    def is_worth_awaiting(self) -> bool:
        """Better checked whole before a program sees any of it."""
        is_small = self.head.size_bytes is not None and self.head.size_bytes < BLOCK_BYTES
        return is_small or (self.is_doubtful and not self.spool.is_full)

    def source(self, offset: int) -> Source:
        return next((source for start, source in reversed(self._spans) if start <= offset), "origin")

    def wake(self) -> None:
        waiters, self._waiters = self._waiters, []
        for waiter in waiters:
            if not waiter.done():
                waiter.set_result(None)

    async def change(self, patience_s: float | None = None) -> None:
        self._waiters.append(waiter := asyncio.get_running_loop().create_future())
        await at_most(patience_s, waiter)

    async def restore(self) -> None:
        """Take up what an interrupted download of the same item left."""
        if not self.is_shared or not self._keeper.placement.holds(self.head.key):
            return
        async for size_bytes in self.spool.restore(self._keeper.store.partial_paths(self.head.key)):
            self._spans = [(0, "local")]
            self.head.size_bytes = self.head.size_bytes or size_bytes
            await self.begin()
            self.wake()

    async def begin(self) -> None:
        """The head is known, so readers may start and placement can decide."""
        if self.begun:
            return
        self.begun = True
        self.wake()
        if self.is_shared:
            if self.resource.url and self.head.size_bytes is not None:
                self._keeper.note_request(self.head.key, self.head.size_bytes)
            if await self._reserve(self.head.size_bytes or self.end):
                self.spool.use_disk(self._keeper.store.partial_paths(self.head.key), self.head.size_bytes)

    async def _reserve(self, size_bytes: int) -> bool:
        self._reserved_bytes = size_bytes
        if await self._keeper.admit(self.head.key, size_bytes):
            return True
        await self.drop_from_disk()
        return False

    async def drop_from_disk(self) -> None:
        await self.spool.leave_disk()
        await self._keeper.discard([self.head.key])

    async def append(self, data: bytes | memoryview, source: Source) -> None:
        if not self._spans or self._spans[-1][1] != source:
            self._spans.append((self.end, source))
        blocks = self.spool.append(data)
        self.wake()
        if blocks:
            await self._stay_on_disk(max(self._reserved_bytes, self.end + self.end // 4))
            await self.spool.settle(blocks)
            await self._notice_disk_error()
            await self._let_readers_catch_up()

    async def _stay_on_disk(self, size_bytes: int) -> None:
        if not self.spool.is_on_disk:
            return
        if not self._keeper.placement.holds(self.head.key) or not self.is_shared:
            await self.drop_from_disk()
        elif self.end > self._reserved_bytes:
            await self._reserve(size_bytes)

    async def _notice_disk_error(self) -> None:
        if error := self.spool.disk_error:
            self.spool.disk_error = None
            self._keeper.store.note_problem(error.strerror or str(error))
            await self.drop_from_disk()

    async def _let_readers_catch_up(self) -> None:
        waiting_since_s = time.monotonic()
        while True:
            offsets = [reader.offset - self.head.offset for reader in self.readers] or [self.spool.length]
            # One reader that has stopped must not hold up the others for ever.
            impatient = time.monotonic() - waiting_since_s > _WAIT_FOR_SLOWEST_S
            if self.spool.trim(max(offsets) if impatient else min(offsets)):
                return
            await self.change(_WAIT_FOR_SLOWEST_S)

    async def verify(self) -> str:
        """All bytes are in. Returns their SHA-256."""
        await self._stay_on_disk(self.end)
        digest = await self.spool.finish()
        await self._notice_disk_error()
        return digest

    async def complete(self, digest: str) -> None:
        head = self.head
        if head.size_bytes is None and self.is_shared and self.resource.url:
            self._keeper.note_request(head.key, self.end)
        if self.spool.is_on_disk and (self._reserved_bytes == self.end or await self._reserve(self.end)):
            item = Item(digest, head.key, self.end, time.time(), head.label, bytes(self.spool.checksums))
            await self._keeper.commit(item, head.alias)
        self.done = True
        self.wake()

    def fail(self, error: FetchError) -> None:
        self.error = self.error or error
        self.wake()


class ArrivingContent(Content):
    def __init__(
        self, download: Download, offset: int, asked: Resource | None = None, *, withhold: bool = False
    ) -> None:
        self.offset, self._has_given = offset, False
        self._download, self._asked = download, asked
        if asked and not download.resource.url:  # a hand-off, which has an origin to fall back on now
            download.resource = asked
        self._is_first = not download.readers
        self._withhold_until_s = time.monotonic() + WITHHOLD_S if withhold else 0.0
        download.readers.add(self)

    async def head(self) -> Head:
        download = self._download
        while not download.begun:
            self._raise_failure()
            await download.change()
        return download.head

    async def read(self, offset: int) -> memoryview:
        download = self._download
        self.offset = offset
        if not download.spool.is_on_disk:
            download.wake()
        while not download.done:
            self._raise_failure()
            withhold_s = self._withhold_until_s - time.monotonic()
            if withhold_s > 0 and download.is_worth_awaiting:
                await download.change(withhold_s)
            elif offset < download.end - 1:
                break
            else:
                await download.change()
        end = download.end - (not download.done)
        if offset >= end:
            return memoryview(b"")
        try:
            data = (await download.spool.read(offset - download.head.offset))[: end - offset]
        except Lost:
            if download.spool.is_on_disk and not download.done:
                download.on_deserted()
                await download.drop_from_disk()
            raise
        self._has_given = True
        return data

    async def vouch(self) -> None:
        download = self._download
        while download.is_doubtful and not download.done:
            self._raise_failure()
            if self.offset < download.end:
                self.offset = download.end
                download.wake()
            await download.change()

    def _raise_failure(self) -> None:
        if not (error := self._download.error):
            return
        if self._asked and self._asked.url != self._download.resource.url:  # its own address may yet work
            raise (Superseded if isinstance(error, Spoilt) else Lost)(str(error))
        raise error

    def source(self, offset: int) -> Source:
        # Bytes cross the network once, however many programs here read them.
        return self._download.source(offset) if self._is_first else "local"

    def close(self) -> None:
        download = self._download
        self.leaves_doubt = self._has_given and download.is_doubtful and not download.done
        download.readers.discard(self)
        download.wake()
        if not download.readers and not download.done and download.resource.url:
            download.on_deserted()
