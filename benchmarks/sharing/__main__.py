"""`python -m benchmarks.sharing [--full] [PART...]`, as root."""

import argparse
import os
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.figures import Figures
from benchmarks.sharing import crowd, speed, uplink, warm_pip
from benchmarks.sharing.classroom import Classroom, wait_until_met
from benchmarks.sharing.mirror import UPSTREAMS, Mirror
from controller.lab.hosts import Lab

PARTS = ("uplink", "speed", "pip", "failover", "crowd")

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument(
    "--full", action="store_true", help="200 MB behind the uplink, and more rounds: 25 minutes"
)
parser.add_argument("parts", nargs="*", help=f"of {', '.join(PARTS)}; the last two only if named or --full")
arguments = parser.parse_args()
parts, full = set(arguments.parts or (PARTS if arguments.full else PARTS[:3])), arguments.full
if unknown := parts - set(PARTS):
    parser.error(f"there is no part {unknown.pop()!r}")

figures = Figures(f"Sharing downloads ({os.cpu_count()} cores, load {os.getloadavg()[0]:.1f})")
with TemporaryDirectory() as folder, Lab() as lab:
    room = Classroom(lab, Path(folder))
    mirror = Mirror(room)
    count = 8 if "uplink" in parts else 2 if parts - {"crowd"} else 0
    devices = [room.add_device() for _ in range(count)]
    for device in devices:
        device.start(f"max_bytes = 5_000_000_000\n{UPSTREAMS}")
    wait_until_met(devices)
    if "speed" in parts:
        speed.miss(figures, mirror, devices[0], count)
    if "uplink" in parts:
        uplink.measure(figures, room, mirror, devices, 200_000_000 if full else 16_000_000, full)
    for device in devices[2:]:
        device.stop()
    if parts & {"speed", "failover"}:
        url = speed.large_file(figures, mirror, *devices[:2], 1_000_000_000 if full else 300_000_000)
    if "pip" in parts:
        warm_pip.measure(figures, mirror, devices[1])
    if "failover" in parts:
        speed.failover(figures, room, *devices[:2], url, rounds=7 if full else 2)
    for device in devices[:2]:
        device.stop()
    if "crowd" in parts:
        crowd.measure(figures, room, mirror, idle_s=120 if full else 15)
figures.finish()
