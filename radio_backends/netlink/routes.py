"""The kernel's routes."""

import socket
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from ipaddress import IPv4Network, IPv6Network, ip_network

from radio_backends.netlink.interfaces import FAMILIES, Address, address_or_none
from radio_backends.netlink.messages import (
    CREATE,
    REPLACE,
    Netlink,
    number,
    pack_attributes,
    parse_attributes,
    u32,
)

Network = IPv4Network | IPv6Network
EVERYWHERE: dict[int, Network] = {4: IPv4Network("0.0.0.0/0"), 6: IPv6Network("::/0")}
VERSIONS = {int(family): version for version, family in FAMILIES.items()}
MAIN, LOCAL = 254, 255
UNICAST, UNREACHABLE = 1, 7
OURS = 197  # the `protocol` that marks the agent's routes and rules

NEWROUTE, DELROUTE, GETROUTE = 24, 25, 26
ROUTE = struct.Struct("=BBBBBBBBI")  # family, two prefix lengths, tos, table, protocol, scope, type, flags
HOP = struct.Struct("=HBBi")  # length, flags, weight, index
RTA_DST, RTA_OIF, RTA_GATEWAY, RTA_PRIORITY, RTA_PREFSRC, RTA_METRICS, RTA_MULTIPATH = 1, 4, 5, 6, 7, 8, 9
RTA_TABLE, RTA_VIA, RTA_EXPIRES = 15, 18, 23
ONLINK, CLONED, ANY_SCOPE = 0x4, 0x200, 255
MOST_NETWORKS = 256  # a router may know a million


@dataclass(frozen=True, slots=True)
class Hop:
    index: int
    gateway: Address | None = None


@dataclass(frozen=True, slots=True)
class Route:
    destination: Network
    hops: tuple[Hop, ...]
    table: int = MAIN
    metric: int = 0
    protocol: int = 0
    kind: int = UNICAST
    source: Address | None = None
    tuning: bytes | None = None  # MTU and the like, as the kernel packs them

    @property
    def family(self) -> int:
        return self.destination.version


def _gateway(found: dict[int, bytes]) -> Address | None:
    return address_or_none(found.get(RTA_GATEWAY) or found.get(RTA_VIA, b"")[2:])


def _hops(found: dict[int, bytes]) -> Iterator[Hop]:
    if RTA_OIF in found:
        yield Hop(number(found[RTA_OIF]), _gateway(found))
    several = found.get(RTA_MULTIPATH, b"")
    while several:
        length, _, _, index = HOP.unpack_from(several)
        yield Hop(index, _gateway(parse_attributes(several[:length], HOP.size)))
        several = several[length:]


def _route(message: bytes) -> Route:
    family, length, _, _, _, protocol, _, kind, _ = ROUTE.unpack_from(message)
    found = parse_attributes(message, ROUTE.size)
    return Route(
        ip_network((found[RTA_DST], length)) if RTA_DST in found else EVERYWHERE[VERSIONS[family]],
        tuple(_hops(found)) if kind == UNICAST else (),
        number(found[RTA_TABLE]),
        number(found.get(RTA_PRIORITY, u32(0))),
        protocol,
        kind,
        address_or_none(found.get(RTA_PREFSRC)),
        found.get(RTA_METRICS),
    )


def read_routes(kernel: Netlink) -> list[Route]:
    """In the order in which the kernel tries them. Of those to other networks, only the first in `main`."""
    routes, to_networks = [], 0
    for message in kernel.dump(GETROUTE, bytes(ROUTE.size)):
        family, length, _, _, table, _, _, _, flags = ROUTE.unpack_from(message)
        if family not in VERSIONS or table == LOCAL or flags & CLONED:
            continue
        is_to_network = 1 < length < EVERYWHERE[VERSIONS[family]].max_prefixlen
        to_networks += is_to_network and table == MAIN
        if not is_to_network or (table == MAIN and to_networks <= MOST_NETWORKS):
            routes.append(_route(message))
    return routes


def outlet(kernel: Netlink, destination: Address) -> int | None:
    """The interface that a new connection to `destination` would use. Nothing is sent."""
    question = ROUTE.pack(FAMILIES[destination.version], destination.max_prefixlen, 0, 0, 0, 0, 0, 0, 0)
    try:
        answer = kernel.ask(GETROUTE, question + pack_attributes({RTA_DST: destination.packed}))[0]
    except OSError:  # unreachable
        return None
    return next((hop.index for hop in _hops(parse_attributes(answer, ROUTE.size))), None)


def _pack_gateway(hop: Hop, family: int) -> bytes:
    if hop.gateway and hop.gateway.version != family:
        return pack_attributes({RTA_VIA: struct.pack("=H", socket.AF_INET6) + hop.gateway.packed})
    return pack_attributes({RTA_GATEWAY: hop.gateway.packed if hop.gateway else None})


def _pack_hops(route: Route) -> bytes:
    if len(route.hops) == 1 and not route.hops[0].gateway:  # IPv6 refuses this one in the form for several
        return pack_attributes({RTA_OIF: u32(route.hops[0].index)})
    several = b""
    for hop in route.hops:
        via = _pack_gateway(hop, route.family)
        several += HOP.pack(HOP.size + len(via), ONLINK if via else 0, 0, hop.index) + via
    return pack_attributes({RTA_MULTIPATH: several or None})


def _pack_key(route: Route, scope: int) -> bytes:
    family, length = FAMILIES[route.family], route.destination.prefixlen
    return ROUTE.pack(family, length, 0, 0, 0, route.protocol, scope, route.kind, 0) + pack_attributes(
        {
            RTA_DST: route.destination.network_address.packed,
            RTA_TABLE: u32(route.table),
            RTA_PRIORITY: u32(route.metric),
        }
    )


def put_route(kernel: Netlink, route: Route, lifetime_s: int, *, replace: bool = True) -> None:
    """Only IPv6 heeds the lifetime. Without `replace`, an equal route gets it anew and EEXIST is raised."""
    attributes = {
        RTA_PREFSRC: route.source.packed if route.source else None,
        RTA_METRICS: route.tuning,
        RTA_EXPIRES: u32(lifetime_s) if route.family == 6 else None,
    }
    flags = CREATE | REPLACE if replace else CREATE
    kernel.ask(NEWROUTE, _pack_key(route, 0) + _pack_hops(route) + pack_attributes(attributes), flags)


def delete_route(kernel: Netlink, route: Route) -> None:
    kernel.ask(DELROUTE, _pack_key(route, ANY_SCOPE))
