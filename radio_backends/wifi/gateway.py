"""Saves the second that a roam would otherwise lose to ARP.

Losing the carrier makes the kernel forget the gateway's MAC address. It asks again as soon as the radio has
associated, before there are keys, so the question is dropped; and it repeats a question only after 1 s.
"""

from contextlib import closing, suppress
from ipaddress import ip_address

from radio_backends.netlink.interfaces import FAMILIES, NDA_DST, NEIGHBOUR
from radio_backends.netlink.messages import REPLACE, Netlink, pack_attributes

NEWNEIGH, GETNEIGH = 28, 30
NUD_NONE, NUD_INCOMPLETE, NTF_USE = 0, 0x01, 0x01


def ask_for_gateway_again(index: int, gateway: str) -> None:
    """Does nothing unless the kernel is waiting for an answer. The packets that wait with it are kept."""
    with suppress(OSError, ValueError), closing(Netlink()) as kernel:
        address = ip_address(gateway)

        def entry(state: int, flags: int = 0) -> bytes:
            header = NEIGHBOUR.pack(FAMILIES[address.version], index, state, flags, 0)
            return header + pack_attributes({NDA_DST: address.packed})

        _, _, state, _, _ = NEIGHBOUR.unpack_from(kernel.ask(GETNEIGH, entry(0))[0])
        if state == NUD_INCOMPLETE:
            kernel.ask(NEWNEIGH, entry(NUD_NONE), REPLACE)
            kernel.ask(NEWNEIGH, entry(NUD_NONE, NTF_USE), REPLACE)
