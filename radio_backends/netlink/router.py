"""Keeps the kernel's routing on the chosen link while the system changes around it."""

import time
from collections.abc import Mapping
from ipaddress import ip_address

from radio_backends.contract import Health
from radio_backends.errors import BackendError
from radio_backends.netlink.evidence import FINE
from radio_backends.netlink.lingering import Lingering
from radio_backends.netlink.links import Links
from radio_backends.netlink.messages import Netlink
from radio_backends.netlink.outlets import choose_detours, choose_outlets
from radio_backends.netlink.plan import Wishes, make_plan
from radio_backends.netlink.privileges import filters_strictly
from radio_backends.netlink.routes import outlet
from radio_backends.netlink.sockets import Sockets
from radio_backends.netlink.steering import Steering
from radio_backends.netlink.topology import Tables, Topology, survey

# Only ever looked up in the routing tables, to see where the internet's traffic goes.
FAR_AWAY = {4: ip_address("11.22.33.44"), 6: ip_address("2600:1122::3344")}


def carrying_tunnel(kernel: Netlink, topology: Topology) -> str | None:
    indexes = (outlet(kernel, address) or 0 for address in FAR_AWAY.values())
    return next((topology.tunnels[index].name for index in indexes if index in topology.tunnels), None)


class Router:
    """Without `steering` it only follows."""

    def __init__(
        self,
        kernel: Netlink,
        sockets: Sockets,
        links: Links,
        declared: Mapping[str, bool],
        steering: Steering | None,
    ) -> None:
        self._kernel, self._links, self._declared, self._steering = kernel, links, declared, steering
        self.topology = Topology()
        self.lingering = Lingering(links, sockets)
        self.adopted: set[str] = set()
        self.vpn: str | None = None
        self.problem: str | None = None
        self._chosen: str | None = None
        self._overrules = False
        self._outlets: Mapping[int, str | None] = {}

    @property
    def usual(self) -> str | None:
        """The link that the system would use by itself."""
        tied = (link for link in self.topology.endpoints.values() if link and self.vpn)
        return next(tied, None) or self.topology.preferred.get(4) or self.topology.preferred.get(6)

    def refresh(self) -> None:
        tables, owners = Tables.read(self._kernel), self.topology.owners()
        self.topology = survey(tables, self.topology, self._declared, self.adopted)
        self._links.follow(self.topology.uplinks)
        self.vpn = carrying_tunnel(self._kernel, self.topology)
        self._reconsider()
        if self._steering:
            try:
                self._steer(self._steering, tables, owners)
                self.problem = None
            except OSError as error:  # mostly an interface that went meanwhile, which brings another refresh
                self.problem = f"the kernel refused a route or rule: {error.strerror}"
        active = self._read_back()
        for name, link in self._links.items():
            link.is_active = name == active

    def select(self, name: str) -> None:
        if not (name in self._links and self._links[name].uplink.ways):
            raise BackendError(f"{name} has no default route")
        earlier = self._chosen, self._overrules
        self._chosen, self._overrules = name, True
        self.refresh()
        if self.problem or not (name in self._links and self._links[name].is_active):
            problem = self.problem or "another program's routing rule comes first; see 'ip rule'"
            self._chosen, self._overrules = earlier
            self.refresh()
            raise BackendError(problem)
        self._overrules = name != self.usual

    def is_behind(self) -> bool:
        """Whether time alone has changed what should be done."""
        return bool(self._steering) and (self._should_follow() or self._choose_outlets() != self._outlets)

    def _reconsider(self) -> None:
        chosen = self._links.get(self._chosen or "")
        if not (self._steering and chosen and (chosen.uplink.ways or chosen.held)):
            self._chosen, self._overrules = self.usual, False
        elif self._should_follow():
            self._chosen = self.usual

    def _should_follow(self) -> bool:
        """The system has a new favourite, such as a cable just plugged in. It is followed once it works."""
        usual, chosen = self._links.get(self.usual or ""), self._links.get(self._chosen or "")
        if self._overrules or not usual or not chosen or usual is chosen or usual.is_barred:
            return False
        is_trusted = usual.verdict() == FINE and self._links.standings()[usual.name].health is Health.UP
        return is_trusted and usual.is_metered <= chosen.is_metered

    def _choose_outlets(self) -> Mapping[int, str | None]:
        if not (chosen := self._links.get(self._chosen or "")):
            return {}
        return choose_outlets(chosen, self._links, self._outlets, time.monotonic(), vpn=bool(self.vpn))

    def _steer(self, steering: Steering, tables: Tables, earlier_owners: Mapping[bytes, str]) -> None:
        outlets, owners = self._choose_outlets(), self.topology.owners()
        has_moved = outlets != self._outlets or bool(earlier_owners.keys() - owners.keys())
        self._outlets, owners = outlets, {**earlier_owners, **owners}
        if has_moved:
            self.lingering.note(self.topology, owners, outlets)
        wishes = Wishes(
            outlets,
            choose_detours(self.topology, self._links, outlets, vpn=bool(self.vpn)),
            self.lingering.connections,
            {name for name in self._links if filters_strictly(name)},
        )
        steering.apply(make_plan(self.topology, wishes, steering.anchor), tables)
        if has_moved:
            self.lingering.note(self.topology, owners, outlets)  # and those that began meanwhile

    def _read_back(self) -> str | None:
        chosen = self._links.get(self._chosen or "")
        if chosen and chosen.held:
            return chosen.name
        index = outlet(self._kernel, FAR_AWAY[min(chosen.uplink.ways, default=4) if chosen else 4])
        names = (name for name, link in self._links.items() if link.uplink.interface.index == index)
        return next(names, self._chosen)
