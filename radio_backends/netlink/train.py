"""A spare link's capacity, from how far its bottleneck spreads a short train of pings."""

import os
import select
import socket
import struct
import time
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise

from radio_backends.netlink.interfaces import Address
from radio_backends.netlink.probes import bound_socket
from radio_backends.netlink.topology import Way

PAYLOAD_BYTES, FRAME_BYTES = 1200, 1250  # fits the least MTU of IPv6
ICMP = {4: (socket.IPPROTO_ICMP, 8, 0), 6: (socket.IPPROTO_ICMPV6, 128, 129)}  # protocol, request, reply
SO_TIMESTAMPNS = 35
TIMESPEC = struct.Struct("@ll")


@dataclass(frozen=True, slots=True)
class Train:
    sent: int
    arrivals_s: tuple[float, ...]
    sending_s: float  # longer than planned if the processor was busy

    @property
    def cost_bytes(self) -> int:
        return (self.sent + len(self.arrivals_s)) * FRAME_BYTES

    @property
    def mbps(self) -> float | None:
        """The slower direction's rate. A shaper lets the first packets through at once: they don't count."""
        tail = self.arrivals_s[len(self.arrivals_s) * 2 // 3 :]
        if len(tail) < 4 or tail[-1] <= tail[0]:
            return None
        return (len(tail) - 1) * FRAME_BYTES * 8e-6 / (tail[-1] - tail[0])

    def is_slower_than(self, mbps: float) -> bool:
        """Even a train that was mostly dropped shows this, in how long its last packet took."""
        return len(self.arrivals_s) >= 2 and FRAME_BYTES * 8e-6 / mbps < min(
            after - before for before, after in pairwise(self.arrivals_s[-3:])
        )


def send_train(way: Way, target: Address, packets: int, mbps: float, patience_s: float) -> Train:
    """Blocks. Nothing arrives where ICMP is blocked, or this process may not send it."""
    protocol, request, reply = ICMP[way.family]
    payload, sent, arrivals_s = os.urandom(PAYLOAD_BYTES), 0, list[float]()
    sending_s = 0.0

    def collect(wait_s: float) -> None:
        """The kernel stamps each arrival, so it need not be read at once."""
        until_s = time.monotonic() + wait_s
        while len(arrivals_s) < packets and readable.poll(max(0, until_s - time.monotonic()) * 1000):
            data, stamps, _, _ = ping.recvmsg(2048, 64)
            if data.endswith(payload) and data[-PAYLOAD_BYTES - 8] == reply:
                seconds, nanoseconds = TIMESPEC.unpack(stamps[0][2])
                arrivals_s.append(seconds % 1_000_000 + nanoseconds / 1e9)
                until_s = time.monotonic() + wait_s

    with suppress(OSError), ping_socket(way, protocol) as ping:
        ping.setsockopt(socket.SOL_SOCKET, SO_TIMESTAMPNS, 1)
        ping.connect((str(target), 0))
        readable = select.poll()  # `select` refuses descriptors above 1023
        readable.register(ping, select.POLLIN)
        start_s = time.monotonic()
        while sent < packets:
            # `poll` counts in milliseconds, which is too coarse for pacing.
            if (early_s := start_s + sent * FRAME_BYTES * 8e-6 / mbps - time.monotonic()) > 0:
                time.sleep(early_s)
            ping.send(_echo(request, sent, payload))
            sent, sending_s = sent + 1, time.monotonic() - start_s
            collect(0)
        collect(patience_s)
    return Train(sent, tuple(arrivals_s), sending_s)


def ping_socket(way: Way, protocol: int) -> socket.socket:
    try:
        return bound_socket(way, socket.SOCK_DGRAM, protocol)
    except PermissionError:  # net.ipv4.ping_group_range leaves this user out
        return bound_socket(way, socket.SOCK_RAW, protocol)


def _echo(kind: int, sequence: int, payload: bytes) -> bytes:
    rest = payload[:2] + sequence.to_bytes(2) + payload
    checksum = -int.from_bytes(bytes([kind, 0]) + rest) % 0xFFFF
    return bytes([kind, 0]) + checksum.to_bytes(2) + rest
