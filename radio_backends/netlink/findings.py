"""What `rat-agent doctor` says about this machine's uplinks. It sends probes, and changes nothing."""

import asyncio
import os
import platform
from collections.abc import Iterator, Mapping
from contextlib import closing

from radio_backends.contract import Finding
from radio_backends.netlink.hardware import identify
from radio_backends.netlink.messages import Netlink
from radio_backends.netlink.privileges import GRANT, NET_ADMIN, filters_strictly, has_capability
from radio_backends.netlink.probes import Handshake, fetch
from radio_backends.netlink.resolver import find_nft, system_resolvers
from radio_backends.netlink.router import carrying_tunnel
from radio_backends.netlink.routes import OURS
from radio_backends.netlink.settings import LinkSettings, ProbeSettings, declared_uplinks
from radio_backends.netlink.sockets import Sockets
from radio_backends.netlink.steering import is_steered
from radio_backends.netlink.targets import Endpoint, Targets
from radio_backends.netlink.topology import Tables, Topology, Way, survey
from radio_backends.netlink.train import ICMP, ping_socket

PATIENCE_S = 2.5
OLDEST_KERNEL = (5, 7)


async def uplink_findings(
    probe: ProbeSettings, links: Mapping[str, LinkSettings], steer: bool
) -> list[Finding]:
    with closing(Netlink()) as kernel:
        tables = Tables.read(kernel)
        topology = survey(tables, Topology(), declared_uplinks(links), ())
        vpn = carrying_tunnel(kernel, topology)
    ways = [way for uplink in topology.uplinks.values() for way in uplink.ways.values()]
    targets = Targets(probe.targets)
    await targets.resolve(PATIENCE_S)
    probed = await asyncio.gather(
        *(_probes(way, targets, vpn) for way in ways if targets.endpoints(way.family))
    )
    return [
        _kernel(),
        *_privileges(ways, steer=steer),
        _uplinks(topology),
        *_unknown_links(tables, links),
        _rp_filter(topology, steer=steer),
        _vpn(topology, vpn),
        _resolver(topology),
        _targets(targets, ways),
        *probed,
        *_leftovers(tables),
    ]


def _check(check: str, detail: str, remedy: str | None = None) -> Finding:
    return Finding(check, remedy is None, detail, remedy)


def _kernel() -> Finding:
    release = platform.release()
    if tuple(int(part.partition("-")[0]) for part in release.split(".")[:2]) < OLDEST_KERNEL:
        return _check("kernel", f"Linux {release} is too old", "upgrade to Linux 5.7 or later")
    with closing(Sockets()) as sockets:
        if not sockets.can_end():
            detail = (
                f"Linux {release} cannot end connections, so those on a dead link hang until they time out"
            )
            return _check("kernel", detail, "use a kernel built with CONFIG_INET_DIAG_DESTROY")
    return _check("kernel", f"Linux {release}")


def _privileges(ways: list[Way], *, steer: bool) -> Iterator[Finding]:
    if is_steered():
        yield _check("privileges", "a daemon is steering, so it has what it needs")
        return
    if not has_capability(NET_ADMIN):
        detail = "without CAP_NET_ADMIN the agent can watch, but not steer"
        yield _check("privileges", detail, GRANT if steer else None)
    elif os.access("/dev/net/tun", os.R_OK | os.W_OK, effective_ids=True):
        yield _check("privileges", "enough to steer")
    else:
        detail = "enough to steer; without /dev/net/tun, routes outlive a killed daemon for a moment"
        yield _check("privileges", detail)
    for way in ways[:1]:
        try:
            ping_socket(way, ICMP[way.family][0]).close()
        except OSError:
            detail = "this user may not ping, so a spare link's speed is only learned by trying it"
            yield _check(
                "capacity", detail, "grant CAP_NET_RAW, or widen net.ipv4.ping_group_range" if steer else None
            )


def _uplinks(topology: Topology) -> Finding:
    if not topology.uplinks:
        remedy = "connect to a network; if a tunnel is the way out, set uplink = true under [links.NAME]"
        return _check("uplinks", "no interface but a tunnel has a default route", remedy)
    described = []
    for name, uplink in topology.uplinks.items():
        facts = [identify(uplink.interface).rat.name.lower(), *(f"IPv{family}" for family in uplink.ways)]
        described.append(f"{name} ({', '.join(facts)})")
    return _check("uplinks", ", ".join(described) + ("; there is no spare" if len(described) == 1 else ""))


