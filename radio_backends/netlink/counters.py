"""The kernel's totals of each interface's traffic."""

import os
from collections.abc import Container
from typing import NamedTuple

#: Not /sys, which in a container may describe another network namespace.
COUNTERS_FILE = "/proc/thread-self/net/dev"


class Counters(NamedTuple):
    received_bytes: int
    received_packets: int
    sent_bytes: int
    sent_packets: int


def parse_counters(table: bytes, interfaces: Container[str]) -> dict[str, Counters]:
    counters = {}
    for line in table.split(b"\n")[2:]:
        label, _, figures = line.partition(b":")
        if (name := os.fsdecode(label.strip())) in interfaces:
            fields = figures.split()
            counters[name] = Counters(int(fields[0]), int(fields[1]), int(fields[8]), int(fields[9]))
    return counters
