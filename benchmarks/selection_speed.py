"""How long a decision takes in the daemon, and a day's trace in `rat-agent replay`."""

import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from agent.formats.trace import TraceRow, TraceWriter
from agent.selection.device import DeviceSelector
from agent.selection.settings import SelectionSettings
from benchmarks.figures import Figures
from radio_backends.contract import Health, Link, Rat, Sample
from radio_backends.load import StationLoad

DECISIONS, LINKS, DAY_S = 8000, 8, 86_400


def time_decisions() -> tuple[list[float], list[float]]:
    """Milliseconds of each decision and each refit. Every figure is known, one link is metered."""
    rng = np.random.default_rng(1)
    selector, active = DeviceSelector(SelectionSettings(), rng), None
    decisions_ms, refits_ms = [], []
    for second in range(DECISIONS):
        draws = dict(zip(map(str, range(LINKS)), rng.random((LINKS, 4)).tolist(), strict=True))
        links = tuple(
            Link(
                *(name, name, Rat.WIFI, Health.UP),
                metered=name == "0",
                station=name,
                signal_dbm=-80 + 30 * radio,
                phy_mbps=90 * radio,
                capacity_mbps=50 * path,
                throughput_mbps=40 * path * radio,
                rtt_ms=100 * delay,
            )
            for name, (radio, path, delay, _) in draws.items()
        )
        loads = {name: StationLoad(station=name, airtime=draw[3], devices=5) for name, draw in draws.items()}
        start_s = time.thread_time()
        active = selector.decide(Sample(links, active, backlogged=True), loads, second).link
        decided_s = time.thread_time()
        decisions_ms.append(1000 * (decided_s - start_s))
        if job := selector.refit_job(second):
            selector.adopt(job())
            refits_ms.append(1000 * (time.thread_time() - decided_s))
    return decisions_ms, refits_ms


def write_trace(path: Path, seconds: int) -> None:
    rng = np.random.default_rng(1)
    signal_dbm = -68 + 15 * np.sin(np.arange(seconds)[:, None] / rng.uniform(10, 60, 4))
    mbps = np.maximum(signal_dbm + 80, 0) * rng.lognormal(0, 0.3, signal_dbm.shape)
    with path.open("w", newline="") as file:
        TraceWriter(file).write(
            TraceRow(second, f"ap{link}", Rat.WIFI, float(signal), throughput_mbps=float(mbps[second, link]))
            for (second, link), signal in np.ndenumerate(signal_dbm)
        )


def time_replay(path: Path, *options: str) -> tuple[float, float]:
    """Seconds on the wall, and of CPU."""
    start_s, start_cpu_s = time.monotonic(), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    subprocess.run([sys.executable, "-m", "agent", "replay", path, *options], check=True, capture_output=True)
    return time.monotonic() - start_s, sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - start_cpu_s


def main() -> None:
    figures = Figures("Speed of link selection")
    decisions_ms, refits_ms = time_decisions()
    p99_ms, median = np.percentile(decisions_ms, 99), f"median {np.median(decisions_ms):.2f}"
    figures.show(
        f"one decision with {LINKS} links, 99th percentile of CPU", p99_ms, "ms", at_most=0.5, beside=median
    )
    figures.show("the longest refit, in its thread", max(refits_ms), "ms")
    with tempfile.TemporaryDirectory() as folder:
        day, tenth = Path(folder, "day.csv"), Path(folder, "tenth.csv")
        write_trace(day, DAY_S)
        write_trace(tenth, DAY_S // 10)
        wall_s, cpu_s = time_replay(day)
        figures.show(
            "replay of a day of 4 links, all 7 policies",
            wall_s,
            "s",
            at_most=30,
            beside=f"{cpu_s:.0f} s of CPU",
        )
        wall_s, cpu_s = time_replay(day, "--policy", "learner")
        figures.show("the same, learner alone", wall_s, "s", at_most=30, beside=f"{cpu_s:.0f} s of CPU")
        tenth_cpu_s = time_replay(tenth, "--policy", "learner")[1]
        figures.show("its CPU over that of a tenth of a day", cpu_s / tenth_cpu_s, "times", at_most=12)
    figures.finish()


if __name__ == "__main__":
    main()
