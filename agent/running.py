"""Runs a long-lived command on uvloop, and ends it cleanly on Ctrl-C or SIGTERM."""

import asyncio
import signal
from collections.abc import Coroutine
from typing import Any, TypeVar

import uvloop

Result = TypeVar("Result")


def run_until_stopped(work: Coroutine[Any, Any, Result]) -> Result | None:
    """The work's result, or None if a signal cancelled it."""

    async def stoppable() -> Result | None:
        task = asyncio.create_task(work)

        def stop() -> None:
            # A second signal must not interrupt the clean-up that the first one started.
            if not task.cancelling():
                task.cancel()

        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, stop)
        try:
            return await task
        except asyncio.CancelledError:
            return None

    return uvloop.run(stoppable())
