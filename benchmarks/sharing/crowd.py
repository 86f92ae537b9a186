"""One daemon with 100,000 items, among 49 members that run the same services in a single process."""

import asyncio
import hashlib
import resource
import sqlite3
import sys
import time
from contextlib import closing
from pathlib import Path

import uvloop

from agent.cache.index import Index
from agent.cache.service import Cache
from agent.cache.settings import CacheSettings
from agent.cache.store import Store, index_path, store_folder
from agent.group.file import GroupFile
from agent.group.service import Group
from benchmarks.processes import cpu_s, resident_mb
from benchmarks.sharing import speed
from benchmarks.sharing.classroom import wait_for
from benchmarks.sharing.mirror import UPSTREAMS
from radio_backends.contract import Sample

ITEMS, OTHERS = 100_000, 49


def fill(state_dir, items=ITEMS):
    """Writes the index in one transaction, and the files as links, which takes a tenth of the time."""
    store = Store(store_folder(state_dir))
    for prefix in range(256):
        store.path(f"{prefix:02x}").parent.mkdir(parents=True, exist_ok=True)
    Index(index_path(store.folder).as_uri()).close()
    digests = [hashlib.sha256(b"%d" % number).digest() for number in range(items)]
    with closing(sqlite3.connect(index_path(store.folder))) as index, index:
        rows = ((digest, digest, time.time(), f"item{n}.whl") for n, digest in enumerate(digests))
        index.executemany("INSERT INTO items VALUES (?, ?, 10000, ?, ?, x'00000000')", rows)
    for number, digest in enumerate(digests):
        if number % 1000:
            store.path(digest.hex()).hardlink_to(store.path(digests[number - 1].hex()))
        else:
            store.path(digest.hex()).write_bytes(bytes(10_000))


def measure(figures, room, mirror, idle_s):
    device, others = room.add_device(), room.add_device()
    fill(device.folder / "state")
    start_s = time.monotonic()
    device.start(UPSTREAMS)
    wait_for(lambda: device.ask()["items"] == ITEMS)
    took_s, used_s = time.monotonic() - start_s, cpu_s(device.daemon.pid)
    figures.show(
        f"start with {ITEMS:,} items, until it serves",
        took_s,
        "s",
        at_most=2,
        beside=f"{used_s:.1f} s of CPU",
    )
    others.host.start(sys.executable, "-m", __name__, others.folder, room.group_file, device.address)
    wait_for(lambda: device.ask()["neighbours"] == OTHERS, patience_s=600)

    def traffic_bytes():
        return sum(device.host.counted_bytes("lan0"))

    def has_told_its_holdings():
        before = traffic_bytes()
        time.sleep(4)
        # Four bytes an item for each member, with pauses when its allowance is spent.
        return before > 4 * ITEMS * OTHERS and traffic_bytes() - before < 40_000

    wait_for(has_told_its_holdings)
    joined_bytes, used_s = traffic_bytes(), cpu_s(device.daemon.pid)
    time.sleep(idle_s)
    rate = (traffic_bytes() - joined_bytes) / idle_s
    cpu_share = (cpu_s(device.daemon.pid) - used_s) / idle_s
    beside = f"both ways, with headers; joining took {joined_bytes / 1e6:.1f} MB"
    figures.show(f"idle traffic with {OTHERS + 1} members", rate, "B/s", at_most=1000, beside=beside)
    figures.show("  the daemon's idle CPU", 100 * cpu_share, "% of a core", at_most=1)
    speed.miss(figures, mirror, device, OTHERS + 1)
    figures.show("  resident, with its janitor", resident_mb(device.daemon.pid), "MB", at_most=100)
    figures.show("  resident, at its peak", resident_mb(device.daemon.pid, "VmHWM"), "MB", at_most=100)


async def _members(folder, group_file, first):
    async with asyncio.TaskGroup() as tasks:
        for number in range(OTHERS):
            listen = f"127.0.0.1:{20_000 + number}"
            settings = CacheSettings(listen=listen, group_port=0, mdns=False, members=[f"{first}:7071"])
            group = Group(GroupFile(group_file), settings, f"member{number}", {})
            group.observe(Sample((), None), 0)
            tasks.create_task(group.run())
            cache = Cache(settings, folder / str(number), group)
            tasks.create_task(cache.run())
            # One at a time, as this process does every member's handshakes.
            await cache.answer({"action": "show"})
            for _ in range(100):
                if len(group.members.present()) > number:
                    break
                await asyncio.sleep(0.05)


if __name__ == "__main__":
    resource.setrlimit(resource.RLIMIT_NOFILE, [resource.getrlimit(resource.RLIMIT_NOFILE)[1]] * 2)
    uvloop.run(_members(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3]))
