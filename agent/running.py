"""Starting long-lived work on uvloop, and ending it cleanly."""

import asyncio
import signal
from collections.abc import Coroutine
from typing import Any, TypeVar

import uvloop

Result = TypeVar("Result")


def run_until_stopped(work: Coroutine[Any, Any, Result]) -> Result | None:
    """The work's result, or None if Ctrl-C or SIGTERM cancelled it."""

    async def stoppable() -> Result | None:
        asyncio.get_running_loop().set_exception_handler(_report_unless_hung_up)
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


def _report_unless_hung_up(loop: asyncio.AbstractEventLoop, context: dict[str, Any]) -> None:
    """uvloop calls it fatal when a TLS peer hangs up before it is answered."""
    if "SSL protocol" not in context["message"] or "handler is closed" not in str(context.get("exception")):
        loop.default_exception_handler(context)


async def first_to_end(*work: Coroutine[Any, Any, Result]) -> Result:
    """Runs all until one returns or raises, and lets the others clean up before passing that on."""
    tasks = [asyncio.create_task(coroutine) for coroutine in work]
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        return done.pop().result()
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)


def honour_cancellation() -> None:
    """Libraries lose a cancellation in Python 3.11's `wait_for`, or turn it into an error of their own."""
    if (task := asyncio.current_task()) and task.cancelling():
        raise asyncio.CancelledError
