"""Waits with a limit, after which the caller simply goes on."""

import asyncio
from collections.abc import Awaitable
from contextlib import suppress


async def at_most(patience_s: float | None, awaited: Awaitable[object]) -> None:
    """Before Python 3.12, `wait_for` can swallow a cancellation."""
    with suppress(TimeoutError):
        async with asyncio.timeout(patience_s):
            await awaited


async def pause(until: asyncio.Event, at_most_s: float | None) -> bool:
    """Whether the event came. It is cleared for the next time."""
    await at_most(at_most_s, until.wait())
    has_come = until.is_set()
    until.clear()
    return has_come
