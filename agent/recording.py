"""Writing down this device's links, a row for each every second."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import asdict
from itertools import count
from pathlib import Path
from typing import Any

from agent.config import Config
from agent.control import NotRunning, ask
from agent.formats.trace import TraceRow, TraceWriter
from radio_backends.contract import Rat
from radio_backends.modem.backend import ModemBackend
from radio_backends.netlink.backend import NetlinkBackend
from radio_backends.wifi.backend import WifiBackend

IDLE_MBPS = 0.01  # a trace takes less than this for a dead link

LinkView = Mapping[str, Any]  # as in the daemon's status
ReadLinks = Callable[[], Awaitable[Sequence[LinkView]]]


@asynccontextmanager
async def watching(config: Config, config_file: Path | None) -> AsyncIterator[ReadLinks]:
    """Through the daemon if it runs, so that no link is probed twice. Otherwise directly."""

    async def from_daemon() -> Sequence[LinkView]:
        links: Sequence[LinkView] = (await asyncio.to_thread(ask, config_file, "status"))["links"]
        return links

    async def from_backend() -> Sequence[LinkView]:
        links = (await backend.sample()).links
        return [asdict(link) | {"rat": link.rat.name, "health": link.health.name.lower()} for link in links]

    try:
        await from_daemon()
    except NotRunning:
        if config.backend != "netlink":
            raise
    else:
        yield from_daemon
        return
    netlink = NetlinkBackend(config.probe, config.links, steer=False)
    async with WifiBackend(ModemBackend(netlink, netlink.mark_metered), netlink, config.links) as backend:
        yield from_backend


def trace_row(time_s: int, link: LinkView) -> TraceRow:
    """Only a link that is down gets zero. One that is spare or idle has a throughput that nobody knows."""
    carried_mbps = link["throughput_mbps"] or 0
    throughput_mbps = 0.0 if link["health"] == "down" else carried_mbps if carried_mbps >= IDLE_MBPS else None
    rat = Rat[link["rat"].upper()]
    return TraceRow(
        time_s, link["name"], rat, link["signal_dbm"], link["sinr_db"], throughput_mbps, link["rtt_ms"]
    )


class Recording:
    def __init__(self) -> None:
        self.seconds = self.rows = self.unknown_rows = 0

    async def run(self, read_links: ReadLinks, writer: TraceWriter, seconds: int | None) -> None:
        start_s = time.monotonic()
        for _ in range(seconds) if seconds else count():
            second = int(time.monotonic() - start_s + 0.05) + 1  # a second that was missed stays missing
            await asyncio.sleep(start_s + second - time.monotonic())
            rows = [trace_row(second - 1, link) for link in await read_links()]
            writer.write(rows)
            self.seconds, self.rows = self.seconds + 1, self.rows + len(rows)
            self.unknown_rows += sum(row.throughput_mbps is None for row in rows)
