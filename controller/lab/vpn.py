"""A VPN without encryption: a real tun device and one long-lived UDP flow, routed as real VPNs are."""

import os
import select
import socket
import sys
from contextlib import suppress

from controller.lab.hosts import Host
from controller.lab.uplinks import Internet, Uplink
from radio_backends.netlink.tun import open_tun

SERVER, PORT, MARK = "203.0.113.1", 51820, 51820
INSIDE = "10.200.0.2"  # the address at which the site sees a device in the tunnel
STYLES = ("default", "replaced-default", "halves", "wg-quick", "marked")


def start_vpn(internet: Internet, first: Uplink, style: str) -> None:
    """Sends all of a device's IPv4 into a tunnel, which begins over the uplink `first`."""
    device = first.device
    internet.host.ip(f"address replace {SERVER}/32 dev lo")
    _start_end(internet.host, "10.200.0.1", SERVER)
    _start_end(device, INSIDE, "")
    to_server = f"route add {SERVER} via {first.gateway_address}"
    routing = {
        "default": [to_server, "route add default dev tun0 metric 50"],
        "replaced-default": [to_server, f"route replace default dev tun0 metric {first.metric}"],
        "halves": [to_server, "route add 0.0.0.0/1 dev tun0", "route add 128.0.0.0/1 dev tun0"],
        "wg-quick": [
            f"rule add not fwmark {MARK} table {MARK}",
            "rule add table main suppress_prefixlength 0",
            f"route add default dev tun0 table {MARK}",
        ],
        "marked": [  # as Tailscale does
            f"rule add priority 5210 fwmark {MARK} table main",
            "rule add priority 5270 table 52",
            "route add default dev tun0 table 52",
        ],
    }
    device.ip(*routing[style])


def _start_end(host: Host, inside: str, outside: str) -> None:
    tun = host.call(lambda: open_tun("tun0"))
    with host.call(lambda: socket.socket(type=socket.SOCK_DGRAM)) as wire:
        wire.setsockopt(socket.SOL_SOCKET, socket.SO_MARK, MARK)
        wire.bind((outside, PORT))
        host.start(sys.executable, "-m", __name__, tun, wire.fileno(), pass_fds=(tun, wire.fileno()))
    os.close(tun)
    host.ip(f"address add {inside}/24 dev tun0", "link set tun0 mtu 1400 up")


def carry(tun: int, wire: socket.socket) -> None:
    peer = (SERVER, PORT)  # the server answers to wherever it last heard from
    while True:
        for ready in select.select([tun, wire.fileno()], [], [])[0]:
            with suppress(OSError):
                if ready != tun:
                    packet, peer = wire.recvfrom(2048)
                    os.write(tun, packet)
                elif (packet := os.read(tun, 2048))[0] >> 4 == 4:
                    wire.sendto(packet, peer)


if __name__ == "__main__":
    carry(int(sys.argv[1]), socket.socket(fileno=int(sys.argv[2])))
