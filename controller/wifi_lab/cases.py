"""Inside the virtual machine: the experiments. Each tries wpa_supplicant alone first, and then the agent."""

import json
import math
import os
import signal
import sys
import tempfile
import time
import traceback
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from agent.mqtt import topics
from controller import cli
from controller.lab.hosts import wire
from controller.lab.traffic import Download
from controller.wifi_lab.air import PASSPHRASE, AccessPoint, Air, insist_on
from controller.wifi_lab.devices import Device, NetworkManagerDevice
from controller.wifi_lab.forks import fork_on, preload
from controller.wifi_lab.measures import head_counts, longest_stalls_s, mbps_over, seconds_until_on
from controller.wifi_lab.ram_disk import RADIOS
from radio_backends.load import StationLoad

Result = dict[str, float]
RESULT_MARK = "result: "
BACKHAUL_MBPS = 4
#: Longer than the kernel remembers a scan, so the agent has to find the other access point by itself.
WATCH_S = 31


def bad_backhaul(air: Air, mbps: float, kind: type[Device] = Device, other_ssid: str = "lab") -> Result:
    """The stronger access point's backhaul dies or slows down, and a download begins."""
    strong = AccessPoint(air, 1, BACKHAUL_MBPS)
    device = kind(air, 1, ("lab", other_ssid))
    good = AccessPoint(air, 11, BACKHAUL_MBPS, power_dbm=1, ssid=other_ssid)
    stranger = AccessPoint(air, 6, BACKHAUL_MBPS, ssid="free", passphrase=None)
    twin = AccessPoint(air, 3, BACKHAUL_MBPS, ssid=other_ssid, passphrase=None)
    device.scan(good)
    profiles = device.profiles()

    def download_after_fault() -> tuple[float, float]:
        """When it began, and its Mbit/s."""
        strong.limit(mbps) if mbps else strong.cut_backhaul()
        with Download(device.host, renew_s=10) as download:
            return time.monotonic(), mbps_over([download], WATCH_S)

    fault_s, alone_mbps = download_after_fault()
    alone_s = seconds_until_on(device, good, fault_s)
    strong.mend(BACKHAUL_MBPS)
    device.start_agent()
    time.sleep(3)
    start = device.access_point()
    fault_s, agent_mbps = download_after_fault()
    tried = [bssid for _, bssid in device.attempts()]
    return {
        "alone_s": alone_s,
        "alone_mbps": alone_mbps,
        "agent_s": seconds_until_on(device, good, fault_s) if start == strong.bssid else math.nan,
        "agent_mbps": agent_mbps,
        "later_roams": len(device.associations(fault_s)[1:]),
        "unsaved_tried": tried.count(stranger.bssid) + tried.count(twin.bssid),
        "profiles_changed": device.profiles() != profiles,
        "roam_cost_s": device.agent.status()["radio"]["wifi"]["wlan0"]["roam_cost_s"],
    }


def crowd(air: Air) -> Result:
    """Six devices on one of two equal access points. Their downloads start together, as a herd would."""
    first = AccessPoint(air, 1, BACKHAUL_MBPS)
    devices = [Device(air, number) for number in range(6)]
    second = AccessPoint(air, 6, BACKHAUL_MBPS)
    for device in devices:
        device.scan(second)
    with ExitStack() as running:
        downloads = [running.enter_context(Download(device.host)) for device in devices]
        time.sleep(5)
        alone_mbps = mbps_over(downloads, 15)
        alone_on_first = Counter(device.access_point() for device in devices)[first.bssid]
    for device in devices:
        device.start_agent()
    with ExitStack() as running:
        downloads = [running.enter_context(Download(device.host)) for device in devices]
        start_s, early_mbps = time.monotonic(), mbps_over(downloads, 20)
        settled_s, agent_mbps = time.monotonic(), mbps_over(downloads, WATCH_S)
    counts, spread_s = head_counts(devices, first, start_s), math.inf
    for after_s, count in counts:
        spread_s = min(spread_s, after_s) if count in (2, 3, 4) else math.inf
    return {
        "spread_s": spread_s,
        "alone_mbps": alone_mbps,
        "alone_on_first": alone_on_first,
        "early_mbps": early_mbps,
        "agent_mbps": agent_mbps,
        "agent_on_first": Counter(device.access_point() for device in devices)[first.bssid],
        "roams": len(counts) - 1,
        "later_roams": sum(len(device.associations(settled_s)) for device in devices),
    }


