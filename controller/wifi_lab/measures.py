"""Inside the virtual machine: what the cases measure."""

import math
import time
from collections.abc import Sequence

from controller.lab.traffic import Download
from controller.wifi_lab.air import AccessPoint
from controller.wifi_lab.devices import Device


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


def head_counts(devices: Sequence[Device], point: AccessPoint, since_s: float) -> list[tuple[float, int]]:
    """How many of them were on it: at first all, and then after each roam, with its delay."""
    roams = sorted(
        (at_s, each.address, bssid) for each in devices for at_s, bssid in each.associations(since_s)
    )
    places = {device.address: point.bssid for device in devices}
    counts = [(0.0, len(devices))]
    for at_s, address, bssid in roams:
        places[address] = bssid
        counts.append((at_s - since_s, list(places.values()).count(point.bssid)))
    return counts
