"""What the kernel's tables mean: which interfaces are uplinks, which are tunnels, and what is local."""

import math
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from ipaddress import ip_network

from radio_backends.netlink.interfaces import Address, Interface, OwnAddress, read_addresses, read_interfaces
from radio_backends.netlink.messages import Netlink
from radio_backends.netlink.routes import EVERYWHERE, MAIN, OURS, Hop, Network, Route, read_routes
from radio_backends.netlink.rules import Rule, read_rules

OWN_PREFIX = "rat-"  # of the interfaces that the agent makes
ANCHOR = f"{OWN_PREFIX}anchor"
TUNNEL_KINDS = {"tun", "wireguard", "amneziawg", "ovpn", "ovpn-dco", "xfrm", "vti", "vti6", "ipip", "sit"} | {
    "gre", "gretap", "ip6gre", "ip6gretap", "ip6tnl", "vxlan", "geneve", "l2tpeth",
    "dummy",  # a default route into one is a VPN's kill switch, or its guard against IPv6 leaks
}  # fmt: skip
TUNNEL_NAMES = ("tun", "tap", "wg", "vpn", "ipsec")
ARPHRD_PPP = 512
LEARNED_BY_SYSTEM = {2, 9, 16}  # route protocols: kernel, router advertisement, DHCP
PRIVATE = tuple(map(ip_network, ("10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "fc00::/7")))


@dataclass(frozen=True, slots=True)
class Tables:
    interfaces: Mapping[int, Interface]
    addresses: list[OwnAddress]
    routes: list[Route]
    rules: list[Rule]

    @classmethod
    def read(cls, kernel: Netlink) -> "Tables":
        return cls(read_interfaces(kernel), read_addresses(kernel), read_routes(kernel), read_rules(kernel))


@dataclass(frozen=True, slots=True)
class Way:
    """An uplink's way to the internet for one IP version."""

    interface: str
    hop: Hop
    addresses: tuple[Address, ...]  # the best first
    route: Route | None  # the system's default route, if it has one

    @property
    def family(self) -> int:
        return self.addresses[0].version


@dataclass(frozen=True, slots=True)
class Uplink:
    interface: Interface
    ways: Mapping[int, Way]  # by IP version; empty once it has lost its routes
    subnets: tuple[Network, ...] = ()

    @property
    def metric(self) -> float:
        """Lower is better, in the system's eyes."""
        return next((way.route.metric for way in self.ways.values() if way.route), math.inf)


@dataclass(frozen=True, slots=True)
class Topology:
    uplinks: Mapping[str, Uplink] = field(default_factory=dict)
    tunnels: Mapping[int, Interface] = field(default_factory=dict)
    tunnel_addresses: frozenset[Address] = frozenset()
    local_networks: tuple[Network, ...] = ()  # LANs, and all else that a route of its own ties to one link
    preferred: Mapping[int, str] = field(default_factory=dict)  # by family, the system's first uplink
    vpn_families: frozenset[int] = frozenset()  # where the first default route is not an uplink's
    endpoints: Mapping[Address, str] = field(default_factory=dict)  # the link that each VPN server is tied to
    foreign_rules: tuple[Rule, ...] = ()
    spread_families: frozenset[int] = frozenset()  # where the system ranks several uplinks first

    def is_local(self, address: Address) -> bool:
        nearby = address.is_loopback or address.is_link_local or address.is_multicast
        return nearby or any(address in network for network in self.local_networks)

    def owners(self) -> dict[bytes, str]:
        """The uplink of each of the device's addresses."""
        ways = (way for uplink in self.uplinks.values() for way in uplink.ways.values())
        return {address.packed: way.interface for way in ways for address in way.addresses}

    def way(self, link: str | None, family: int) -> Way | None:
        return self.uplinks[link].ways.get(family) if link and link in self.uplinks else None


def is_private(address: Address) -> bool:
    return any(address in network for network in PRIVATE)


def survey(
    tables: Tables, earlier: Topology, declared: Mapping[str, bool], adopted: Collection[str]
) -> Topology:
    """`declared` overrules what counts as an uplink. An `adopted` one needs no route."""
    main = [
        route
        for route in tables.routes
        if route.table == MAIN
        and route.protocol != OURS
        and all(hop.index in tables.interfaces for hop in route.hops)  # the tables are read one by one
    ]
    defaults = sorted((route for route in main if not route.destination.prefixlen), key=lambda r: r.metric)
    # A VPN keeps its own packets out of its tunnel by a route to its server through a gateway.
    to_hosts = [
        route
        for route in main
        if route.destination.num_addresses == 1 and route.hops and route.protocol not in LEARNED_BY_SYSTEM
    ]
    tunnels = {
        index: interface
        for index, interface in tables.interfaces.items()
        if not (interface.name.startswith(OWN_PREFIX) or interface.name in adopted)
        and not declared.get(interface.name, not _is_tunnel(interface, to_hosts, earlier))
    }
    tunnel_addresses = frozenset(own.address.ip for own in tables.addresses if own.index in tunnels)
    tunnelling = any(not address.is_link_local for address in tunnel_addresses)
    to_hosts = [route for route in to_hosts if tunnelling and route.hops[0].index not in tunnels]

    ways: dict[tuple[int, int], tuple[Hop, Route | None]] = {}
    for route in defaults:
        for hop in route.hops:
            ways.setdefault((hop.index, route.family), (hop, route))
    vpn_families = frozenset(_taken_families(defaults, tunnels))
    for route in to_hosts:
        if route.family in vpn_families and route.hops[0].gateway:  # the VPN may have removed the default
            ways.setdefault((route.hops[0].index, route.family), (route.hops[0], None))
    for index, interface in tables.interfaces.items():
        for family in EVERYWHERE if interface.name in adopted else ():
            ways.setdefault((index, family), (Hop(index), None))

    uplinks = {
        interface.name: uplink
        for index, interface in tables.interfaces.items()
        if index not in tunnels
        and (interface.name in adopted or not interface.name.startswith(OWN_PREFIX))
        and ((uplink := _uplink(interface, tables.addresses, ways)).ways or interface.name in earlier.uplinks)
    }
    names = {uplink.interface.index: name for name, uplink in uplinks.items()}
    preferred: dict[int, str] = {}
    for route in defaults:
        if route.hops and route.hops[0].index in names:
            preferred.setdefault(route.family, names[route.hops[0].index])
    # The kernel drops a VPN's route to its server along with the link's address, but the VPN still needs it.
    endpoints = {
        server: link
        for server, link in earlier.endpoints.items()
        if tunnelling and (link not in uplinks or server.version not in uplinks[link].ways)
    }
    endpoints = dict.fromkeys(endpoints, "") | {
        route.destination.network_address: names[route.hops[0].index]
        for route in reversed(to_hosts)
        if route.hops[0].index in names
    }
    lans = [own.address.network for own in tables.addresses if own.index not in tunnels]
    endpoints = {server: link for server, link in endpoints.items() if not any(server in lan for lan in lans)}
    intranets = [
        route.destination
        for route in main
        if route.destination.prefixlen > 1 and route.hops and route.hops[0].index not in tunnels
        if not (route.destination.num_addresses == 1 and route.destination.network_address in endpoints)
    ]
    return Topology(
        uplinks,
        tunnels,
        tunnel_addresses,
        tuple(dict.fromkeys(lans + intranets)),
        preferred,
        vpn_families,
        endpoints,
        tuple(rule for rule in tables.rules if rule.protocol != OURS),
        frozenset(_spread_families(defaults, names)),
    )


def _is_tunnel(interface: Interface, to_hosts: list[Route], earlier: Topology) -> bool:
    if interface.hardware_type == ARPHRD_PPP:
        # PPP carries modems and DSL, but also VPNs. Those come with a route to their server.
        if interface.index in earlier.tunnels or interface.name in earlier.uplinks:
            return interface.index in earlier.tunnels
        return any(route.hops[0].index != interface.index and route.hops[0].gateway for route in to_hosts)
    return interface.kind in TUNNEL_KINDS or interface.name.startswith(TUNNEL_NAMES)


def _taken_families(defaults: list[Route], tunnels: Collection[int]) -> Iterator[int]:
    for family in EVERYWHERE:
        first = next((route for route in defaults if route.family == family), None)
        if first and (not first.hops or first.hops[0].index in tunnels):
            yield family


def _spread_families(defaults: list[Route], uplinks: Collection[int]) -> Iterator[int]:
    """By one route with several hops, or by routes of one metric, among which the kernel picks."""
    for family in EVERYWHERE:
        routes = [route for route in defaults if route.family == family]
        first = {hop.index for route in routes if route.metric == routes[0].metric for hop in route.hops}
        if len(first.intersection(uplinks)) > 1:
            yield family


def _uplink(
    interface: Interface,
    addresses: list[OwnAddress],
    hops: Mapping[tuple[int, int], tuple[Hop, Route | None]],
) -> Uplink:
    own = [each for each in addresses if each.index == interface.index and not each.address.is_link_local]
    ways = {}
    for family in EVERYWHERE:
        usable = [each for each in own if each.address.version == family]
        if usable and (interface.index, family) in hops:
            hop, route = hops[interface.index, family]
            usable.sort(key=lambda each: _demerits(each, hop, route))
            ways[family] = Way(interface.name, hop, tuple(each.address.ip for each in usable), route)
    return Uplink(interface, ways, tuple(each.address.network for each in own))


def _demerits(own: OwnAddress, hop: Hop, route: Route | None) -> tuple[bool, ...]:
    beside_gateway = hop.gateway is not None and hop.gateway in own.address.network
    address = own.address.ip
    return not (route and route.source == address), own.deprecated, not beside_gateway, is_private(address)
