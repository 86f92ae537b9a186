"""The parts that a reload leaves running if it changes nothing that they were made from."""

import asyncio
from collections.abc import Callable, Coroutine, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from radio_backends.contract import Backend

Part = TypeVar("Part")
Work = Callable[[], Coroutine[Any, Any, object]]


@dataclass(eq=False)
class _Entry:
    part: Any
    made_from: tuple[object, ...]
    task: asyncio.Task[object] | None = None


class Lasting:
    def __init__(self) -> None:
        self._entries: list[_Entry] = []
        self._entered: Backend | None = None

    def __contains__(self, part: object) -> bool:
        return any(entry.part is part for entry in self._entries)

    def part(self, make: Callable[[], Part], *made_from: object) -> Part:
        """The part that still runs and was made from equal things, or else a new one."""
        for entry in self._entries:
            runs = entry.part is self._entered or (entry.task and not entry.task.done())
            if runs and entry.made_from == made_from:
                running: Part = entry.part
                return running
        self._entries.append(_Entry(part := make(), made_from))
        return part

    async def change_to(self, backend: Backend | None, services: Sequence[object] = ()) -> None:
        """Stops all other parts, and enters the backend if it is new."""
        going = [entry for entry in self._entries if entry.part not in (backend, *services)]
        self._entries = [entry for entry in self._entries if entry not in going]
        tasks = [entry.task for entry in going if entry.task]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        if backend is not self._entered:
            left, self._entered = self._entered, None
            if left:
                await left.__aexit__(None, None, None)
            if backend:
                await backend.__aenter__()
                self._entered = backend

    async def aclose(self) -> None:
        await self.change_to(None)

    async def keep_running(self, part: object, work: Work) -> None:
        """Starts the work unless it is under way, and passes on its failure. Cancelling leaves it running."""
        entry = next(entry for entry in self._entries if entry.part is part)
        entry.task = entry.task or asyncio.create_task(work())
        await asyncio.shield(entry.task)


def file_stamp(path: Path | None) -> tuple[int, int, int] | None:
    """Changes when the file does."""
    if not path or not path.exists():
        return None
    facts = path.stat()
    return facts.st_ino, facts.st_size, facts.st_ctime_ns