def healthy(air: Air) -> Result:
    """A download on a line slow enough to make the agent look around."""
    AccessPoint(air, 1, 1)
    device = Device(air, 1)
    with Download(device.host) as download:
        alone_stall_s, alone_wait_s = longest_stalls_s(device, download, 60)
    device.start_agent()
    with Download(device.host) as download:
        start_s, (agent_stall_s, agent_wait_s) = time.monotonic(), longest_stalls_s(device, download, 600)
    return {
        "alone_stall_s": alone_stall_s,
        "alone_wait_s": alone_wait_s,
        "agent_stall_s": agent_stall_s,
        "agent_wait_s": agent_wait_s,
        "roams": len(device.attempts(start_s)),
        "scans": device.agent.status()["radio"]["wifi"]["wlan0"]["scans"],
    }


def refusal(air: Air, passphrase: str = PASSPHRASE, more: str = "", ssid: str = "lab") -> Result:
    """A slow access point, and beside it one that will not have us."""
    home = AccessPoint(air, 1, 1)
    device = Device(air, 1, ("lab", ssid))
    closed = AccessPoint(air, 6, BACKHAUL_MBPS, power_dbm=1, ssid=ssid, passphrase=passphrase, more=more)

    def absences_s(since_s: float) -> list[float]:
        departures = [at_s for at_s, bssid in device.attempts(since_s) if bssid == closed.bssid]
        return [seconds_until_on(device, home, at_s) for at_s in departures]

    start_s = time.monotonic()
    if ssid == "lab":  # it cannot be asked to try another network and come back
        device.ask_for_roam(closed)
        time.sleep(WATCH_S)
    alone_s = max(absences_s(start_s), default=math.nan)
    start_s = time.monotonic()
    device.start_agent()
    with Download(device.host):
        time.sleep(WATCH_S)
        insist_on("the last return", lambda: math.inf not in absences_s(start_s))
    absences = absences_s(start_s)
    return {"alone_s": alone_s, "agent_s": max(absences, default=math.nan), "attempts": len(absences)}


def meanwhile(air: Air) -> Result:
    """The cable in use is pulled while the radio is stuck in a roam. Another cable works."""
    AccessPoint(air, 1, BACKHAUL_MBPS)
    device = Device(air, 1)
    closed = AccessPoint(air, 6, BACKHAUL_MBPS, passphrase="another passphrase")
    device.scan(closed)
    for number in (0, 1):
        wire(device.host, f"eth{number}", air.gateway, f"cable{number}")
        air.gateway.ip(f"address add 10.2.{number}.1/24 dev cable{number}")
        device.host.ip(
            f"address add 10.2.{number}.2/24 dev eth{number}",
            f"route add default via 10.2.{number}.1 metric {number + 1}",
        )
    device.start_agent()
    device.pin("eth0")
    insist_on("the first cable", lambda: device.link() == "eth0")
    start_s = time.monotonic()
    device.pin(f"wlan0/{closed.bssid}")
    insist_on("the roam", lambda: device.attempts(start_s), poll_s=0.02)
    air.gateway.ip("link set cable0 down")
    pulled_s = time.monotonic()
    insist_on("another link", lambda: device.link() == "eth1", poll_s=0.02)
    return {"agent_s": time.monotonic() - pulled_s, "roam_ended": bool(device.associations(start_s))}


