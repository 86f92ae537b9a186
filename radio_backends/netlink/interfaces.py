"""The kernel's interfaces, their addresses, and their neighbours."""

import socket
import struct
from dataclasses import dataclass
from ipaddress import IPv4Address, IPv4Interface, IPv6Address, IPv6Interface, ip_address, ip_interface

from radio_backends.netlink.messages import Netlink, number, pack_attributes, parse_attributes, text, u32

Address = IPv4Address | IPv6Address
FAMILIES = {4: socket.AF_INET, 6: socket.AF_INET6}

GETLINK, SETLINK, GETADDR, GETNEIGH = 18, 19, 22, 30
LINK = struct.Struct("=BxHiII")  # family, hardware type, index, flags, flags to change
IFLA_IFNAME, IFLA_LINKINFO, IFLA_AF_SPEC, IFLA_GROUP, IFLA_INFO_KIND, IFLA_INET_CONF = 3, 18, 26, 27, 1, 1
IFF_UP, IFF_BROADCAST, IFF_LOWER_UP, IFF_DORMANT = 0x1, 0x2, 0x10000, 0x20000
IGNORE_ROUTES_WITH_LINKDOWN = 29
ADDRESS = struct.Struct("=BBBBi")  # family, prefix length, flags, scope, index
IFA_ADDRESS, IFA_LOCAL, IFA_F_UNUSABLE = 1, 2, 0x40 | 0x08  # tentative, or a duplicate
IFA_F_DEPRECATED = 0x20
NEIGHBOUR = struct.Struct("=B3xiHBB")  # family, index, state, flags, type
NDA_DST, NDA_LLADDR = 1, 2


@dataclass(frozen=True, slots=True)
class Interface:
    index: int
    name: str
    kind: str = ""  # "tun", "wireguard", "veth"; empty for hardware
    hardware_type: int = 1  # ARPHRD_*
    carrier: bool = True
    group: int = 0
    broadcasts: bool = True  # it is up, and reaches many hosts


@dataclass(frozen=True, slots=True)
class OwnAddress:
    index: int
    address: IPv4Interface | IPv6Interface
    deprecated: bool = False


def _interface(message: bytes) -> Interface:
    _, hardware_type, index, flags, _ = LINK.unpack_from(message)
    found = parse_attributes(message, LINK.size)
    kind = text(parse_attributes(found.get(IFLA_LINKINFO, b"")).get(IFLA_INFO_KIND, b""))
    carrier = flags & (IFF_UP | IFF_LOWER_UP | IFF_DORMANT) == IFF_UP | IFF_LOWER_UP
    broadcasts = flags & (IFF_UP | IFF_BROADCAST) == IFF_UP | IFF_BROADCAST
    name, group = text(found[IFLA_IFNAME]), number(found[IFLA_GROUP])
    return Interface(index, name, kind, hardware_type, carrier, group, broadcasts)


def read_interfaces(kernel: Netlink) -> dict[int, Interface]:
    return {each.index: each for each in map(_interface, kernel.dump(GETLINK, bytes(LINK.size)))}


def has_carrier(kernel: Netlink, index: int) -> bool:
    try:
        return _interface(kernel.ask(GETLINK, LINK.pack(0, 0, index, 0, 0))[0]).carrier
    except OSError:  # it is gone
        return False


def set_group(kernel: Netlink, index: int, group: int) -> None:
    kernel.ask(SETLINK, LINK.pack(0, 0, index, 0, 0) + pack_attributes({IFLA_GROUP: u32(group)}))


def raise_unused(kernel: Netlink, index: int) -> None:
    """Brings an interface up, such that routes may name it but pass it over while it has no carrier."""
    setting = pack_attributes({IFLA_INET_CONF: pack_attributes({IGNORE_ROUTES_WITH_LINKDOWN: u32(1)})})
    for_ipv4 = pack_attributes({IFLA_AF_SPEC: pack_attributes({socket.AF_INET: setting})})
    kernel.ask(SETLINK, LINK.pack(0, 0, index, IFF_UP, IFF_UP) + for_ipv4)


def read_addresses(kernel: Netlink) -> list[OwnAddress]:
    addresses = []
    for message in kernel.dump(GETADDR, bytes(ADDRESS.size)):
        family, length, flags, _, index = ADDRESS.unpack_from(message)
        if family in FAMILIES.values() and not flags & IFA_F_UNUSABLE:
            found = parse_attributes(message, ADDRESS.size)
            own = found.get(IFA_LOCAL) or found[IFA_ADDRESS]  # on PPP the latter is the far end
            addresses.append(OwnAddress(index, ip_interface((own, length)), bool(flags & IFA_F_DEPRECATED)))
    return addresses


def hardware_address(kernel: Netlink, index: int, neighbour: Address) -> bytes | None:
    """A neighbour's MAC address, if the kernel has learned it."""
    question = NEIGHBOUR.pack(FAMILIES[neighbour.version], index, 0, 0, 0)
    try:
        answer = kernel.ask(GETNEIGH, question + pack_attributes({NDA_DST: neighbour.packed}))[0]
    except OSError:
        return None
    return parse_attributes(answer, NEIGHBOUR.size).get(NDA_LLADDR)


def address_or_none(packed: bytes | None) -> Address | None:
    return ip_address(packed) if packed else None
