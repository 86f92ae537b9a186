"""Eight devices want the same file behind a thin uplink."""

import hashlib
import shutil
import subprocess
import time

from benchmarks.sharing.classroom import GATEWAY, LOCAL_PORT, outcome, wait_for
from benchmarks.sharing.mirror import wait_for_port
from controller.lab.hosts import port

UPLINK_MBPS = 20
ACNG_PORT = 3142


def start_apt_cacher_ng(room):
    program = shutil.which("apt-cacher-ng") or shutil.which("apt-cacher-ng", path="/usr/sbin")
    if program:
        (folder := room.folder / "acng").mkdir()
        options = [f"CacheDir={folder}", f"LogDir={folder}", f"Port={ACNG_PORT}", "AllowUserPorts=0"]
        room.gateway.start(program, "ForeGround=1", *options, stderr=subprocess.DEVNULL)
        wait_for_port(room.gateway, GATEWAY, ACNG_PORT)
    return program


def fetch_by_curl(room, mirror, devices, size_bytes, proxy, together):
    """The seconds until all have the file, and the copies of it that crossed the uplink."""
    url, digest = mirror.new_package(size_bytes)
    before_bytes, start_s, fetching = room.uplink_bytes(), time.monotonic(), []
    for device in devices:
        fetching.append(device.host.start("curl", "-qfsS", "-x", proxy, "-o", device.folder / "out", url))
        if not together:
            fetching[-1].wait()
    failed = [curl for curl in fetching if curl.wait()]
    took_s, copies = time.monotonic() - start_s, (room.uplink_bytes() - before_bytes) / size_bytes
    if failed or any(hashlib.sha256((d.folder / "out").read_bytes()).hexdigest() != digest for d in devices):
        raise RuntimeError("a device did not get the file")
    return took_s, copies


def measure(figures, room, mirror, devices, size_bytes, full):
    def case(proxy, together, who=devices):
        return fetch_by_curl(room, mirror, who, size_bytes, proxy, together)

    room.internet.host.shape("school", UPLINK_MBPS)
    has_peer = start_apt_cacher_ng(room)
    # With no cache the uplink is full throughout, so one fetch tells what eight take.
    alone_s, alone_copies = (
        case("", True) if full else (len(devices) * x for x in case("", True, devices[:1]))
    )
    for together, when in ((False, "one after another"), (True, "all at once")):
        took_s, copies = case(f"127.0.0.1:{LOCAL_PORT}", together)
        peer_copies = peer_speed = "" if has_peer else "; apt-cacher-ng is not installed"
        if has_peer and (full or together):
            peer_s, copied = case(f"{GATEWAY}:{ACNG_PORT}", together)
            peer_copies, peer_speed = f"; apt-cacher-ng {copied:.3f}", f"; apt-cacher-ng {peer_s:.1f} s"
        what = f"{len(devices)} devices, {size_bytes / 1e6:.0f} MB, {when}"
        figures.show(
            f"{what}: uplink",
            copies,
            "copies",
            at_most=1.1,
            beside=f"no cache {alone_copies:.2f}{peer_copies}",
        )
        beside = f"{took_s:.1f} s; no cache {alone_s:.1f} s{peer_speed}"
        figures.show(f"{what}: sooner by", alone_s / took_s, "times", at_least=6, beside=beside)
    _fetcher_leaves(figures, room, mirror, devices, size_bytes)
    room.internet.host.run("tc", "qdisc", "delete", "dev", "school", "root")


def _fetcher_leaves(figures, room, mirror, devices, size_bytes):
    """It goes out of range: nothing tells the others."""
    url, digest = mirror.new_package(size_bytes)
    *rest, leaver = devices
    before_bytes = room.uplink_bytes()
    before = {device: device.ask()["peer_bytes"] for device in rest}
    room.internet.host.shape("school", 1)  # so that all have joined well before the middle
    leaving = leaver.start_get(url, digest)
    wait_for(lambda: room.uplink_bytes() - before_bytes > 100_000)
    getting = [device.start_get(url, digest) for device in rest]
    wait_for(lambda: all(device.ask()["peer_bytes"] > had for device, had in before.items()))
    room.internet.host.shape("school", UPLINK_MBPS)
    wait_for(lambda: room.uplink_bytes() - before_bytes > size_bytes / 2)
    start_s = time.monotonic()
    room.switch.ip(f"link set {port(leaver.host)} nomaster")
    for one in getting:
        outcome(one)
    copies = (room.uplink_bytes() - before_bytes) / size_bytes
    beside = f"the other half took {time.monotonic() - start_s:.1f} s"
    figures.show("the fetcher vanishes halfway: uplink", copies, "copies", at_most=1.1, beside=beside)
    leaving.kill()
