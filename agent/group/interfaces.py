"""Which of this device's addresses the group may use."""

import socket
from collections.abc import Collection, Mapping
from contextlib import closing

from radio_backends.contract import Rat
from radio_backends.netlink.hardware import identify
from radio_backends.netlink.interfaces import Interface, read_addresses, read_interfaces
from radio_backends.netlink.messages import Netlink
from radio_backends.netlink.topology import TUNNEL_KINDS

LOOPBACK = "127.0.0.1"


def shareable_addresses(chosen: Collection[str] | None, metered: Mapping[str, bool]) -> set[str]:
    """IPv4 addresses of the chosen interfaces, or else of every LAN; never of a metered one."""
    with closing(Netlink()) as kernel:
        interfaces, addresses = read_interfaces(kernel), read_addresses(kernel)
    found = {LOOPBACK}
    for own in addresses:
        interface = interfaces.get(own.index) if own.address.version == 4 else None
        if interface and (_is_lan(interface) if chosen is None else interface.name in chosen):
            # A modem is metered from the moment that it has an address, before any route makes it a link.
            is_metered = metered.get(interface.name)
            if not (identify(interface).rat is Rat.CELLULAR if is_metered is None else is_metered):
                found.add(str(own.address.ip))
    return found


def _is_lan(interface: Interface) -> bool:
    """A tunnel is not, as it may run over a metered link. A dummy leads nowhere."""
    return interface.broadcasts and (interface.kind == "dummy" or interface.kind not in TUNNEL_KINDS)


def source_address(host: str) -> str | None:
    """The address from which the kernel would reach `host`. Sends nothing."""
    with socket.socket(type=socket.SOCK_DGRAM) as probe:
        try:
            probe.connect((host, 9))
        except OSError:
            return None
        address: str = probe.getsockname()[0]
        return address
