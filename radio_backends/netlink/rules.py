"""The kernel's routing rules."""

import struct
from dataclasses import dataclass
from ipaddress import ip_address

from radio_backends.netlink.interfaces import FAMILIES, Address
from radio_backends.netlink.messages import CREATE, Netlink, number, pack_attributes, parse_attributes, u32
from radio_backends.netlink.routes import OURS, VERSIONS

NEWRULE, DELRULE, GETRULE = 32, 33, 34
RULE = struct.Struct("=BBBBBxxBI")  # family, two prefix lengths, tos, table, action, flags
FRA_DST, FRA_SRC, FRA_PRIORITY, FRA_FWMARK, FRA_SUPPRESS_IFGROUP, FRA_SUPPRESS_PREFIXLEN = 1, 2, 6, 10, 13, 14
FRA_TABLE, FRA_FWMASK, FRA_PROTOCOL, FRA_IP_PROTO, FRA_SPORT_RANGE = 15, 16, 21, 22, 23
PORTS = struct.Struct("=HH")
TO_TABLE, INVERT, UNSET = 1, 0x2, u32(0xFFFFFFFF)


@dataclass(frozen=True, slots=True)
class Rule:
    """All of one of the agent's rules; of another program's, what matters to the agent."""

    family: int
    priority: int
    table: int
    source: Address | None = None
    destination: Address | None = None
    transport: int | None = None  # IPPROTO_*
    source_ports: tuple[int, int] | None = None
    mark: tuple[int, int] | None = None  # value and mask
    ignores_default: bool = False  # a default route in the table does not count
    ignores_group: int | None = None  # nor does a route by an interface of this group
    protocol: int = OURS


def _rule(message: bytes) -> Rule:
    family, _, _, _, _, _, flags = RULE.unpack_from(message)
    found = parse_attributes(message, RULE.size)
    marked = FRA_FWMARK in found and not flags & INVERT
    return Rule(
        VERSIONS[family],
        number(found.get(FRA_PRIORITY, u32(0))),
        number(found[FRA_TABLE]),
        ip_address(found[FRA_SRC]) if FRA_SRC in found else None,
        ip_address(found[FRA_DST]) if FRA_DST in found else None,
        found[FRA_IP_PROTO][0] if FRA_IP_PROTO in found else None,
        PORTS.unpack(found[FRA_SPORT_RANGE]) if FRA_SPORT_RANGE in found else None,
        (number(found[FRA_FWMARK]), number(found[FRA_FWMASK])) if marked else None,
        found.get(FRA_SUPPRESS_PREFIXLEN, UNSET) != UNSET,
        number(found[FRA_SUPPRESS_IFGROUP]) if FRA_SUPPRESS_IFGROUP in found else None,
        found.get(FRA_PROTOCOL, b"\0")[0],
    )


def read_rules(kernel: Netlink) -> list[Rule]:
    """In the order in which the kernel tries them, within each family."""
    return [_rule(message) for message in kernel.dump(GETRULE, bytes(RULE.size)) if message[0] in VERSIONS]


def _pack(rule: Rule) -> bytes:
    lengths = (address.max_prefixlen if address else 0 for address in (rule.destination, rule.source))
    return RULE.pack(FAMILIES[rule.family], *lengths, 0, 0, TO_TABLE, 0) + pack_attributes(
        {
            FRA_PRIORITY: u32(rule.priority),
            FRA_TABLE: u32(rule.table),
            FRA_SRC: rule.source.packed if rule.source else None,
            FRA_DST: rule.destination.packed if rule.destination else None,
            FRA_IP_PROTO: bytes([rule.transport]) if rule.transport else None,
            FRA_SPORT_RANGE: PORTS.pack(*rule.source_ports) if rule.source_ports else None,
            FRA_FWMARK: u32(rule.mark[0]) if rule.mark else None,
            FRA_FWMASK: u32(rule.mark[1]) if rule.mark else None,
            FRA_SUPPRESS_PREFIXLEN: u32(0) if rule.ignores_default else None,
            FRA_SUPPRESS_IFGROUP: None if rule.ignores_group is None else u32(rule.ignores_group),
            FRA_PROTOCOL: bytes([rule.protocol]),
        }
    )


def append_rule(kernel: Netlink, rule: Rule) -> None:
    """It goes behind all others of its priority, even if an equal one exists."""
    kernel.ask(NEWRULE, _pack(rule), CREATE)


def delete_rule(kernel: Netlink, rule: Rule) -> None:
    """Deletes the first rule that has all of this one's fields, though it may have more."""
    kernel.ask(DELRULE, _pack(rule))
