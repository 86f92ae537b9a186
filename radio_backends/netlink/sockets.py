"""The kernel's view of every program's connections (sock_diag)."""

import errno
import socket
import struct
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from radio_backends.netlink.messages import Netlink, parse_attributes

NETLINK_SOCK_DIAG, BY_FAMILY, DESTROY = 4, 20, 21
ESTABLISHED, SYN_SENT, FIN_WAIT1, CLOSE_WAIT = 1, 2, 4, 8
OPEN_STATES = sum(1 << state for state in (ESTABLISHED, SYN_SENT, FIN_WAIT1, CLOSE_WAIT))
QUESTION = struct.Struct("=BBBxI")  # family, transport, wanted extensions, states; then an identity
IDENTITY = slice(4, 52)  # two ports, two addresses, an interface and a cookie
ATTRIBUTES_AT, INFO = 72, 2
MAPPED_IPV4 = bytes(10) + b"\xff\xff"
TCP_INFO = struct.Struct("=B23xI24xII8xI48xQQ8xIII36xI28xI")


class TcpInfo(NamedTuple):
    """The part of `struct tcp_info` that the agent reads."""

    state: int
    unacknowledged_segments: int
    since_data_ms: int
    since_acknowledgement_ms: int
    rtt_us: int
    acknowledged_bytes: int
    received_bytes: int
    unsent_bytes: int
    least_rtt_us: int
    received_segments: int  # with data, in order or not
    delivered_segments: int  # likewise, of those that it sent
    reordered_segments: int  # those that arrived after a gap


class Connection(NamedTuple):
    family: int  # the socket's AF_*, which may be IPv6 for IPv4 addresses
    transport: int
    identity: bytes
    local: bytes
    peer: bytes
    info: TcpInfo | None

    @property
    def local_port(self) -> int:
        return int.from_bytes(self.identity[:2])


def tcp_info(data: bytes) -> TcpInfo:
    return TcpInfo._make(TCP_INFO.unpack_from(data))


def _address(family: int, data: bytes) -> bytes:
    return data[:4] if family == socket.AF_INET else data.removeprefix(MAPPED_IPV4)


class Sockets(Netlink):
    def __init__(self) -> None:
        super().__init__(NETLINK_SOCK_DIAG)

    def connections(self, transport: int = socket.IPPROTO_TCP) -> Iterator[Connection]:
        """Connected sockets. There are none where the kernel lacks the family or its diag module."""
        for family in (socket.AF_INET, socket.AF_INET6):
            question = QUESTION.pack(family, transport, 1 << (INFO - 1), OPEN_STATES) + bytes(48)
            with suppress(FileNotFoundError):
                for message in self.dump(BY_FAMILY, question):
                    info = parse_attributes(message, ATTRIBUTES_AT).get(INFO)
                    local, peer = _address(family, message[8:24]), _address(family, message[24:40])
                    identity = message[IDENTITY]
                    yield Connection(
                        family, transport, identity, local, peer, tcp_info(info) if info else None
                    )

    def end(self, connection: Connection) -> bool:
        """Gives the connection's program an error. False if it had ended, or the kernel cannot do that."""
        try:
            self.ask(
                DESTROY, QUESTION.pack(connection.family, connection.transport, 0, 0) + connection.identity
            )
        except OSError:
            return False
        return True

    def can_end(self) -> bool:
        """False if the kernel lacks the means. It is asked about a connection that cannot exist."""
        try:
            self.ask(DESTROY, QUESTION.pack(socket.AF_INET, socket.IPPROTO_TCP, 0, 0) + bytes(48))
        except OSError as error:
            return error.errno != errno.EOPNOTSUPP
        return True
