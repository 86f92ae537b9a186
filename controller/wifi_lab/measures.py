"""Inside the virtual machine: what the cases measure."""

import math
import os
import time
from collections.abc import Sequence
from pathlib import Path

from controller.lab.traffic import Download
from controller.wifi_lab.air import AccessPoint
from controller.wifi_lab.devices import Device

PACKET_BYTES = 1000  # a download's, and not a probe's


def mbps_over(downloads: Sequence[Download], seconds: float) -> float:
    start_s, start_bytes = time.monotonic(), sum(each.received_bytes for each in downloads)
    time.sleep(seconds)
    return (
        (sum(each.received_bytes for each in downloads) - start_bytes) * 8e-6 / (time.monotonic() - start_s)
    )


def longest_stalls_s(device: Device, download: Download, seconds: float) -> tuple[float, float]:
    """Of the packets at the radio, and of what the program reads, which also waits for each lost packet."""
    start_s = time.monotonic()
    moved_s, longest_s, earlier_bytes = [start_s] * 2, [0.0] * 2, [0, 0]
    with Path(f"/proc/{device.host.pid}/root/sys/class/net/wlan0/statistics/rx_bytes").open() as counter:
        while (now_s := time.monotonic()) < start_s + seconds:
            at_radio_bytes = int(os.pread(counter.fileno(), 32, 0))
            for at, count_bytes in enumerate((at_radio_bytes, download.received_bytes)):
                longest_s[at] = max(longest_s[at], now_s - moved_s[at])
                if count_bytes >= earlier_bytes[at] + PACKET_BYTES:
                    moved_s[at], earlier_bytes[at] = now_s, count_bytes
            time.sleep(0.02)
    return longest_s[0], longest_s[1]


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
