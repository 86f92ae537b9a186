"""What an installation rests on: wheels for a 64-bit Pi, the unit's sandbox, and the ledger's disk writes."""

import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from agent.usage.ledger import HOUR_S, Ledger
from agent.usage.service import SAVE_EVERY_S
from agent.usage.totals import LinkTotals, Totals
from benchmarks.figures import Figures

CLONE = Path(__file__).parents[1]
# Pi OS and Debian 12, Ubuntu 24.04, and Pi OS and Debian 13. The oldest of them has glibc 2.36.
PYTHONS = ("3.11", "3.12", "3.13")
PLATFORMS = ("manylinux2014_aarch64", *(f"manylinux_2_{minor}_aarch64" for minor in range(17, 37)))


def libraries_with_wheels(python, scratch):
    """pip resolves the pinned libraries from wheels alone, or fails and names the one that has none."""
    command = [
        *(sys.executable, "-m", "pip", "install", "--dry-run", "--quiet", "--report=-", "--ignore-installed"),
        *(f"--target={scratch}", "--only-binary=:all:", f"--python-version={python}"),
        *(f"--platform={platform}" for platform in PLATFORMS),
        *("--constraint=constraints.txt", "."),
    ]
    done = subprocess.run(command, cwd=CLONE, capture_output=True, text=True)
    if done.returncode:
        print(done.stderr[-1000:], file=sys.stderr)
        return 0
    return len(json.loads(done.stdout)["install"]) - 1


def exposure():
    command = ["systemd-analyze", "security", "--offline=true", CLONE / "deploy/systemd/rat-agent.service"]
    return float(
        re.search(r"exposure level for \S+ ([\d.]+)", subprocess.check_output(command, text=True))[1]
    )


def ledger_mb_a_day(scratch):
    """A day's saves for a device with four links, each rounded up to whole blocks of 4 kB."""
    link = LinkTotals(active_s=1e3 / 7, down_s=1e2 / 7, carried_bytes=10**9, metered_bytes=10**9)
    totals = Totals(watched_s=4e3 / 7, links={f"wlan{number}": link for number in range(4)})
    blocks = 0
    for second in range(0, 24 * HOUR_S, int(SAVE_EVERY_S)):
        Ledger(scratch).add(second // HOUR_S, totals)
        [day] = scratch.glob("usage/*.json")
        blocks += -(-day.stat().st_size // 4096)
    return blocks * 4096 / 1e6


def main():
    figures = Figures("Deployment")
    figures.show("the unit's exposure, by systemd-analyze security", exposure(), "of 10", at_most=3)
    with tempfile.TemporaryDirectory() as scratch:
        figures.show("the usage ledger's writes", ledger_mb_a_day(Path(scratch)), "MB a day", at_most=2.5)
        for python in PYTHONS:
            count = libraries_with_wheels(python, scratch)
            figures.show(f"Python {python}, aarch64: libraries, all from wheels", count, at_least=1)
    figures.finish()


if __name__ == "__main__":
    main()
