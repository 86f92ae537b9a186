"""Settings of the interpreter and its libraries for a process that runs for months on a small machine."""

import asyncio
import ctypes
import gc
import os
import sys
from contextlib import suppress
from typing import NoReturn

_LIBC = ctypes.CDLL(None)
_M_ARENA_MAX = -8
_TRIM_EVERY_S = 2
# While a thread computes, the event loop waits this long after each of its system calls.
_SWITCH_INTERVAL_S = 0.0005


def before_imports() -> None:
    # Our matrices are tiny, and each thread of numpy's BLAS would spin and take a buffer.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    sys.setswitchinterval(_SWITCH_INTERVAL_S)
    # Or each thread gets a heap of its own, which keeps the most that the thread ever used.
    _glibc("mallopt", _M_ARENA_MAX, 1)
    gc.disable()


def once_started() -> None:
    """A collection would stall the event loop while it walked through all that has been imported."""
    if not gc.isenabled():
        gc.freeze()
        gc.enable()


async def keep_returning_memory() -> NoReturn:
    """By itself, the C library gives back only what is free at the end of its heap."""
    while True:
        await asyncio.sleep(_TRIM_EVERY_S)
        _glibc("malloc_trim", 0)


def _glibc(function: str, *arguments: int) -> None:
    with suppress(AttributeError):  # another C library
        getattr(_LIBC, function)(*arguments)
