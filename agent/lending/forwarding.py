"""The lender's routes and firewall: from the tunnel to the internet by one uplink, and nowhere else."""

import asyncio
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing
from dataclasses import dataclass
from ipaddress import IPv4Address, IPv4Network, collapse_addresses

from agent.lending.tunnel import LENDER, NETWORK, SYSTEM_PATH
from radio_backends.errors import BackendError
from radio_backends.netlink.interfaces import read_addresses
from radio_backends.netlink.messages import Netlink

INTERFACE = "rat-lend"
ROUTE_TABLE = 7499
FIREWALL_REMEDY = (
    f"let it forward packets from and to {INTERFACE}: 'ufw route allow in on {INTERFACE}', or for Docker "
    f"'iptables -I DOCKER-USER -i {INTERFACE} -j ACCEPT' and the same with -o"
)
NOT_INTERNET = (
    *("0.0.0.0/8", "10.0.0.0/8", "100.64.0.0/10", "127.0.0.0/8", "169.254.0.0/16", "172.16.0.0/12"),
    *("192.0.0.0/24", "192.168.0.0/16", "224.0.0.0/3"),
)

# A shell holds the settings for as long as its input is open, so it undoes them even if the agent is killed.
# Forwarding goes on last and off first. The chain `guard` closes what switching it on would open; were the
# shell killed too, the chain would stay, and tell the next one that forwarding was ours.
HOLDER = f"""
uplink=$1 via=$2 firewall=$3 switch=/proc/sys/net/ipv4/conf/$1/forwarding guard=
undo() {{
  if [ -n "$guard" ] && [ -e "$switch" ]; then echo 0 > "$switch"; fi
  ip rule delete table {ROUTE_TABLE}
  ip route flush table {ROUTE_TABLE}
  nft delete table ip rat_lend
}} 2> /dev/null
trap '' HUP INT PIPE ABRT QUIT
trap 'set +e; undo' EXIT
trap exit TERM
if [ "$(cat "$switch")" = 0 ] || nft list chain ip rat_lend guard > /dev/null 2>&1; then guard=$4; fi
undo
set -e
printf '%s\\n' "$firewall" "$guard" | nft -f -
ip address add {LENDER}/{NETWORK.prefixlen} dev {INTERFACE}
ip link set {INTERFACE} up
ip route add unreachable default table {ROUTE_TABLE} metric 2
ip route add default ${{via:+via "$via" onlink}} dev "$uplink" table {ROUTE_TABLE} metric 1
ip rule add priority 1 iif {INTERFACE} table {ROUTE_TABLE}
echo 1 > /proc/sys/net/ipv4/conf/{INTERFACE}/forwarding
echo 1 > "$switch"
echo ready
read -r _
"""


@dataclass(frozen=True, slots=True)
class Exit:
    interface: str
    gateway: IPv4Address | None  # none on a point-to-point link
    resolver: IPv4Address | None


@asynccontextmanager
async def forwarding(way_out: Exit) -> AsyncIterator[None]:
    """The tun device must exist already."""
    index = socket.if_nametoindex(way_out.interface)
    arguments = [way_out.interface, str(way_out.gateway or ""), _firewall(index, way_out), _guard(index)]
    holder = await asyncio.create_subprocess_exec(
        *("sh", "-c", HOLDER, "rat-lend", *arguments),
        stdin=asyncio.subprocess.PIPE,
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.STDOUT,
        env={"PATH": SYSTEM_PATH},
        start_new_session=True,
    )
    assert holder.stdin and holder.stdout
    try:
        if (answer := (await holder.stdout.readline()).decode(errors="replace").strip()) != "ready":
            raise BackendError(f"cannot lend ({answer}); it needs nftables, iproute2 and CAP_NET_ADMIN")
        yield
    finally:
        holder.stdin.close()
        await holder.wait()


def _firewall(uplink_index: int, way_out: Exit) -> str:
    closed = collapse_addresses([*map(IPv4Network, NOT_INTERNET), NETWORK, *_own_networks()])
    names = f"ip daddr {LENDER} meta l4proto {{ tcp, udp }} th dport 53 dnat to {way_out.resolver}"
    return f"""table ip rat_lend {{
      chain names {{ type nat hook prerouting priority -110
        {f"iifname {INTERFACE} {names}" if way_out.resolver else ""}
      }}
      chain inward {{ type filter hook input priority -10
        iifname {INTERFACE} drop
      }}
      chain through {{ type filter hook forward priority -10
        iifname {INTERFACE} oif != {uplink_index} drop
        iifname {INTERFACE} ct state invalid drop
        iifname {INTERFACE} ct original ip daddr {LENDER} meta l4proto {{ tcp, udp }} th dport 53 accept
        iifname {INTERFACE} ip daddr {{ {", ".join(map(str, closed))} }} reject
        oifname {INTERFACE} ct state != {{ established, related }} drop
      }}
      chain outward {{ type nat hook postrouting priority 90
        iifname {INTERFACE} masquerade
      }}
      chain no_ipsec {{ type filter hook postrouting priority 110
        iifname {INTERFACE} rt ipsec exists drop
      }}
    }}"""


def _guard(uplink_index: int) -> str:
    rule = f"iif {uplink_index} oifname != {INTERFACE} drop"
    return f"table ip rat_lend {{ chain guard {{ type filter hook forward priority -10; {rule}; }}; }}"


def _own_networks() -> list[IPv4Network]:
    """A LAN may have public addresses."""
    with closing(Netlink()) as kernel:
        networks = [own.address.network for own in read_addresses(kernel)]
    return [network for network in networks if isinstance(network, IPv4Network) and network.prefixlen]
