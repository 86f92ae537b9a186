"""Runs each benchmark's short form, and fails if any target is missed."""

import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor, as_completed
from importlib.util import find_spec

import click

from tests.support import program

# These count results or CPU time, so they run together, at a priority that gives way to any other process.
COMPUTING = ("placement", "paper_cache", "selection", "models", "soak", "mobile_env_scenarios", "fuzz")
# These mostly wait for the lab's network, so they run beside those.
WAITING = ("failover", "uplinks", "lending", "deploy")
# These get the machine to themselves.
TIMED = (
    "selection_speed",
    "simulator_speed",
    "sharing",
    "footprint",
    "fleet",
    "verbs",
    "adapters",
    "dashboard",
)
READ_DATA = ("selection", "placement")
IN_NAMESPACES = ("failover", "uplinks", "lending", "sharing", "footprint", "verbs")
PROGRAMS = {
    **dict.fromkeys(IN_NAMESPACES, ("ip", "nft")),
    "fleet": ("mosquitto",),
    "dashboard": ("chromium",),
}
LIBRARIES = {
    "placement": "libcachesim",
    "models": "torch",
    "mobile_env_scenarios": "mobile_env",
    "simulator_speed": "mobile_env",
    "fuzz": "atheris",
    "dashboard": "playwright",
}


def lacking(name: str) -> list[str]:
    missing = [f"the program {each}" for each in PROGRAMS.get(name, ()) if not program(each)]
    if name in LIBRARIES and not find_spec(LIBRARIES[name]):
        missing.append(f"the Python package {LIBRARIES[name]}")
    return [*missing, "root"] if name in IN_NAMESPACES and os.geteuid() else missing


def run(name: str, data: str | None) -> tuple[str, bool, str]:
    """Its name, whether it met all its targets, and what it printed."""
    if missing := lacking(name):
        return name, False, f"\n{name}: not measured; it needs {' and '.join(missing)}"
    start_s, options = time.monotonic(), ["--data", data] if data and name in READ_DATA else []
    yielding = ["chrt", "--idle", "0"] if name in COMPUTING and program("chrt") else []
    done = subprocess.run(
        [*yielding, sys.executable, "-m", f"benchmarks.{name}", *options],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
    )
    return name, not done.returncode, f"{done.stdout}  ({name} took {time.monotonic() - start_s:.0f} s)"


@click.command(help=__doc__)
@click.argument("names", nargs=-1, type=click.Choice([*COMPUTING, *WAITING, *TIMED]))
@click.option(
    "--data", type=click.Path(exists=True, file_okay=False), help="A folder of real traces and requests."
)
def main(names: tuple[str, ...], data: str | None) -> None:
    start_s, failed = time.monotonic(), []

    def chosen(kind: tuple[str, ...]) -> list[str]:
        return [name for name in kind if name in names or not names]

    def report(name: str, met: bool, output: str) -> None:
        print(output, flush=True)
        if not met:
            failed.append(name)

    with ThreadPoolExecutor(os.cpu_count()) as cores, ThreadPoolExecutor(1) as lab:
        jobs = [cores.submit(run, name, data) for name in chosen(COMPUTING)]
        jobs += [lab.submit(run, name, data) for name in chosen(WAITING)]
        try:
            for job in as_completed(jobs):
                report(*job.result())
        finally:
            for job in jobs:
                job.cancel()
    for name in chosen(TIMED):
        report(*run(name, data))
    print(f"\nAll took {(time.monotonic() - start_s) / 60:.1f} minutes.", flush=True)
    sys.exit(f"missed a target or could not run: {', '.join(failed)}" if failed else 0)


main()
