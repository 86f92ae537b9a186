"""What a device's programs do in the lab: short requests, and long downloads."""

import asyncio
import socket
import threading
import time
from collections import deque
from contextlib import suppress
from dataclasses import dataclass
from typing import Self

from controller.lab.hosts import Host
from controller.lab.uplinks import SITE

REQUEST = b"GET /address HTTP/1.0\r\n\r\n"


def seen_as(device: Host, site: str = SITE, timeout_s: float = 1) -> str | None:
    """The address from which the site sees a new connection, or None if it cannot be reached."""
    return device.call(lambda: asyncio.run(_ask(site, timeout_s)))


async def _ask(site: str, timeout_s: float) -> str | None:
    with suppress(OSError):
        async with asyncio.timeout(timeout_s):
            reader, writer = await asyncio.open_connection(site, 80)
            try:
                writer.write(REQUEST)
                return (await reader.read()).partition(b"\r\n\r\n")[2].decode().strip() or None
            finally:
                writer.close()
    return None


class Program:
    """Runs in a thread on a host's network, for the length of a `with` block."""

    def __init__(self, device: Host, site: str = SITE) -> None:
        self._device, self._site = device, site
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)

    def __enter__(self) -> Self:
        self._device.call(self._thread.start)
        return self

    def __exit__(self, *_: object) -> None:
        self._stop.set()
        self._thread.join()

    def _run(self) -> None:
        raise NotImplementedError


@dataclass(frozen=True, slots=True)
class Answer:
    at_s: float  # time.monotonic()
    address: str  # as the site saw it
    asked_s: float


class Client(Program):
    """Opens a new connection every 25 ms, whatever became of the earlier ones."""

    PERIOD_S = 0.025

    def __init__(self, device: Host, site: str = SITE) -> None:
        super().__init__(device, site)
        self.answers: deque[Answer] = deque(maxlen=100_000)

    def since(self, start_s: float) -> list[Answer]:
        return [answer for answer in self.answers.copy() if answer.at_s >= start_s]

    def _run(self) -> None:
        asyncio.run(self._keep_asking())

    async def _keep_asking(self) -> None:
        waiting: set[asyncio.Task[None]] = set()
        while not self._stop.is_set():
            waiting.add(task := asyncio.create_task(self._ask_once()))
            task.add_done_callback(waiting.discard)
            await asyncio.sleep(self.PERIOD_S - time.monotonic() % self.PERIOD_S + 0.001)

    async def _ask_once(self) -> None:
        asked_s = time.monotonic()
        if address := await _ask(self._site, timeout_s=2):
            self.answers.append(Answer(time.monotonic(), address, asked_s))


class Download(Program):
    """Takes all that the link gives. It reconnects when its connection fails or is `renew_s` old."""

    def __init__(self, device: Host, site: str = SITE, renew_s: float = float("inf")) -> None:
        super().__init__(device, site)
        self._renew_s = renew_s
        self.received_bytes = 0
        self.address: str | None = None  # the local end of the present connection

    def _run(self) -> None:
        while not self._stop.is_set():
            try:
                with socket.create_connection((self._site, 80), timeout=1) as connection:
                    self._read(connection)
            except OSError:
                self._stop.wait(0.05)

    def _read(self, connection: socket.socket) -> None:
        self.address = connection.getsockname()[0]
        connection.sendall(b"GET /endless HTTP/1.0\r\n\r\n")
        end_s = time.monotonic() + self._renew_s
        while not self._stop.is_set() and time.monotonic() < end_s:
            with suppress(TimeoutError):
                if not (data := connection.recv(1 << 18)):
                    return
                self.received_bytes += len(data)
