"""Inside the virtual machine: the experiments. Each tries wpa_supplicant alone first, and then the agent."""

import json
import math
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from agent.mqtt import topics
from controller.lab.traffic import Download
from controller.wifi_lab.air import PASSPHRASE, AccessPoint, Air, insist_on
from controller.wifi_lab.devices import Device, NetworkManagerDevice
from controller.wifi_lab.machine import RADIOS
from radio_backends.load import StationLoad

Result = dict[str, float]
RESULT_MARK = "result: "
BACKHAUL_MBPS = 4
#: Longer than the kernel remembers a scan, so the agent has to find the other access point by itself.
WATCH_S = 31


def mbps_over(downloads: Sequence[Download], seconds: float) -> float:
    start_s, start_bytes = time.monotonic(), sum(each.received_bytes for each in downloads)
    time.sleep(seconds)
    return (
        (sum(each.received_bytes for each in downloads) - start_bytes) * 8e-6 / (time.monotonic() - start_s)
    )


def longest_stall_s(download: Download, seconds: float) -> float:
    start_s = moved_s = time.monotonic()
    longest_s, received_bytes = 0.0, download.received_bytes
    while (now_s := time.monotonic()) < start_s + seconds:
        longest_s = max(longest_s, now_s - moved_s)
        if download.received_bytes != received_bytes:
            moved_s, received_bytes = now_s, download.received_bytes
        time.sleep(0.02)
    return longest_s


def seconds_until_on(device: Device, point: AccessPoint, since_s: float) -> float:
    arrivals = (at_s for at_s, bssid in device.associations(since_s) if bssid == point.bssid)
    return next(arrivals, math.inf) - since_s


def bad_backhaul(air: Air, mbps: float, kind: type[Device] = Device, other_ssid: str = "lab") -> Result:
    """The stronger access point's backhaul dies or slows down, and a download begins."""
    strong = AccessPoint(air, 1, BACKHAUL_MBPS)
    device = kind(air, 1, tuple(dict.fromkeys(["lab", other_ssid])))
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
    return {
        "alone_mbps": alone_mbps,
        "alone_on_first": alone_on_first,
        "early_mbps": early_mbps,
        "agent_mbps": agent_mbps,
        "agent_on_first": Counter(device.access_point() for device in devices)[first.bssid],
        "roams": sum(len(device.associations(start_s)) for device in devices),
        "later_roams": sum(len(device.associations(settled_s)) for device in devices),
    }


def healthy(air: Air) -> Result:
    """A download on a line slow enough to make the agent look around."""
    AccessPoint(air, 1, 1)
    device = Device(air, 1)
    with Download(device.host) as download:
        time.sleep(3)
        alone_stall_s = longest_stall_s(download, 15)
        device.ask("scan")
        full_scan_stall_s = longest_stall_s(download, 15)
    device.start_agent()
    with Download(device.host) as download:
        start_s, agent_stall_s = time.monotonic(), longest_stall_s(download, 600)
    return {
        "alone_stall_s": alone_stall_s,
        "full_scan_stall_s": full_scan_stall_s,
        "agent_stall_s": agent_stall_s,
        "roams": len(device.attempts(start_s)),
        "scans": device.agent.status()["radio"]["wifi"]["wlan0"]["scans"],
    }


def refusal(air: Air, passphrase: str = PASSPHRASE, more: str = "") -> Result:
    """A slow access point, and beside it one that will not have us."""
    home = AccessPoint(air, 1, 1)
    device = Device(air, 1)
    closed = AccessPoint(air, 6, BACKHAUL_MBPS, power_dbm=1, passphrase=passphrase, more=more)

    def absences_s(since_s: float) -> list[float]:
        departures = [at_s for at_s, bssid in device.attempts(since_s) if bssid == closed.bssid]
        return [seconds_until_on(device, home, at_s) for at_s in departures]

    start_s = time.monotonic()
    device.ask_for_roam(closed)
    time.sleep(WATCH_S)
    alone_s = max(absences_s(start_s), default=math.nan)
    start_s = time.monotonic()
    device.start_agent()
    with Download(device.host):
        time.sleep(2 * WATCH_S)
        insist_on("the last return", lambda: math.inf not in absences_s(start_s))
    absences = absences_s(start_s)
    return {"alone_s": alone_s, "agent_s": max(absences, default=math.nan), "attempts": len(absences)}


def own_roam(air: Air) -> Result:
    """The supplicant roams without being asked by the agent, as firmware does."""
    AccessPoint(air, 1, BACKHAUL_MBPS)
    device = Device(air, 1)
    other = AccessPoint(air, 6, BACKHAUL_MBPS)
    device.start_agent()
    device.ask_for_roam(other)
    insist_on("the agent to notice", lambda: device.agent.status()["link"] == f"wlan0/{other.bssid}")
    noticed_s = time.monotonic() - device.associations()[-1][0]
    time.sleep(10)
    print(device.agent.verb("doctor").stdout)
    return {"noticed_s": noticed_s, "undone": device.access_point() != other.bssid}


def beacon(air: Air) -> Result:
    """A bridged access point publishes its load while a download fills its backhaul."""
    point = AccessPoint(air, 1, BACKHAUL_MBPS)
    device = Device(air, 1)
    config = air.write("mosquitto.conf", "user root\nlog_dest none\n")
    point.host.start("mosquitto", "-c", config)
    point.host.start(sys.executable, "-m", "controller", "beacon", "--backhaul-mbps", BACKHAUL_MBPS)

    def heard(count: int) -> str:
        words = ("mosquitto_sub", "-t", topics.load(point.bssid), "-C", count, "-W", 20)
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
    "unanswered": partial(refusal, more="ignore_assoc_probability=1"),
    "wrong-key": partial(refusal, passphrase="another passphrase"),
    "own-roam": own_roam,
    "beacon": beacon,
    "other-network": partial(bad_backhaul, mbps=0, other_ssid="annex"),
    "networkmanager": partial(bad_backhaul, mbps=0, kind=NetworkManagerDevice),
    "networkmanager-other": partial(bad_backhaul, mbps=0, kind=NetworkManagerDevice, other_ssid="annex"),
}

if __name__ == "__main__":
    for name in sys.argv[1:]:
        # The radios of the last case come back once its namespaces are gone.
        insist_on("the radios", lambda: len(list(Path("/sys/class/ieee80211").iterdir())) == RADIOS)
        with Air() as case_air:
            try:
                print(RESULT_MARK + json.dumps([name, CASES[name](case_air)]))
            finally:
                for log in sorted(Path(tempfile.gettempdir()).glob("rat-lab-*/log")):
                    print(log.read_text())
