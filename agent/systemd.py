"""Tells systemd that the daemon is ready, and for as long as the loop keeps deciding, that it is alive."""

import asyncio
import contextlib
import os
import socket
import time

from agent.console import printable
from agent.service import Service
from radio_backends.contract import Sample

PINGS_PER_WATCHDOG = 4
MISSED_TICKS = 3


class Notifier(Service):
    name = "systemd"

    def __init__(self, tick_s: float) -> None:
        self._tick_s = tick_s
        self._decided_s: float | None = None
        self._told = ""

    @staticmethod
    def wanted() -> bool:
        return bool(os.environ.get("NOTIFY_SOCKET"))

    async def run(self) -> None:
        interval_s = int(os.environ.get("WATCHDOG_USEC") or 0) / 1e6 / PINGS_PER_WATCHDOG
        if not interval_s:
            await asyncio.Future()
        while True:
            await asyncio.sleep(interval_s)
            if self._deciding(within_s=interval_s + MISSED_TICKS * self._tick_s):
                _notify("WATCHDOG=1")

    def observe(self, sample: Sample, now_s: float) -> None:
        self._decided_s = time.monotonic()
        state = f"On {printable(sample.active)}" if sample.active else "No link"
        if state != self._told and _notify(f"READY=1\nSTATUS={state}"):
            self._told = state

    def _deciding(self, within_s: float) -> bool:
        return self._decided_s is not None and time.monotonic() - self._decided_s <= within_s


def _notify(message: str) -> bool:
    address = os.environ["NOTIFY_SOCKET"]
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as channel, contextlib.suppress(OSError):
        channel.setblocking(False)
        channel.sendto(message.encode(), "\0" + address[1:] if address.startswith("@") else address)
        return True
    return False
