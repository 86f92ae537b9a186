"""Feeds each link's meter. Counters are cheap, so connections are only looked at while those move."""

import asyncio
import os
import time
from contextlib import AbstractContextManager
from functools import lru_cache
from ipaddress import ip_address

from radio_backends.netlink.counters import COUNTERS_FILE, parse_counters
from radio_backends.netlink.links import Links
from radio_backends.netlink.plan import PROBE_PORTS
from radio_backends.netlink.sockets import Connection, Sockets
from radio_backends.netlink.topology import Topology

BUSY_PERIOD_S, IDLE_PERIOD_S = 0.04, 0.25
CPU_SHARE = 0.05  # with thousands of connections, they are looked at less often
MOST_ON_THE_LOOP = 500
CHATTER_PACKETS = 6  # in one idle period


def is_probe(connection: Connection) -> bool:
    return PROBE_PORTS[0] <= connection.local_port <= PROBE_PORTS[1]


class Traffic(AbstractContextManager["Traffic"]):
    def __init__(self, links: Links) -> None:
        self._links, self._sockets = links, Sockets()
        self._counters = os.open(COUNTERS_FILE, os.O_RDONLY)
        self._snmp = os.open("/proc/thread-self/net/snmp", os.O_RDONLY)
        self._refusals = self._read_refusals()
        self._connection_count, self._cost_s = 0, 0.0
        self.moved_s = 0.0  # when a link last sent anything
        self._worked_s = 0.0  # and when that was more than chatter
        self._sending_periods = 0  # in a row
        self.follow(Topology())

    def __exit__(self, *_: object) -> None:
        self._sockets.close()
        os.close(self._counters)
        os.close(self._snmp)

    @property
    def period_s(self) -> float:
        if time.monotonic() - self._worked_s > 1:
            return IDLE_PERIOD_S
        return max(BUSY_PERIOD_S, self._cost_s / CPU_SHARE)

    def follow(self, topology: Topology) -> None:
        self._in_tunnels = {address.packed for address in topology.tunnel_addresses}
        self._owners = topology.owners()
        self._is_local = lru_cache(4096)(lambda peer: topology.is_local(ip_address(peer)))

    async def measure(self) -> None:
        counters = parse_counters(_read_whole(self._counters), self._links)
        links = [link for name, link in self._links.items() if name in counters]
        # What only arrives is the LAN's chatter: any connection that is at work also sends.
        sent = sum(abs(counters[link.name].sent_packets - (link.meter.sent_packets or 0)) for link in links)
        self._sending_periods = self._sending_periods + 1 if sent else 0
        if not sent and not any(link.meter.is_waiting for link in links):
            for link in links:
                link.meter.update(time.monotonic(), counters[link.name], link.stall_s)
            return
        sort = self._sort_connections
        remote, local = await asyncio.to_thread(sort) if self._connection_count > MOST_ON_THE_LOOP else sort()
        now_s, refusals = time.monotonic(), self._read_refusals()
        for link in links:
            earlier, present = link.meter.counters, counters[link.name]
            link.meter.update(
                now_s, present, link.stall_s, remote.get(link.name, []), local.get(link.name, [])
            )
            # A router that has lost its own uplink may refuse connections, which then never stall.
            if (
                link.is_active
                and earlier
                and refusals > self._refusals
                and present.sent_packets > earlier.sent_packets
            ):
                link.meter.signs.append(now_s)
        self._refusals = refusals
        if sent:
            self.moved_s = now_s
            # A short exchange that is over, or a word with a neighbour, is no reason to watch closely.
            is_over = self._sending_periods <= 2 or (_any_at_work(local) and not _any_at_work(remote))
            is_chatter = (
                sent <= CHATTER_PACKETS and is_over and not any(link.meter.is_waiting for link in links)
            )
            if not is_chatter or self.period_s != IDLE_PERIOD_S:
                self._worked_s = now_s

    def _sort_connections(self) -> tuple[dict[str, list[Connection]], dict[str, list[Connection]]]:
        """Each link's connections with the internet, and with its LAN."""
        start_s, active = time.thread_time(), self._links.active
        remote: dict[str, list[Connection]] = {}
        local: dict[str, list[Connection]] = {}
        connections = list(self._sockets.connections())
        for connection in connections:
            if link := self._owners.get(connection.local):
                if not is_probe(connection):
                    (local if self._is_local(connection.peer) else remote).setdefault(link, []).append(
                        connection
                    )
            elif active and connection.local in self._in_tunnels and connection.peer != connection.local:
                remote.setdefault(active.name, []).append(connection._replace(local=b""))
        self._connection_count, self._cost_s = len(connections), time.thread_time() - start_s
        return remote, local

    def _read_refusals(self) -> int:
        names, figures = (
            line.split() for line in _read_whole(self._snmp).splitlines() if line[:4] == b"Tcp:"
        )
        return int(figures[names.index(b"AttemptFails")])


def _any_at_work(connections: dict[str, list[Connection]]) -> bool:
    return any(
        info.unacknowledged_segments
        or min(info.since_data_ms, info.since_acknowledgement_ms) < 1000 * IDLE_PERIOD_S + 50
        for each in connections.values()
        for connection in each
        if (info := connection.info)
    )


def _read_whole(descriptor: int) -> bytes:
    data = b""
    while more := os.pread(descriptor, 65536, len(data)):
        data += more
    return data
