"""One reader's view of an item, whether it is held or still arriving."""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable

from agent.cache.blocks import BlockFile
from agent.cache.index import Item
from agent.cache.messages import Head
from agent.cache.resource import Lost, Source
from agent.cache.store import Store


class Content(ABC):
    is_for_member = False
    #: Once closed: it gave out bytes that were neither the origin's nor checked against their digest.
    leaves_doubt = False

    @abstractmethod
    async def head(self) -> Head: ...

    @abstractmethod
    async def read(self, offset: int) -> memoryview:
        """Some bytes, or none at the end. The last byte comes only once the whole is known to be right."""

    async def vouch(self) -> None:  # noqa: B027
        """For a reader that wants no more: returns once what it was given is known to be right."""

    def source(self, offset: int) -> Source:
        return "local"

    def close(self) -> None:  # noqa: B027
        pass


class HeldContent(Content):
    def __init__(
        self, key: str, item: Item, store: Store, discard: Callable[[list[str]], Awaitable[None]]
    ) -> None:
        self._key, self.item, self._store, self._discard = key, item, store, discard
        # Opened at once, so that an eviction cannot pull the file away.
        self._file = BlockFile(store.path(item.digest))

    async def head(self) -> Head:
        item = self.item
        alias = self._store.look(lambda index: index.alias_of(item.digest))
        return Head(
            key=self._key, size_bytes=item.size_bytes, digest=item.digest, alias=alias, label=item.label
        )

    async def read(self, offset: int) -> memoryview:
        item = self.item
        if offset >= item.size_bytes:
            return memoryview(b"")
        try:
            return await self._file.read(offset, item.size_bytes, item.checksums)
        except Lost:
            await self._discard([item.key])
            raise
