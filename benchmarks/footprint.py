"""What the whole daemon costs, with steering, the cache and a group all on. Needs root."""

import os
import shutil
import statistics
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import click
import psutil

from agent.cache.get_client import get
from agent.state import LAST_SAVE_S
from benchmarks.figures import Figures
from benchmarks.processes import cpu_s, resident_mb
from benchmarks.sharing.crowd import fill
from controller.lab.daemon import AGENT, Daemon, wait_for
from controller.lab.hosts import Lab
from controller.lab.traffic import Download, seen_as
from controller.lab.uplinks import SITE, Internet

ITEM_BYTES = 300_000_000
SMALL_ITEMS = 20_000  # of 10 kB, half of the cache
# The daemon as it is, plus a task that notes how late the event loop wakes it while a flag file exists.
WATCHED = """
import asyncio, pathlib, sys, time
from agent import thrift
thrift.before_imports()
from agent import cli, daemon

flag, run = pathlib.Path(sys.argv.pop(1)), daemon.Daemon.run
del sys.argv[1:4]

async def watch():
    while not flag.exists():
        await asyncio.sleep(0.1)
    worst_s = 0
    while flag.exists():
        start_s = time.perf_counter()
        await asyncio.sleep(0.002)
        worst_s = max(worst_s, time.perf_counter() - start_s - 0.002)
    flag.with_suffix(".worst").write_text(str(worst_s))

async def watched(self):
    watching = asyncio.create_task(watch())
    await run(self)

daemon.Daemon.run = watched
cli.main()
"""


def verb_s(*words: object) -> float:
    def once() -> float:
        began_s = time.perf_counter()
        subprocess.run(
            [Path(sys.executable).with_name("rat-agent"), *map(str, words)], capture_output=True, check=True
        )
        return time.perf_counter() - began_s

    return statistics.median(once() for _ in range(9))


def start_s(daemon: Daemon) -> float:
    began_s = time.perf_counter()
    daemon.start()
    wait_for(lambda: seen_as(daemon.device, timeout_s=0.05), 30)
    took_s = time.perf_counter() - began_s
    daemon.process.terminate()
    daemon.process.wait()
    return took_s


def measure_idle(figures: Figures, daemon: Daemon, idle_s: int) -> None:
    process = psutil.Process(daemon.process.pid)

    def used() -> tuple[float, int]:
        return cpu_s(process.pid), process.io_counters().write_bytes

    time.sleep(20)  # until the group has mostly given up on its neighbour's other addresses
    before = used()
    time.sleep(idle_s)
    used_s, written = (after - earlier for earlier, after in zip(before, used(), strict=True))
    figures.show("CPU, idle", 100 * used_s / idle_s, "% of a core", at_most=1)
    figures.show("resident, idle", resident_mb(process.pid), "MB", at_most=100)
    note = "" if idle_s > LAST_SAVE_S else "too short to see periodic saves: use --full"
    figures.show(
        "written to disk, idle", written / idle_s * 86_400 / 1e6, "MB a day", at_most=10, beside=note
    )


def measure_busy(figures: Figures, daemon: Daemon, neighbour: Daemon, internet: Internet, flag: Path) -> None:
    (files := flag.parent / "origin").mkdir()
    (files / "large").write_bytes(os.urandom(ITEM_BYTES))
    for number in range(200):
        (files / str(number)).write_bytes(os.urandom(2_500_000))
    internet.host.start(
        sys.executable,
        "-m",
        "http.server",
        "-d",
        files,
        8080,
        stderr=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
    )
    time.sleep(1)
    flag.touch()
    # A download of its own gives the learner something to recluster, and the items overflow the cache.
    internet.uplinks[1].shape(20)
    with Download(daemon.device):
        time.sleep(5)
    internet.uplinks[1].heal()
    for member, name in [
        (daemon, "large"),
        (neighbour, "large"),
        *((daemon, number) for number in range(200)),
    ]:
        get(member.folder / "state", f"http://{SITE}:8080/{name}", None, Path(os.devnull), lambda *_: None)
    flag.unlink()
    wait_for(flag.with_suffix(".worst").exists, 10)
    loop, cache = (status := daemon.status())["loop"], status["services"]["cache"]
    beside = f"{loop['model_runs']} model runs, {SMALL_ITEMS - cache['items']:,} items fewer"
    worst_ms = 1000 * float(flag.with_suffix(".worst").read_text())
    figures.show("longest event-loop delay, serving and evicting", worst_ms, "ms", at_most=20, beside=beside)
    figures.show("resident, after that", resident_mb(daemon.process.pid), "MB", at_most=100)
    figures.show("resident, at its peak", resident_mb(daemon.process.pid, "VmHWM"), "MB", at_most=100)


@click.command(help=__doc__)
@click.option("--full", is_flag=True, help="Stay idle for 20 minutes instead of 20 s.")
def main(full: bool) -> None:
    figures = Figures("The daemon, with steering, the cache and a group on")
    with Lab() as lab:
        internet, device, other = Internet(lab), lab.host("device"), lab.host("other")
        dead, _ = internet.uplink(device, "eth0"), internet.uplink(device, "eth1")
        internet.uplink(other, "eth0")
        lab.lan({device: "10.99.0.1/24", other: "10.99.0.2/24"})
        folder = Path(lab.enter_context(TemporaryDirectory()))
        subprocess.run([*AGENT, "group", "new", folder / "group.pem"], check=True, capture_output=True)
        settings = f'[cache]\nmax_bytes = 400_000_000\ngroup_file = "{folder}/group.pem"'
        daemon, neighbour = Daemon(lab, device, settings), Daemon(lab, other, settings).start()

        dead.black_hole()
        starts_s = [start_s(daemon) for _ in range(3)]
        what, beside = (
            "from start until online, the usual link being dead",
            f"slowest of 3: {max(starts_s):.2f}",
        )
        figures.show(what, statistics.median(starts_s), "s", at_most=1.5, beside=beside)
        dead.heal()
        measure_idle(figures, daemon.start(), 1200 if full else 20)
        figures.show("rat-agent status", verb_s("status", "--config", daemon.config), "s", at_most=0.2)
        figures.show("rat-agent --help", verb_s("--help"), "s", at_most=0.2)

        daemon.process.terminate()
        daemon.process.wait()
        dead.black_hole()
        shutil.rmtree(daemon.folder / "state" / "cache")
        fill(daemon.folder / "state", SMALL_ITEMS)
        # Ten ticks a second bring on several reclusterings.
        daemon.config.write_text(f"tick_s = 0.1\n{daemon.config.read_text()}")
        daemon.start(sys.executable, "-c", WATCHED, str(folder / "flag"))
        measure_busy(figures, daemon, neighbour, internet, folder / "flag")
    figures.finish()


if __name__ == "__main__":
    main()
