"""A wire with delay and jitter, for kernels without netem. It runs as a process between two tun devices."""

import os
import random
import select
import sys
import time
from collections import deque
from contextlib import suppress

from controller.lab.hosts import Host
from radio_backends.netlink.tun import open_tun


def delayed_wire(
    one: Host, one_interface: str, other: Host, other_interface: str, rtt_ms: float, jitter_ms: float
) -> None:
    """Each round trip takes `rtt_ms`, give or take up to `jitter_ms`. Packets keep their order."""
    ends = [one.call(lambda: open_tun(one_interface)), other.call(lambda: open_tun(other_interface))]
    one.start(sys.executable, "-m", __name__, *ends, rtt_ms / 2000, jitter_ms / 2000, pass_fds=ends)
    for end in ends:
        os.close(end)
    one.ip(f"link set dev {one_interface} up")
    other.ip(f"link set dev {other_interface} up")


def carry(one: int, other: int, delay_s: float, jitter_s: float) -> None:
    bound_for: dict[int, deque[tuple[float, bytes]]] = {one: deque(), other: deque()}
    while True:
        due_s = min((queue[0][0] for queue in bound_for.values() if queue), default=time.monotonic() + 60)
        for end in select.select([one, other], [], [], max(0, due_s - time.monotonic()))[0]:
            arrival_s = time.monotonic() + delay_s + random.uniform(-jitter_s, jitter_s)
            bound_for[other if end == one else one].append((arrival_s, os.read(end, 65536)))
        for end, queue in bound_for.items():
            while queue and queue[0][0] <= time.monotonic():
                with suppress(OSError):  # the interface is down
                    os.write(end, queue.popleft()[1])


if __name__ == "__main__":
    with suppress(KeyboardInterrupt, OSError):  # the lab ended, or an end was unplugged
        carry(int(sys.argv[1]), int(sys.argv[2]), float(sys.argv[3]), float(sys.argv[4]))
