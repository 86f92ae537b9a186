"""Command-line options that the controller's experiments share."""

import re
from collections.abc import Callable
from pathlib import Path

import click

from agent.console import Command

MAX_SEEDS = 10_000

report_option = click.option(
    "--report",
    type=click.Path(path_type=Path, dir_okay=False),
    metavar="OUT.html",
    help="Write one self-contained page with tables and plots.",
)


def seeds_option(default: str) -> Callable[[Command], Command]:
    return click.option(
        "--seeds",
        default=default,
        show_default=True,
        callback=lambda _context, _option, text: parse_seeds(text),
        metavar="LIST",
        help="Seeds, each of which fixes one world: 7, 1-5 or 1,4,10-12.",
    )


def sweep_options(command: Command) -> Command:
    workers = click.option("--workers", type=click.IntRange(1, 1024), help="Processes. Default: one a core.")
    dask = click.option("--dask", metavar="ADDRESS", help="Run on the Dask cluster with this scheduler.")
    return workers(dask(command))


def parse_seeds(text: str) -> list[int]:
    seeds: list[int] = []
    for part in text.split(","):
        match = re.fullmatch(r"\s*(\d{1,18})\s*(?:[-–]\s*(\d{1,18})\s*)?", part)
        span = range(int(match[1]), int(match[2] or match[1]) + 1) if match else range(0)
        if not span:
            raise click.BadParameter(f"{part!r:.40} is not a seed or a rising range, such as 7 or 1-5.")
        if len(seeds) + len(span) > MAX_SEEDS:
            raise click.BadParameter(f"more than the limit of {MAX_SEEDS:,} seeds.")
        seeds += span
    return list(dict.fromkeys(seeds))
