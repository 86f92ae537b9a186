"""Runs the user's program after each switch, and with back-off while a link stays down."""

import asyncio
import logging
import os
import shutil
import signal
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any

from agent.errors import UserError
from agent.service import Service
from radio_backends.contract import Health, Link, Rat, Sample

log = logging.getLogger(__name__)

FIRST_REMINDER_S, LAST_REMINDER_S = 30.0, 3600.0
TIME_LIMIT_S = 60
MAX_WAITING = 16


class Hook(Service):
    name = "hook"

    def __init__(self, command: Sequence[str], status: Callable[[], Mapping[str, Any]]) -> None:
        if not shutil.which(command[0]):
            raise UserError(f"hook: {command[0]} is not an executable program; give its full path")
        self._command, self._status = command, status
        self._events: asyncio.Queue[dict[str, str]] = asyncio.Queue(MAX_WAITING)
        self._active: str | None = None
        self._reminders: dict[str, tuple[float, float]] = {}  # link: when next, and the wait before that

    def observe(self, sample: Sample, now_s: float) -> None:
        if (active := sample.link(sample.active)) and active.name != self._active:
            if self._active:
                switches = self._status()["switches"]
                ours = switches and switches[-1]["made"] and switches[-1]["to"] == active.name
                self._announce("switch", active, switches[-1]["reason"] if ours else "moved by the system")
            self._active = active.name
        # An access point that is merely out of reach is nothing to repair.
        down = [
            link
            for link in sample.links
            if link.health == Health.DOWN and (link.rat != Rat.WIFI or link.name == self._active)
        ]
        self._reminders = {link.name: self._remind(link, now_s) for link in down}

    def _remind(self, link: Link, now_s: float) -> tuple[float, float]:
        due_s, wait_s = self._reminders.get(link.name, (now_s + FIRST_REMINDER_S, FIRST_REMINDER_S))
        if now_s < due_s:
            return due_s, wait_s
        self._announce("down", link, link.problem or "down")
        wait_s = min(2 * wait_s, LAST_REMINDER_S)
        return now_s + wait_s, wait_s

    def _announce(self, event: str, link: Link, reason: str) -> None:
        if self._events.full():
            self._events.get_nowait()
        facts = {
            "RAT_EVENT": event,
            "RAT_LINK": link.name,
            "RAT_INTERFACE": link.interface or "",
            "RAT_PREVIOUS": (self._active or "") if event == "switch" else "",
            "RAT_REASON": reason,
        }
        self._events.put_nowait({name: text.replace("\0", "") for name, text in facts.items()})

    async def run(self) -> None:
        while True:
            await self._call(await self._events.get())

    async def _call(self, facts: dict[str, str]) -> None:
        process = await asyncio.create_subprocess_exec(
            *self._command, env=os.environ | facts, stdin=asyncio.subprocess.DEVNULL, start_new_session=True
        )
        try:
            async with asyncio.timeout(TIME_LIMIT_S):
                if exit_code := await process.wait():
                    log.warning("the hook ended with status %d", exit_code)
        except TimeoutError:
            log.warning("the hook was stopped after %d s", TIME_LIMIT_S)
        finally:
            if process.returncode is None:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
                await process.wait()
