"""Connections that a switch leaves on their old link, and when they are ended."""

import socket
import time
from collections.abc import Mapping
from dataclasses import dataclass
from ipaddress import ip_address

from radio_backends.contract import Health
from radio_backends.netlink.evidence import FINE
from radio_backends.netlink.links import Links
from radio_backends.netlink.sockets import Connection, Sockets
from radio_backends.netlink.topology import Topology
from radio_backends.netlink.traffic import is_probe

DEAD_GRACE_S = 1.0  # a link that only stumbled keeps its connections
DEGRADED_GRACE_S, METERED_GRACE_S = 10.0, 30.0


@dataclass(frozen=True, slots=True)
class _Left:
    connection: Connection
    link: str
    at_s: float


class Lingering:
    def __init__(self, links: Links, sockets: Sockets) -> None:
        self._links, self._sockets = links, sockets
        self._left: dict[bytes, _Left] = {}
        self._checked_s = 0.0
        self.ended = 0

    @property
    def connections(self) -> list[Connection]:
        return [left.connection for left in self._left.values()]

    def note(
        self, topology: Topology, owners: Mapping[bytes, str], outlets: Mapping[int, str | None]
    ) -> None:
        """`owners` names the link of each address, including those that have just gone."""
        now_s, present, earlier, self._left = time.monotonic(), topology.owners(), self._left, {}
        for connection in self._open():
            known = earlier.get(connection.identity)
            link = known.link if known else owners.get(connection.local)
            if not link or is_probe(connection) or topology.is_local(ip_address(connection.peer)):
                continue
            if connection.local not in present or link != outlets.get(_family(connection), link):
                self._left[connection.identity] = known or _Left(connection, link, now_s)

    def review(self, topology: Topology) -> bool:
        """Ends those that should not stay, so that their programs reconnect. True if any is gone."""
        if not self._left:
            return False
        now_s, count, present = time.monotonic(), len(self._left), topology.owners()
        if now_s - self._checked_s >= 1:
            still_open = {connection.identity for connection in self._open()}
            self._left = {key: left for key, left in self._left.items() if key in still_open}
            self._checked_s = now_s
        for key, left in list(self._left.items()):
            if self._is_due(left, now_s, has_address=left.connection.local in present):
                self.ended += self._sockets.end(self._left.pop(key).connection)
        return len(self._left) < count

    def _is_due(self, left: _Left, now_s: float, *, has_address: bool) -> bool:
        link, active, age_s = self._links.get(left.link), self._links.active, now_s - left.at_s
        if link and (link.is_barred or link.held):
            return link.is_barred
        if age_s < DEAD_GRACE_S or not active or active.verdict().health <= Health.DOWN:
            return False  # there is nowhere better to reconnect
        if not link or not has_address:
            return True
        family = _family(left.connection)
        health, watch = link.verdict_for(family).health, link.watches.get(family)
        if health is Health.DOWN:
            alive_s = max(link.meter.heard_s(family), watch.prober.answered_s if watch else 0)
            return not watch or (watch.verdict is not None and now_s - alive_s >= DEAD_GRACE_S)
        is_poor = health is Health.DEGRADED and age_s >= DEGRADED_GRACE_S
        is_costly = link.is_metered and not active.is_metered and age_s >= METERED_GRACE_S
        return (is_poor or is_costly) and active.verdict() == FINE

    def _open(self) -> list[Connection]:
        return [*self._sockets.connections(), *self._sockets.connections(socket.IPPROTO_UDP)]


def _family(connection: Connection) -> int:
    return 4 if len(connection.local) == 4 else 6