def _unknown_links(tables: Tables, links: Mapping[str, LinkSettings]) -> Iterator[Finding]:
    if absent := links.keys() - {interface.name for interface in tables.interfaces.values()}:
        yield _check("config", f"not present now, or misspelt: {', '.join(sorted(absent))}")


def _rp_filter(topology: Topology, *, steer: bool) -> Finding:
    if not (strict := ", ".join(filter(filters_strictly, topology.uplinks))):
        return _check("rp_filter", "lets the answers to probes in")
    if steer:
        return _check("rp_filter", f"strict on {strict}; while the daemon runs, a rule lets its probes pass")
    detail = f"strict on {strict}, so a link that is not in use looks dead"
    return _check("rp_filter", detail, "sysctl net.ipv4.conf.all.rp_filter=2, or set steer = true")


def _vpn(topology: Topology, vpn: str | None) -> Finding:
    if vpn:
        return _check("vpn", f"{vpn} carries the traffic, and will keep it; the agent moves the tunnel")
    tunnels = ", ".join(each.name for each in topology.tunnels.values() if each.carrier)
    return _check("vpn", f"none carries the default traffic; left alone: {tunnels}" if tunnels else "none")


def _resolver(topology: Topology) -> Finding:
    if not (resolvers := system_resolvers()):
        return _check("resolver", "/etc/resolv.conf names no server", "add a nameserver line to it")
    listed = ", ".join(map(str, resolvers))
    if all(resolver.is_loopback for resolver in resolvers):
        return _check("resolver", f"{listed} is a local service, which picks among the links' servers itself")
    if find_nft() or len(topology.uplinks) < 2:
        return _check("resolver", f"{listed}; queries follow the traffic if a server stays behind")
    return _check("resolver", f"{listed} may be out of reach after a switch", "install nftables")


def _targets(targets: Targets, ways: list[Way]) -> Finding:
    if names := ", ".join(target.host for target in targets.unresolved()):
        return _check("probe targets", f"cannot resolve {names}", "check the resolver, and [probe] targets")
    unprobed = {way.family for way in ways if not targets.endpoints(way.family)}
    if ways and all(way.family in unprobed for way in ways):
        return _check("probe targets", "none has the links' IP version", "add one to [probe] targets")
    return _check(
        "probe targets", "none for IPv6, which then follows IPv4" if 6 in unprobed else "all have addresses"
    )


async def _probes(way: Way, targets: Targets, vpn: str | None) -> Finding:
    check, endpoints = f"probes on {way.interface} (IPv{way.family})", targets.endpoints(way.family)
    faults = await asyncio.gather(*(_fault(way, endpoint, targets) for endpoint in endpoints))
    if not any(faults):
        return _check(check, "every target answers")
    detail = "; ".join(
        f"{each.target.url}: {fault}" for each, fault in zip(endpoints, faults, strict=True) if fault
    )
    if "portal" in detail:
        return _check(check, detail, f"'rat-agent pin {way.interface}', log in, then 'rat-agent unpin'")
    if not all(faults):
        return _check(check, detail, "leave the silent ones out of [probe] targets")
    if way.family == 4 and filters_strictly(way.interface):
        return _check(check, detail, "see rp_filter; if that is not it, check the link")
    return _check(
        check, detail, "check the link" + (", and let probes through the VPN's firewall" if vpn else "")
    )


async def _fault(way: Way, endpoint: Endpoint, targets: Targets) -> str | None:
    with closing(Handshake(way, endpoint)) as handshake:
        if not await handshake.answered(PATIENCE_S):
            return "no answer"
        if endpoint.target.request:
            page, _ = await fetch(handshake, endpoint.target.request, PATIENCE_S)
            if not page or targets.is_intercepted(endpoint.target, page):
                return "a captive portal or a redirect answers" if page else "connects, but serves no page"
    return None


def _leftovers(tables: Tables) -> Iterator[Finding]:
    if any(rule.protocol == OURS for rule in tables.rules) and not is_steered():
        remedy = "start and stop 'rat-agent run --steer' once"
        yield _check("rules", "a daemon that was killed along with its janitor has left rules behind", remedy)
