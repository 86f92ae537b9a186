"""Single probes through one link. They need no privilege and no ICMP, and say nothing about the device."""

import asyncio
import errno
import random
import socket
import struct
import time
from contextlib import suppress
from itertools import count

from radio_backends.netlink.interfaces import FAMILIES
from radio_backends.netlink.plan import PROBE_PORTS
from radio_backends.netlink.sockets import CLOSE_WAIT, ESTABLISHED, TCP_INFO, tcp_info
from radio_backends.netlink.targets import Endpoint, Page
from radio_backends.netlink.topology import Way

PACKET_BYTES = {4: 74, 6: 94}  # a TCP packet with no data, at most
RESET_ON_CLOSE = struct.pack("ii", 1, 0)  # one packet, where a polite close takes three
PORT_COUNT = PROBE_PORTS[1] - PROBE_PORTS[0] + 1
_turn = count(random.randrange(PORT_COUNT))


def bound_socket(way: Way, kind: int, protocol: int = 0) -> socket.socket:
    probe = socket.socket(FAMILIES[way.family], kind, protocol)
    try:
        probe.setsockopt(
            socket.SOL_SOCKET, socket.SO_BINDTODEVICE, way.interface.encode(errors="surrogateescape")
        )
    except OSError:
        probe.close()
        raise
    return probe


class Handshake:
    """One TCP handshake. The kernel times it, so a busy event loop does not make it look slow."""

    def __init__(self, way: Way, endpoint: Endpoint) -> None:
        self.endpoint, self.sent_s = endpoint, time.monotonic()
        self.rtt_s: float | None = None
        self.socket: socket.socket | None = None
        self.took_s = 0.0  # or so far, while it is unanswered
        with suppress(OSError):  # a probe that cannot leave is a probe without an answer
            self.socket = bound_socket(way, socket.SOCK_STREAM | socket.SOCK_NONBLOCK)
            self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, RESET_ON_CLOSE)
            bind_port(self.socket, str(way.addresses[0]))
            self.socket.connect((str(endpoint.address), endpoint.target.port))

    def poll(self) -> None:
        if self.rtt_s is None:
            self.took_s = time.monotonic() - self.sent_s
            if self.socket:
                info = tcp_info(self.socket.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, TCP_INFO.size))
                if info.state in (ESTABLISHED, CLOSE_WAIT):
                    self.rtt_s = info.rtt_us / 1e6 or self.took_s
                    # After a second the kernel repeats the question, and times only the last attempt.
                    self.took_s = max(self.rtt_s, self.took_s - info.since_acknowledgement_ms / 1e3 - 0.01)

    async def answered(self, patience_s: float) -> bool:
        while self.took_s < patience_s and self.rtt_s is None:
            await asyncio.sleep(max(0.01, self.took_s / 4))
            self.poll()
        return self.rtt_s is not None

    @property
    def cost_bytes(self) -> int:
        packets = 1 + int(self.took_s) + (0 if self.rtt_s is None else 3)
        return packets * PACKET_BYTES[self.endpoint.address.version]

    def close(self) -> None:
        if self.socket:
            self.socket.close()
            self.socket = None


def bind_port(probe: socket.socket, address: str) -> None:
    """The agent's own packets are known by their ports."""
    for _ in range(PORT_COUNT):
        try:
            return probe.bind((address, PROBE_PORTS[0] + next(_turn) % PORT_COUNT))
        except OSError as error:
            if error.errno != errno.EADDRINUSE:
                raise
    return None


async def fetch(handshake: Handshake, request: bytes, patience_s: float) -> tuple[Page | None, int]:
    """The start of the answer on a connected probe, and the bytes that this added to its cost."""
    assert handshake.socket
    loop, answer = asyncio.get_running_loop(), b""
    with suppress(OSError):
        async with asyncio.timeout(patience_s):
            handshake.socket.send(request)
            answer = await loop.sock_recv(handshake.socket, 2048)
    return Page.parse(answer), len(request) + len(answer) + 5 * PACKET_BYTES[
        handshake.endpoint.address.version
    ]
