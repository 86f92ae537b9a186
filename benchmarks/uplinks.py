"""The real daemon in namespaces: when it must move, when it must stay, and what it costs. Needs root."""

import argparse
import math
import os
import signal
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from ipaddress import ip_address
from pathlib import Path

from benchmarks.figures import Figures
from controller.lab.daemon import Daemon, wait_for
from controller.lab.hosts import Lab
from controller.lab.traffic import Client, Download
from controller.lab.uplinks import SITE, Internet, Uplink
from radio_backends.netlink.messages import Netlink
from radio_backends.netlink.routes import outlet

METERED_SPARE = "[links.eth1]\nmetered = true"
DAY_S = 86400


@contextmanager
def two_links(
    settings: str = "", rtt_ms: float = 0, sender: str = "cubic"
) -> Iterator[tuple[Daemon, Uplink, Uplink]]:
    with Lab() as lab:
        device = lab.host("device")
        device.sysctl("ipv6/conf/default/disable_ipv6", 1)  # its own chatter is not the agent's cost
        internet = Internet(lab)
        first, second = (
            internet.uplink(device, name, rtt_ms=rtt_ms, jitter_ms=rtt_ms / 5) for name in ("eth0", "eth1")
        )
        for each in (first, second):
            route = f"10.{each.number}.0.0/24 via 100.64.{each.number}.2"
            internet.host.ip(f"route change {route} congctl {sender}")
        yield Daemon(lab, device, settings).start(), first, second


def switches_on_a_healthy_link(phase_s: float, rtt_ms: float, sender: str) -> list[str]:
    """The reason for each."""
    with two_links(rtt_ms=rtt_ms, sender=sender) as (daemon, first, second):
        for uplink in (first, second):
            uplink.shape(mbps=10, queue_ms=300)
        time.sleep(phase_s)
        with Client(daemon.device):
            with Download(daemon.device, renew_s=20):
                time.sleep(phase_s)
                first.lose(0.01)
                time.sleep(phase_s / 2)
            time.sleep(phase_s / 2)
        return [switch["reason"] for switch in daemon.status()["switches"]]


def move_to_a_faster_spare(watch_s: float, rtt_ms: float, sender: str) -> tuple[float, int]:
    """Seconds until downloads use the spare, and the switches after that."""
    with two_links(rtt_ms=rtt_ms, sender=sender) as (daemon, first, second):
        first.shape(mbps=5)
        second.shape(mbps=15)
        start_s = time.monotonic()
        with Download(daemon.device, renew_s=4) as download:
            moved = wait_for(lambda: download.address == second.address, 40)
            took_s = time.monotonic() - start_s if moved else math.inf
            time.sleep(watch_s)
        return took_s, max(0, daemon.status()["switch_count"] - 1)


def switches_with_a_flapping_link(watch_s: float) -> int:
    """The spare is metered, so the agent has every reason to return."""
    with two_links(METERED_SPARE) as (daemon, first, _), Client(daemon.device):
        for _ in range(int(watch_s / 6)):
            first.black_hole()
            time.sleep(2)
            first.heal()
            time.sleep(4)
        time.sleep(15)
        return int(daemon.status()["switch_count"])


def bytes_on_a_metered_spare(watch_s: float) -> int:
    with two_links(METERED_SPARE) as (daemon, first, second):
        first.shape(mbps=5)
        before = second.counted_bytes()
        with Download(daemon.device, renew_s=4):
            time.sleep(watch_s)
        return second.counted_bytes() - before


def idle_cost(watch_s: float) -> tuple[float, float, float]:
    """Megabytes a day that the active link and the spare count, and percent of a core."""
    with two_links() as (daemon, first, second):
        for uplink in (first, second):
            uplink.gateway.sysctl("ipv6/conf/lan/disable_ipv6", 1)

        def totals() -> tuple[float, ...]:
            ticks = Path(f"/proc/{daemon.process.pid}/stat").read_text().rpartition(")")[2].split()[11:13]
            return (
                first.counted_bytes(),
                second.counted_bytes(),
                sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK"),
            )

        time.sleep(10)
        before = totals()
        time.sleep(watch_s)
        active, spare, cpu_s = (
            (after - earlier) / watch_s for after, earlier in zip(totals(), before, strict=True)
        )
        return active * DAY_S / 1e6, spare * DAY_S / 1e6, cpu_s * 100


def return_to_system_ms(ending: signal.Signals) -> float:
    with two_links() as (daemon, _, _), closing(daemon.device.call(Netlink)) as kernel:
        usual = outlet(kernel, ip_address(SITE))
        daemon.verb("pin", "eth1")
        if not wait_for(lambda: outlet(kernel, ip_address(SITE)) != usual, 10):
            return math.inf
        start_s = time.monotonic()
        daemon.process.send_signal(ending)
        while outlet(kernel, ip_address(SITE)) != usual and time.monotonic() < start_s + 10:
            time.sleep(0.001)
        return (time.monotonic() - start_s) * 1000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--full", action="store_true", help="watch for 30 minutes")
    parser.add_argument("--seconds", type=float, help="watch for this long")
    options = parser.parse_args()
    watch_s = options.seconds or (1800 if options.full else 45)
    senders = Path("/proc/sys/net/ipv4/tcp_available_congestion_control").read_text().split()
    paths = [(rtt_ms, sender) for rtt_ms in (0, 100) for sender in ("cubic", "bbr") if sender in senders]

    figures = Figures(f"Uplinks, watched for {watch_s:g} s")
    for ending in (signal.SIGKILL, signal.SIGTERM):
        figures.show(
            f"routing is the system's after {ending.name}", return_to_system_ms(ending), "ms", at_most=250
        )
    with ThreadPoolExecutor(16) as pool:
        brief_s = min(watch_s, 120)
        calm = [pool.submit(switches_on_a_healthy_link, watch_s / 3, *path) for path in paths]
        faster = [pool.submit(move_to_a_faster_spare, brief_s / 2, *path) for path in paths]
        flapping = pool.submit(switches_with_a_flapping_link, brief_s - 15)
        metered = pool.submit(bytes_on_a_metered_spare, brief_s)
        idle = pool.submit(idle_cost, watch_s)
        for (rtt_ms, sender), stayed, moved in zip(paths, calm, faster, strict=True):
            path = f"{rtt_ms} ms, {sender}"
            reasons = stayed.result()
            what = f"idle, saturated, 1% loss; equal spare ({path})"
            figures.show(what, len(reasons), "switches", at_most=0, beside="; ".join(reasons))
            figures.show(f"on a spare 3 times faster after ({path})", moved.result()[0], "s", at_most=30)
            figures.show("  and then", moved.result()[1], "switches", at_most=0)
        figures.show("a link that fails every 6 s", flapping.result(), "switches", at_least=1, at_most=1)
        figures.show("on a metered spare, beside a saturated link", metered.result() / 1000, "kB", at_most=10)
        active_mb, spare_mb, percent = idle.result()
    if watch_s >= 900:  # probes are minutes apart
        figures.show("idle, on the active link", active_mb, "MB a day", at_most=1)
        figures.show("idle, on a spare", spare_mb, "MB a day", at_most=0.25)
    figures.show("idle, the whole daemon", percent, "% of a core", at_most=1)
    figures.finish()


if __name__ == "__main__":
    main()
