"""Hands an item to a program on this device, riding out what goes wrong on the way."""

import time
from collections import Counter, deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from agent.cache.content import Content
from agent.cache.fetcher import Fetcher
from agent.cache.messages import Head
from agent.cache.resource import FetchError, Lost, Resource, Source, Superseded

_ATTEMPTS = 6


class Ledger:
    """What was delivered since the start, and what could not be shared."""

    def __init__(self) -> None:
        self.bytes: Counter[Source] = Counter()
        self.served_bytes = self.unshared_bytes = 0
        self.deliveries = 0  # under way
        self.delivered_s = 0.0
        self.unshared: deque[tuple[str, str]] = deque(maxlen=20)

    def note_unshared(self, label: str, reason: str) -> None:
        if (label, reason) not in self.unshared:
            self.unshared.append((label, reason))


class Delivery:
    def __init__(self, fetcher: Fetcher, ledger: Ledger, resource: Resource, *, withhold: bool) -> None:
        self._fetcher, self._ledger, self._resource, self._withhold = fetcher, ledger, resource, withhold
        self._content: Content | None = None
        self._attempts = 0
        self._again = self._is_doubted = False
        self.source: Source = "local"

    @asynccontextmanager
    async def opened(self) -> AsyncIterator["Delivery"]:
        self._ledger.deliveries += 1
        try:
            yield self
        finally:
            self._ledger.deliveries -= 1
            self._ledger.delivered_s = time.monotonic()
            self._close()

    def _close(self) -> None:
        if self._content:
            self._content.close()
            if self._content.leaves_doubt and self._withhold and self._resource.digest:
                self._is_doubted = True
                self._fetcher.doubt(self._resource.digest)
            self._content = None

    def _forgive(self, error: FetchError) -> None:
        self._close()
        self._attempts += 1
        self._again |= isinstance(error, Superseded)
        if self._attempts >= _ATTEMPTS:
            raise FetchError(str(error)) from None

    async def _seek(self, offset: int) -> Content:
        self._close()
        self._content = await self._fetcher.open(
            self._resource, offset, withhold=self._withhold, again=self._again
        )
        return self._content

    async def start(self, offset: int, key: str | None = None) -> tuple[Head, memoryview]:
        """The head, and the first bytes from `head.offset`.

        That is 0 instead of `offset` when the bytes that the program already has may be of another version
        than `key`, or wrong.
        """
        while True:
            if self._resource.digest in self._fetcher.distrusted:
                offset = 0
            try:
                head = await (content := await self._seek(offset)).head()
                if offset and (key not in (None, head.key) or head.size_bytes is None):
                    offset = 0
                    continue
                self._key, self._offset, self._unshared = head.key, offset, bool(head.unshared)
                beyond = head.size_bytes is not None and offset > head.size_bytes
                first = memoryview(b"") if beyond else await self._read(content)
            except (Lost, Superseded) as error:
                self._forgive(error)
                continue
            if head.unshared:
                self._ledger.note_unshared(head.label, head.unshared)
            return head.model_copy(update={"offset": offset}), first

    async def more(self) -> memoryview:
        """The next bytes, or none at the end. Raises Superseded if those so far must be thrown away."""
        while True:
            try:
                content = self._content
                if not content:
                    content = await self._seek(self._offset)
                    if (await content.head()).key != self._key:
                        raise Superseded("it changed at the origin during the download")
                return await self._read(content)
            except Lost as error:
                self._forgive(error)
                if self._is_doubted:
                    raise Superseded("the download ended before its bytes could be checked") from None

    async def vouch(self) -> None:
        """Call before handing over the last bytes of a part, which no check of the whole would follow."""
        if self._content:
            await self._content.vouch()

    async def _read(self, content: Content) -> memoryview:
        data = await content.read(self._offset)
        self.source = content.source(self._offset)
        self._offset += len(data)
        return data

    def count(self, delivered_bytes: int) -> None:
        """Credit bytes of the last read that reached the program."""
        self._ledger.bytes[self.source] += delivered_bytes
        self._ledger.unshared_bytes += delivered_bytes * self._unshared
