"""Runs each benchmark's short form in turn, and fails if any target is missed."""

import subprocess
import sys
import time

import click

READ_DATA = ("selection", "placement")
BENCHMARKS = (
    *READ_DATA,
    "selection_speed",
    "simulator_speed",
    "mobile_env_scenarios",
    "models",
    "paper_cache",
    "failover",
    "uplinks",
    "lending",
    "sharing",
    "footprint",
    "fleet",
    "soak",
    "dashboard",
    "deploy",
    "fuzz",
)


@click.command(help=__doc__)
@click.argument("names", nargs=-1, type=click.Choice(BENCHMARKS))
@click.option(
    "--data", type=click.Path(exists=True, file_okay=False), help="A folder of real traces and requests."
)
def main(names: tuple[str, ...], data: str | None) -> None:
    failed = []
    for name in names or BENCHMARKS:
        start_s, options = time.monotonic(), ["--data", data] if data and name in READ_DATA else []
        if subprocess.run([sys.executable, "-m", f"benchmarks.{name}", *options]).returncode:
            failed.append(name)
        print(f"  ({name} took {time.monotonic() - start_s:.0f} s)", flush=True)
    sys.exit(f"\nmissed a target or could not run: {', '.join(failed)}" if failed else 0)


main()
