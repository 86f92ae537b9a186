"""A large file from a neighbour, the cost of a miss, and failover while the cache is flat out."""

import statistics
import subprocess
import time

from agent.control import ask
from benchmarks.processes import cpu_s, resident_mb
from benchmarks.sharing.classroom import LOCAL_PORT, wait_for, wait_until_met
from benchmarks.sharing.mirror import ORIGIN, PORT, UPSTREAMS, Timer
from controller.lab.traffic import Client
from controller.lab.uplinks import SITE


def large_file(figures, mirror, holder, asker, size_bytes):
    url, digest = mirror.new_package(size_bytes)
    holder.get(url, digest)

    def used_s():
        return cpu_s(holder.daemon.pid) + cpu_s(asker.daemon.pid)

    before_mb, before_s, start_s = resident_mb(asker.daemon.pid, "VmHWM"), used_s(), time.monotonic()
    result = asker.get(url, digest)
    took_s, busy_s = time.monotonic() - start_s, used_s() - before_s
    what = f"{size_bytes / 1e6:.0f} MB from a neighbour"
    beside = f"by 'get', start to verified file; both daemons used {busy_s:.1f} s of CPU"
    figures.show(what, result["peer_bytes"] / took_s / 1e6, "MB/s", at_least=100, beside=beside)
    peak_mb = resident_mb(asker.daemon.pid, "VmHWM")
    figures.show(
        f"{what}: the daemon's peak memory", peak_mb, "MB", at_most=100, beside=f"{before_mb:.0f} before"
    )
    return url


def miss(figures, mirror, device, members):
    urls = [mirror.new_package(20_000)[0] for _ in range(40)]

    def added_s():
        direct, cached = Timer(SITE, PORT), Timer("127.0.0.1", LOCAL_PORT)
        return [cached.get(url)[1] - direct.get(url.removeprefix(ORIGIN))[1] for url in urls]

    added_ms = sorted(1000 * seconds for seconds in device.host.call(added_s))
    what = f"a miss with {members} members: added"
    figures.show(
        what, statistics.median(added_ms), "ms", at_most=30, beside=f"90th percentile {added_ms[35]:.1f}"
    )


def failover(figures, room, holder, reader, url, rounds):
    """`holder` gets two uplinks of its own, and serves `reader` without pause."""
    holder.stop()
    holder.host.ip("route delete default")
    for name in ("eth0", "eth1"):
        room.internet.uplink(holder.host, name)
    holder.start(UPSTREAMS, top="steer = true")
    reader.stop()
    reader.start(f"max_bytes = 0\n{UPSTREAMS}")
    wait_until_met([holder, reader])
    times_s = {False: [], True: []}
    for _ in range(rounds):
        for busy, taken in times_s.items():
            wait_for(
                lambda: [link["health"] for link in ask(holder.config, "status")["links"]].count("up") >= 2
            )
            command = ["curl", "-qfs", "-x", f"127.0.0.1:{LOCAL_PORT}", *[url] * 1000]
            load = busy and reader.host.start(*command, stdout=subprocess.DEVNULL)
            taken.append(_black_hole_s(room, holder))
            if load:
                load.kill()
            holder.stop()  # so that no link is held down for flapping
            holder.start(UPSTREAMS, top="steer = true")
            wait_until_met([holder, reader])
    idle_s, busy_s = map(statistics.median, times_s.values())
    beside = f"idle {idle_s:.2f} s; medians of {rounds}"
    figures.show(
        "failover while serving at full speed", busy_s, "s", at_most=round(idle_s + 0.1, 2), beside=beside
    )


def _black_hole_s(room, device):
    with Client(device.host) as client:
        time.sleep(1)
        active = room.internet.carrier_of(wait_for(lambda: client.since(time.monotonic() - 0.1))[-1].address)
        active.black_hole()
        start_s = time.monotonic()
        answer = wait_for(
            lambda: next((a for a in client.since(start_s) if not active.owns(a.address)), None)
        )
    active.heal()
    return answer.at_s - start_s
