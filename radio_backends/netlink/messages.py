"""Netlink's framing. pyroute2 would do this too, but its import alone costs 13 MB and 0.1 s."""

import os
import socket
import struct
from collections.abc import Iterator, Mapping
from itertools import count

HEADER = struct.Struct("=IHHII")  # length, kind, flags, sequence, port
ATTRIBUTE = struct.Struct("=HH")  # length, kind
REQUEST, ACKNOWLEDGE, REPLACE, CREATE, DUMP = 0x1, 0x4, 0x100, 0x400, 0x300
ERROR, DONE = 2, 3
KIND_MASK = 0x3FFF  # without the flags for nesting and byte order


def u32(value: int) -> bytes:
    return struct.pack("=I", value)


def number(data: bytes) -> int:
    return int(struct.unpack_from("=I", data)[0])


def text(data: bytes) -> str:
    return os.fsdecode(data.partition(b"\0")[0])


def pack_attributes(attributes: Mapping[int, bytes | None]) -> bytes:
    """Those that are None are left out."""
    return b"".join(
        ATTRIBUTE.pack(ATTRIBUTE.size + len(value), kind) + value + bytes(-len(value) % 4)
        for kind, value in attributes.items()
        if value is not None
    )


def parse_attributes(data: bytes, start: int = 0) -> dict[int, bytes]:
    attributes = {}
    while start + ATTRIBUTE.size <= len(data):
        length, kind = ATTRIBUTE.unpack_from(data, start)
        attributes[kind & KIND_MASK] = data[start + ATTRIBUTE.size : start + length]
        start += max(ATTRIBUTE.size, length + -length % 4)
    return attributes


class Netlink:
    """Asks the kernel, which answers at once. Its refusals are raised as `OSError`."""

    def __init__(self, protocol: int = socket.NETLINK_ROUTE) -> None:
        self._socket = socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, protocol)
        # The news of a change carries its number, and wireguard-go takes low ones for answers to itself.
        self._sequence = count(1 << 20)

    def close(self) -> None:
        self._socket.close()

    def ask(self, kind: int, body: bytes, flags: int = 0) -> list[bytes]:
        return list(self._exchange(kind, body, flags | ACKNOWLEDGE))

    def dump(self, kind: int, body: bytes) -> Iterator[bytes]:
        """Must be read to its end before the next question."""
        return self._exchange(kind, body, DUMP)

    def _exchange(self, kind: int, body: bytes, flags: int) -> Iterator[bytes]:
        sequence = next(self._sequence) & 0xFFFFFFFF
        self._socket.send(HEADER.pack(HEADER.size + len(body), kind, flags | REQUEST, sequence, 0) + body)
        while True:
            data, start = self._socket.recv(65536), 0
            while start < len(data):
                length, answer, _, answered, _ = HEADER.unpack_from(data, start)
                payload = data[start + HEADER.size : start + length]
                start += length + -length % 4
                if answered != sequence:
                    continue
                if answer in (ERROR, DONE):
                    if code := -struct.unpack_from("=i", payload)[0]:
                        raise OSError(code, os.strerror(code))
                    return
                yield payload
