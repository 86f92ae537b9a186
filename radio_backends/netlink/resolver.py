"""Keeps names resolving when the system's resolver stays behind on a link that was left.

/etc/resolv.conf is not touched. Queries are redirected by an nftables table, which the kernel removes when
the `nft` process that owns it ends, and that ends with the daemon.
"""

import asyncio
import os
import shutil
import socket
import subprocess
import time
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from ipaddress import ip_address
from pathlib import Path

from radio_backends.netlink.evidence import FINE
from radio_backends.netlink.interfaces import FAMILIES, Address
from radio_backends.netlink.links import Links
from radio_backends.netlink.plan import PROBE_PORTS
from radio_backends.netlink.probes import bind_port
from radio_backends.netlink.router import Router
from radio_backends.netlink.routes import Network
from radio_backends.netlink.targets import Targets

RESOLV_CONF = Path("/etc/resolv.conf")
QUESTION = b"\x01\x00\x00\x01" + bytes(6) + b"\x07example\x03com\x00\x00\x01\x00\x01"
ANSWERED = (0, 3)  # no error, or no such name
PATIENCE_S = 0.4
RETRY_S, RECHECK_S = 30.0, 1800.0


@dataclass(frozen=True, slots=True)
class Situation:
    resolvers: tuple[Address, ...]
    left_behind: tuple[Network, ...]  # the LANs of links that should carry no queries
    stand_ins: tuple[Address, ...]  # the best first
    uplink_indexes: tuple[int, ...]


def assess(links: Links, router: Router, targets: Targets, lent: Mapping[str, Address]) -> Situation | None:
    """None while the resolvers are the system's own affair."""
    active, others = links.active, [link for link in links.values() if not link.is_active]
    if router.vpn or not active or active.verdict() != FINE:
        return None
    if active.name == router.usual and not links.has_lost_one and all(o.verdict() == FINE for o in others):
        return None
    unfit = [link for link in others if link.verdict() != FINE or link.is_metered > active.is_metered]
    own = [lent.get(active.name), *(way.hop.gateway for way in active.uplink.ways.values())]
    public = [endpoint.address for family in active.watches for endpoint in targets.endpoints(family)]
    return Situation(
        tuple(each for each in system_resolvers() if not (each.is_loopback or each.is_link_local)),
        tuple(net for link in unfit for net in link.uplink.subnets if net not in active.uplink.subnets),
        tuple(each for each in (*own, *public) if each and not each.is_link_local),
        tuple(link.uplink.interface.index for link in links.values()),
    )


def find_nft() -> str | None:
    return shutil.which("nft", path=f"{os.environ.get('PATH', os.defpath)}:/usr/sbin:/sbin")


def system_resolvers() -> tuple[Address, ...]:
    resolvers = []
    with suppress(OSError):
        for words in map(str.split, RESOLV_CONF.read_text(errors="replace").splitlines()):
            if words[:1] == ["nameserver"]:
                with suppress(ValueError, IndexError):
                    resolvers.append(ip_address(words[1].partition("%")[0]))
    return tuple(resolvers[:3])  # the C library reads no more


async def resolves(server: Address) -> bool:
    loop, name = asyncio.get_running_loop(), os.urandom(2)
    with (
        suppress(OSError),
        socket.socket(FAMILIES[server.version], socket.SOCK_DGRAM | socket.SOCK_NONBLOCK) as ask,
    ):
        bind_port(ask, "")
        ask.connect((str(server), 53))
        for _ in range(2):
            with suppress(TimeoutError):
                async with asyncio.timeout(PATIENCE_S):
                    ask.send(name + QUESTION)
                    answer = await loop.sock_recv(ask, 512)
                    return len(answer) > 3 and answer[:2] == name and answer[3] & 0xF in ANSWERED
    return False


class Redirection:
    def __init__(self) -> None:
        self.redirected: dict[Address, Address] = {}
        self._owner: subprocess.Popen[bytes] | None = None
        self._situation: Situation | None = None
        self._due_s, self._retry_s = 0.0, RETRY_S

    async def follow(self, situation: Situation | None) -> None:
        earlier, self._situation = self._situation, situation
        if situation is None:
            self.clear()
        elif situation != earlier or time.monotonic() >= self._due_s:
            self._retry_s = RETRY_S if situation != earlier else min(2 * self._retry_s, RECHECK_S)
            await self._redirect(situation)
            self._due_s = time.monotonic() + self._retry_s

    async def _redirect(self, situation: Situation) -> None:
        reachable = [
            each for each in situation.resolvers if not any(each in n for n in situation.left_behind)
        ]
        working = await _working(reachable)
        stranded = [each for each in situation.resolvers if each not in working]
        stand_ins = working or (await _first_working(situation.stand_ins) if stranded else [])
        redirected = {
            resolver: stand_in
            for resolver in stranded
            for stand_in in reversed(stand_ins)
            if stand_in.version == resolver.version
        }
        self.clear()
        if redirected and (nft := find_nft()):
            self._owner = subprocess.Popen(
                [nft, "--interactive"],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
            )
            assert self._owner.stdin
            with suppress(BrokenPipeError):
                os.write(self._owner.stdin.fileno(), _table(redirected, situation.uplink_indexes).encode())
                self.redirected = redirected

    def clear(self) -> None:
        if self._owner:
            with self._owner:
                self._owner.kill()
        self._owner, self.redirected = None, {}


async def _working(servers: Sequence[Address]) -> list[Address]:
    answers = await asyncio.gather(*map(resolves, servers))
    return [server for server, works in zip(servers, answers, strict=True) if works]


async def _first_working(servers: Sequence[Address]) -> list[Address]:
    """One at a time, so that a public resolver is only asked when the link's own does not answer."""
    for server in servers:
        if await resolves(server):
            return [server]
    return []


def _table(redirected: dict[Address, Address], uplink_indexes: Collection[int]) -> str:
    query = "meta l4proto { udp, tcp } th dport 53"
    # A query that is bound for a tunnel is never redirected, nor are the agent's own trials.
    own = (
        f"meta oif {{ {', '.join(map(str, uplink_indexes))} }} th sport != {PROBE_PORTS[0]}-{PROBE_PORTS[1]}"
    )
    rewrites = masks = ""
    for resolver, stand_in in redirected.items():
        ip = "ip" if resolver.version == 4 else "ip6"
        rewrites += f"{ip} daddr {resolver} {query} {own} dnat {ip} to {stand_in}; "
        masks += f"{ip} daddr {stand_in} {query} ct status dnat masquerade; "
    return (
        "table inet rat_agent { flags owner; "
        f"chain queries {{ type nat hook output priority -90; {rewrites} }}; "
        f"chain sources {{ type nat hook postrouting priority 90; {masks} }}; }}\n"
    )
