"""A backend that adds to what another one knows."""

import asyncio
import logging
from collections.abc import Mapping
from contextlib import AsyncExitStack
from typing import Self

from radio_backends.contract import Backend, Sample
from radio_backends.errors import BackendError

log = logging.getLogger(__name__)

RETRY_S = 5.0


class Wrapper(Backend):
    """Passes everything through. A fault in its own `work` costs the additions, never the inner links."""

    def __init__(self, inner: Backend) -> None:
        self.inner = inner
        self.changed, self.steers = inner.changed, inner.steers
        self._stack = AsyncExitStack()

    async def __aenter__(self) -> Self:
        await self._stack.enter_async_context(self.inner)
        self.steers = self.inner.steers
        self._stack.push_async_callback(stop, asyncio.create_task(self._keep_working()))
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._stack.aclose()

    async def sample(self) -> Sample:
        return await self.inner.sample()

    async def select(self, link: str) -> None:
        await self.inner.select(link)

    def takes_time(self, link: str) -> bool:
        return self.inner.takes_time(link)

    def status(self) -> Mapping[str, object]:
        return self.inner.status()

    async def work(self) -> None:
        """Runs while the backend does, and again if it raises."""

    async def _keep_working(self) -> None:
        told = None
        while True:
            try:
                return await self.work()
            except Exception as error:
                if repr(error) != told:
                    expected = isinstance(error, BackendError | OSError)
                    log.warning("%s: %s; trying again", type(self).__name__, error, exc_info=not expected)
                told = repr(error)
            await asyncio.sleep(RETRY_S)


async def stop(task: asyncio.Task[None]) -> None:
    """Cancels `task`, and waits until it has tidied up."""
    task.cancel()
    await asyncio.wait([task])