def killed(air: Air) -> Result:
    """SIGKILL just as the agent leaves a dead network for another that will not have it."""
    home = AccessPoint(air, 1, BACKHAUL_MBPS)
    device = Device(air, 1, ("lab", "annex"))
    AccessPoint(air, 6, BACKHAUL_MBPS, ssid="annex", passphrase="another passphrase")
    profiles = device.profiles()
    device.start_agent()
    home.cut_backhaul()
    with Download(device.host), device.log.open() as log:
        log.read()
        insist_on("a move", lambda: "annex" in log.read(), poll_s=0.001)
        os.kill(device.agent_pid, signal.SIGKILL)
    killed_s = time.monotonic()
    time.sleep(WATCH_S)
    return {
        "back": "wpa_state=COMPLETED" in device.ask("status") and device.access_point() == home.bssid,
        "away_s": max([at_s - killed_s for at_s, _ in device.associations(killed_s)], default=0),
        "profiles_changed": device.profiles() != profiles,
    }


def own_roam(air: Air) -> Result:
    """The supplicant roams without being asked by the agent, as firmware does."""
    AccessPoint(air, 1, BACKHAUL_MBPS)
    device = Device(air, 1)
    other = AccessPoint(air, 6, BACKHAUL_MBPS)
    device.start_agent()
    start_s = time.monotonic()
    device.ask_for_roam(other)
    insist_on("the agent to notice", lambda: device.agent.status()["link"] == f"wlan0/{other.bssid}")
    noticed_s = time.monotonic() - device.associations()[-1][0]
    time.sleep(10)
    print(device.agent.verb("doctor").stdout)
    return {"noticed_s": noticed_s, "agent_roams": len(device.attempts(start_s)) - 1}


def beacon(air: Air) -> Result:
    """A bridged access point publishes its load while a download fills its backhaul."""
    point = AccessPoint(air, 1, BACKHAUL_MBPS)
    device = Device(air, 1)
    config = air.write("mosquitto.conf", "user root\nlog_dest none\n")
    point.host.start("mosquitto", "-c", config)
    fork_on(air, point.host, cli.main, ["beacon", "--backhaul-mbps", BACKHAUL_MBPS], air.folder / "log")

    def heard(count: int) -> str:
        words = ("mosquitto_sub", "-h", "127.0.0.1", "-t", topics.load(point.bssid), "-C", count, "-W", 20)
        return point.host.run(*words, check=False).stdout

    insist_on("the beacon", lambda: heard(1))
    with Download(device.host):
        load = StationLoad.model_validate_json(heard(4).splitlines()[-1])
    return {"devices": load.devices or 0, "backhaul_use": load.backhaul_use or 0}


CASES: dict[str, Callable[[Air], Result]] = {
    "dead": partial(bad_backhaul, mbps=0),
    "slow": partial(bad_backhaul, mbps=1),
    "crowd": crowd,
    "healthy": healthy,
    "refused": partial(refusal, more="max_num_sta=0"),
    "unanswered": partial(refusal, more="ignore_assoc_probability=1\nignore_reassoc_probability=1"),
    "wrong-key": partial(refusal, passphrase="another passphrase"),
    "wrong-key-other": partial(refusal, passphrase="another passphrase", ssid="annex"),
    "meanwhile": meanwhile,
    "killed": killed,
    "own-roam": own_roam,
    "beacon": beacon,
    "other-network": partial(bad_backhaul, mbps=0, other_ssid="annex"),
    "networkmanager": partial(bad_backhaul, mbps=0, kind=NetworkManagerDevice),
    "networkmanager-other": partial(bad_backhaul, mbps=0, kind=NetworkManagerDevice, other_ssid="annex"),
}


def run_case(name: str) -> None:
    # The radios of the last case come back once its namespaces are gone.
    insist_on("the radios", lambda: len(list(Path("/sys/class/ieee80211").iterdir())) == RADIOS)
    time.sleep(WATCH_S)  # and forget its access points
    with Air() as air:
        try:
            print(RESULT_MARK + json.dumps([name, CASES[name](air)]))
        finally:
            for log in sorted(Path(tempfile.gettempdir()).glob("*/log")):
                print(log.read_text())


if __name__ == "__main__":
    preload()
    for case in sys.argv[1:]:
        try:
            run_case(case)
        except Exception:  # the others may still tell something
            traceback.print_exc()
