"""The demo's live table."""

import asyncio
from collections.abc import Mapping
from typing import Any

from rich import box
from rich.console import Console
from rich.live import Live
from rich.table import Table
from rich.text import Text

from agent.device import Device
from agent.text import figure

REDRAW_S = 0.25
REPRINT_S = 5.0


async def watch(devices: list[Device]) -> None:
    """Redraws in place on a terminal; prints now and then to anything else."""
    console = Console()
    if not console.is_terminal:
        await asyncio.sleep(1)
        while True:
            console.print(_table(devices))
            await asyncio.sleep(REPRINT_S)
    with Live(console=console, auto_refresh=False) as live:
        while True:
            live.update(_table(devices), refresh=True)
            await asyncio.sleep(REDRAW_S)


def _table(devices: list[Device]) -> Table:
    statuses = [device.status() for device in devices]
    table = Table(
        box=box.SIMPLE_HEAD, caption=f"simulated second {statuses[0]['radio']['step'] or 0}", pad_edge=False
    )
    for title, width in (("device", 9), ("link", 4), ("state", 5), ("reason", 14)):
        table.add_column(title, min_width=width, no_wrap=True)
    for title in ("Mbit/s", "switches", "cache hits\nown + near"):
        table.add_column(title, justify="right", no_wrap=True)
    for status in statuses:
        cells = (
            status["name"],
            status["link"] or "-",
            "-" if status["state"] is None else status["state"],
            status["reason"] if status["links"] else "joining",
            figure(status["throughput_mbps"]) if status["throughput_mbps"] else "-",
            status["switch_count"],
            _hits(status["services"].get("cache", {})),
        )
        table.add_row(*(Text(str(cell)) for cell in cells))
    return table


def _hits(cache: Mapping[str, Any]) -> str:
    local, peer, origin = (cache.get(f"{source}_bytes", 0) for source in ("local", "peer", "origin"))
    total = local + peer + origin
    return f"{local / total:.0%} + {peer / total:3.0%}" if total else "-"
