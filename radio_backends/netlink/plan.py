"""The routes and rules that send traffic where it is wanted. No I/O.

The main table is never changed. The agent's rules stand just ahead of it, and so behind those of every VPN:

1. `main`, without its default routes: LANs, containers, and VPNs that use two /1 routes.
2. `main`, without the routes of uplinks: a VPN's default route, from the instant at which it is added.
3. For each other link, its table, for the connections that it already carries.
4. The chosen link's table.

While the choice is the system's own there are no rules at all.
"""

import socket
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from ipaddress import ip_address

from radio_backends.netlink.interfaces import Address
from radio_backends.netlink.routes import EVERYWHERE, MAIN, OURS, UNREACHABLE, Hop, Route
from radio_backends.netlink.rules import Rule
from radio_backends.netlink.sockets import Connection
from radio_backends.netlink.topology import Topology, Way

PRIORITY = 32765  # the last before `main`
NOWHERE = 0x52410000  # the table that refuses traffic; links' tables follow it
UPLINK_GROUP = 0x5241
PROBE_PORTS = (65024, 65279)  # above those that the kernel hands out
MAX_CONNECTION_RULES = 64


@dataclass(frozen=True, slots=True)
class Wishes:
    outlets: Mapping[int, str | None] = field(default_factory=dict)  # by family; None refuses its traffic
    detours: Mapping[Address, str] = field(default_factory=dict)  # single hosts, and the link for each
    lingering: Sequence[Connection] = ()
    filtered: Collection[str] = ()  # links whose strict rp_filter would drop the answers to probes


@dataclass(slots=True)
class Plan:
    routes: list[Route] = field(default_factory=list)
    rules: list[Rule] = field(default_factory=list)  # in the kernel's order
    grouped: set[int] = field(default_factory=set)  # interfaces to put in `UPLINK_GROUP`


def table_of(way: Way | None) -> int:
    return NOWHERE + 1 + way.hop.index % 0xFFFF if way else NOWHERE


def make_plan(topology: Topology, wishes: Wishes, anchor: int | None) -> Plan:
    plan = Plan()
    for family in EVERYWHERE:
        ways = [uplink.ways[family] for uplink in topology.uplinks.values() if family in uplink.ways]
        lingering = [each for each in wishes.lingering if ip_address(each.local).version == family]
        rules = [*_probe_rules(topology, ways, wishes), *_detour_rules(topology, family, wishes, lingering)]
        usual = topology.preferred.get(family)
        chosen = wishes.outlets.get(family, usual)
        is_open = usual is None or family in topology.spread_families  # the system has made no one choice
        if (chosen != usual or lingering or (is_open and family in wishes.outlets)) and ways:
            block = list(_default_rules(topology, family, ways, chosen, lingering))
            rules += _for_marked_tunnels(topology, family, block)
            rules += block if family not in topology.vpn_families else []
        if any(rule.ignores_group is not None for rule in rules):
            plan.grouped |= {way.hop.index for way in ways}
        plan.rules += sorted(rules, key=lambda rule: rule.priority)
        tables = {rule.table for rule in rules}
        plan.routes += [_default_route(way, anchor) for way in ways if table_of(way) in tables]
        if NOWHERE in tables:
            plan.routes.append(Route(EVERYWHERE[family], (), NOWHERE, 1, OURS, UNREACHABLE))
    return plan


def _default_route(way: Way, anchor: int | None) -> Route:
    # The kernel removes an IPv4 route with any of its interfaces, so an unused hop on the anchor makes the
    # route end with the daemon. IPv6 routes expire instead.
    hops = (way.hop, Hop(anchor)) if anchor and way.family == 4 else (way.hop,)
    route = Route(EVERYWHERE[way.family], hops, table_of(way), 1, OURS)
    return replace(route, source=way.route.source, tuning=way.route.tuning) if way.route else route


def _probe_rules(topology: Topology, ways: list[Way], wishes: Wishes) -> Iterator[Rule]:
    """Probes are bound to their link, which is enough unless it has no route or filters their answers."""
    for way in ways:
        if way.route is None or (way.family == 4 and way.interface in wishes.filtered):
            others = (rule.priority for rule in topology.foreign_rules if rule.family == way.family)
            first = min((priority for priority in others if priority > 1), default=PRIORITY + 1) - 1
            yield Rule(
                way.family, first, table_of(way), way.addresses[0], None, socket.IPPROTO_TCP, PROBE_PORTS
            )


def _detour_rules(
    topology: Topology, family: int, wishes: Wishes, lingering: list[Connection]
) -> Iterator[Rule]:
    for host, link in wishes.detours.items():
        if host.version == family and (way := topology.way(link, family)):
            yield from _connection_rules(topology, [each for each in lingering if each.peer == host.packed])
            yield Rule(family, PRIORITY, table_of(way), destination=host)


def _connection_rules(topology: Topology, connections: list[Connection]) -> Iterator[Rule]:
    for connection in connections[:MAX_CONNECTION_RULES]:
        local, peer, port = ip_address(connection.local), ip_address(connection.peer), connection.local_port
        if port < 0xFFFF and (way := topology.way(topology.owners().get(local.packed), local.version)):
            yield Rule(
                local.version, PRIORITY, table_of(way), local, peer, connection.transport, (port, port)
            )


def _default_rules(
    topology: Topology, family: int, ways: list[Way], chosen: str | None, lingering: list[Connection]
) -> Iterator[Rule]:
    usual = topology.uplinks.get(topology.preferred.get(family, ""))
    yield Rule(family, PRIORITY, MAIN, ignores_default=True)
    yield Rule(family, PRIORITY, MAIN, ignores_group=(usual and usual.interface.group) or UPLINK_GROUP)
    for way in ways:
        for address in way.addresses if way.interface != chosen else ():
            yield Rule(family, PRIORITY, table_of(way), address, transport=socket.IPPROTO_TCP)
    # A rule for all UDP would hold WireGuard to the old link, since it reuses its last source address.
    yield from _connection_rules(
        topology, [each for each in lingering if each.transport == socket.IPPROTO_UDP]
    )
    yield Rule(family, PRIORITY, table_of(topology.way(chosen, family)))


def _for_marked_tunnels(topology: Topology, family: int, block: list[Rule]) -> Iterator[Rule]:
    """Tailscale and the like send their own packets straight to `main` by a mark. Those must move too."""
    for rule in topology.foreign_rules:
        if rule.family == family and rule.mark and rule.table == MAIN and rule.priority > 1:
            yield from (replace(each, priority=rule.priority - 1, mark=rule.mark) for each in block)
