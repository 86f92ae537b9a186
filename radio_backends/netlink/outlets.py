"""Which link each IP version and each special host should use, given the chosen link. No I/O."""

from collections.abc import Mapping
from contextlib import suppress
from ipaddress import ip_address
from urllib.parse import urlsplit

from radio_backends.netlink.evidence import FINE
from radio_backends.netlink.interfaces import Address
from radio_backends.netlink.link import LinkState
from radio_backends.netlink.routes import EVERYWHERE
from radio_backends.netlink.topology import Topology, is_private

STEADY_S = 30.0  # before IPv6 returns to a link where it has failed


def choose_outlets(
    chosen: LinkState,
    links: Mapping[str, LinkState],
    earlier: Mapping[int, str | None],
    now_s: float,
    *,
    vpn: bool,
) -> dict[int, str | None]:
    """A family that is left out goes where the system sends it. None refuses it."""
    outlets: dict[int, str | None] = {}
    for family in EVERYWHERE:
        offering = [link for link in links.values() if family in link.uplink.ways]
        good = [
            link
            for link in offering
            if link.verdict_for(family) == FINE and not link.is_barred
            if link is chosen or chosen.is_metered or not link.is_metered
        ]
        # The chosen link first if it has been steady, then the one that serves now.
        good.sort(
            key=lambda link: (
                not (link is chosen and _is_steady(link, family, now_s)),
                link.name != earlier.get(family),
            )
        )
        if chosen.is_barred and not good:
            outlets |= {family: None} if offering else {}
        elif chosen in offering and not chosen.is_barred and (family == min(chosen.uplink.ways) or not good):
            outlets[family] = chosen.name
        elif good:
            outlets[family] = good[0].name
        elif offering and family == 6 and chosen.verdict() == FINE and not vpn:
            outlets[family] = None  # programs then use IPv4 at once, and not a link that is dead or metered
    return outlets


def _is_steady(link: LinkState, family: int, now_s: float) -> bool:
    return family not in link.watches or now_s - link.watches[family].failed_s >= STEADY_S


def choose_detours(
    topology: Topology, links: Mapping[str, LinkState], outlets: Mapping[int, str | None], *, vpn: bool
) -> dict[Address, str]:
    detours = {}
    for server, tied_to in topology.endpoints.items():
        if (outlet := outlets.get(server.version)) and outlet != tied_to:
            # Such a route may also be someone's own choice, or lead to a host that no other link reaches.
            is_served = tied_to in links and links[tied_to].verdict_for(server.version) == FINE
            if not is_served or (vpn and not is_private(server)):
                detours[server] = outlet
    # A tunnel that carries only some networks may carry the very host that a portal names.
    is_tunnelling = vpn or any(not address.is_link_local for address in topology.tunnel_addresses)
    for link in () if is_tunnelling else links.values():
        with suppress(ValueError):  # a portal with a name is reached by pinning its link
            portal = ip_address(urlsplit(link.verdict().portal or "").hostname or "")
            # A portal could name any host, so only a private one is believed.
            if is_private(portal) and not topology.is_local(portal) and not link.is_active:
                detours.setdefault(portal, link.name)
    return detours
