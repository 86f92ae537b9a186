"""Which of this device's addresses the group may use."""

import socket
import struct
from collections.abc import Collection, Mapping
from pathlib import Path

import ifaddr

from radio_backends.contract import Rat
from radio_backends.netlink.hardware import identify
from radio_backends.netlink.interfaces import Interface

LOOPBACK = "127.0.0.1"
_SIOCGIFFLAGS = 0x8913
_UP_AND_BROADCAST = 0x1 | 0x2


def shareable_addresses(chosen: Collection[str] | None, metered: Mapping[str, bool]) -> set[str]:
    """IPv4 addresses of the chosen interfaces, or else of every LAN; never of a metered one."""
    found = {LOOPBACK}
    for adapter in ifaddr.get_adapters():
        interface = adapter.name.partition(":")[0]
        if (chosen is None and not _is_lan(interface)) or (chosen is not None and interface not in chosen):
            continue
        # A modem is metered from the moment that it has an address, before any route makes it a link.
        is_metered = metered.get(interface)
        if is_metered is None:
            is_metered = identify(Interface(adapter.index or 0, interface)).rat is Rat.CELLULAR
        if not is_metered:
            found.update(address.ip for address in adapter.ips if isinstance(address.ip, str))
    return found


def _is_lan(interface: str) -> bool:
    """A tunnel is not, as it may run over a metered link."""
    import fcntl

    try:
        with socket.socket(type=socket.SOCK_DGRAM) as probe:
            reply = fcntl.ioctl(probe, _SIOCGIFFLAGS, struct.pack("40s", interface.encode()))
    except OSError:
        return False
    flags: int = struct.unpack_from("H", reply, 16)[0]
    is_tap = Path("/sys/class/net", interface, "tun_flags").exists()
    return flags & _UP_AND_BROADCAST == _UP_AND_BROADCAST and not is_tap


def source_address(host: str) -> str | None:
    """The address from which the kernel would reach `host`. Sends nothing."""
    with socket.socket(type=socket.SOCK_DGRAM) as probe:
        try:
            probe.connect((host, 9))
        except OSError:
            return None
        address: str = probe.getsockname()[0]
        return address
