"""What both ends share: a tun device, and its packets in WebSocket messages."""

import asyncio
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from ipaddress import IPv4Address, IPv4Network
from typing import Literal

from aiohttp import ClientWebSocketResponse, WSMsgType, web
from pydantic import BaseModel

from radio_backends.netlink.tun import open_tun
from radio_backends.wrapper import stop

OFFER_PATH, TUNNEL_PATH = "/1/lends", "/1/lend"
# The far end of the range reserved for benchmarks: no LAN, provider or common VPN uses it.
NETWORK = IPv4Network("198.19.255.0/27")
LENDER, *BORROWERS = NETWORK.hosts()

SYSTEM_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

MAX_PACKET_BYTES = 1500
BATCH = 32
MAX_MESSAGE_BYTES = BATCH * MAX_PACKET_BYTES + 1
QUEUED_PACKETS = 128
HEARTBEAT_S = 2.0
HEADER_BYTES = 20
PROTOCOL, ICMP = 9, 1
SOURCE, DESTINATION = slice(12, 16), slice(16, 20)

Socket = web.WebSocketResponse | ClientWebSocketResponse


class Lease(BaseModel):
    """The lender's first message."""

    version: Literal[1] = 1
    address: IPv4Address


def packets_in(message: bytes) -> Iterator[bytes]:
    """IPv4 packets, each as long as its header says. Anything else ends the message."""
    start = 0
    while len(message) - start >= HEADER_BYTES and message[start] >> 4 == 4:
        size = int.from_bytes(message[start + 2 : start + 4], "big")
        if not HEADER_BYTES <= size <= min(MAX_PACKET_BYTES, len(message) - start):
            return
        yield message[start : start + size]
        start += size


@contextmanager
def tun_device(name: str, receive: Callable[[bytes], None]) -> Iterator[Callable[[bytes], None]]:
    """Hands `receive` the IPv4 packets that the kernel routes to it, and yields the way to send it some."""
    descriptor, loop = open_tun(name), asyncio.get_running_loop()
    is_open = True

    def read() -> None:
        try:
            for _ in range(BATCH):
                for packet in packets_in(os.read(descriptor, MAX_PACKET_BYTES)):
                    receive(packet)
        except BlockingIOError:
            pass
        except OSError:  # somebody deleted the interface
            loop.remove_reader(descriptor)

    def write(packet: bytes) -> None:
        if is_open:  # afterwards the descriptor may be another file's
            with suppress(OSError):
                os.write(descriptor, packet)

    os.set_blocking(descriptor, False)
    loop.add_reader(descriptor, read)
    try:
        yield write
    finally:
        is_open = False
        loop.remove_reader(descriptor)
        os.close(descriptor)


class Pipe:
    """One borrower's packets, at either end. Like a router, it drops what it cannot send in time."""

    def __init__(self, socket: Socket) -> None:
        self.socket = socket
        self.carried_bytes = 0
        self._waiting: asyncio.Queue[bytes] = asyncio.Queue(QUEUED_PACKETS)

    def send(self, packet: bytes) -> None:
        with suppress(asyncio.QueueFull):
            self._waiting.put_nowait(packet)

    async def carry(self, deliver: Callable[[bytes], None], field: slice, address: IPv4Address) -> None:
        """Runs until the other end leaves. Delivers only packets that hold the borrower's `address`."""
        sending, expected = asyncio.create_task(self._keep_sending()), address.packed
        try:
            while (message := await self.socket.receive()).type is WSMsgType.BINARY:
                self.carried_bytes += len(message.data)
                for packet in packets_in(message.data):
                    if packet[field] == expected:
                        deliver(packet)
                await asyncio.sleep(0)  # a full receive buffer must not keep the loop from deciding
        finally:
            await stop(sending)

    async def _keep_sending(self) -> None:
        with suppress(ConnectionError):
            while True:
                packets = [await self._waiting.get()]
                packets += [self._waiting.get_nowait() for _ in range(min(BATCH - 1, self._waiting.qsize()))]
                self.carried_bytes += sum(map(len, packets))
                await self.socket.send_bytes(b"".join(packets))
