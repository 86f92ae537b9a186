import os
import select
import signal
import socket
import ssl
import threading
import time
from contextlib import contextmanager, suppress

import pytest

from agent.lending.findings import lending_finding
from agent.lending.tunnel import LENDER
from controller.lab.delay import delayed_wire
from controller.lab.hosts import Lab, plug, wire
from controller.lab.lending import LEND, Neighbours
from controller.lab.traffic import Client, seen_as
from controller.lab.uplinks import start_site
from radio_backends.netlink.tun import open_tun
from tests.support import eventually, needs

pytestmark = needs("ip", "nft", root=True)

OFFICE, CORPORATE, VPN_SERVER = "203.0.113.2", "198.18.5.5", "198.18.0.2"


@pytest.fixture
def pair():
    with Lab() as lab:
        yield Neighbours(lab)


def online_by(pair, uplink):
    with Client(pair.borrower) as client:
        eventually(lambda: any(uplink.owns(answer.address) for answer in client.since(0)))


def traces_of_lending(host):
    listing = host.run("sh", "-c", "ip link; ip rule; ip route show table all; nft list tables").stdout
    switches = host.run("grep", "-l", "1", "/proc/sys/net/ipv4/conf/eth0/forwarding", check=False).stdout
    return [line for line in listing.splitlines() if "lend" in line or "7499" in line] + switches.split()


def echoes(host, address, port):
    def ask():
        with socket.socket(type=socket.SOCK_DGRAM) as end, suppress(OSError):
            end.settimeout(1)
            end.sendto(b"?", (address, port))
            return end.recv(9)

    return host.call(ask)


def test_a_borrower_reaches_the_internet_and_nothing_else_of_the_lender_s(pair):
    lender, borrower = pair.lender, pair.borrower
    office, company = pair.lab.host("office"), pair.lab.host("company")
    wire(lender, "office0", office, "eth0")
    lender.ip("address add 203.0.113.1/24 dev office0")
    office.ip(f"address add {OFFICE}/24 dev eth0", "route add default via 203.0.113.1")
    delayed_wire(lender, "tun0", company, "tun0", 1, 0)
    company.ip(f"address add {CORPORATE}/32 dev tun0", "route add default dev tun0")
    lender.ip(
        "address add 10.8.0.2/32 dev tun0", "route add 0.0.0.0/1 dev tun0", "route add 128.0.0.0/1 dev tun0"
    )
    for host in (office, company, lender, pair.lent.gateway):
        start_site(host)
    private = [OFFICE, CORPORATE, pair.lent.gateway_address, pair.lent.address]
    assert all(eventually(lambda site=site: seen_as(lender, site)) for site in private)
    lending, borrowing = pair.start()
    assert not traces_of_lending(lender)

    pair.own.black_hole()
    online_by(pair, pair.lent)
    link = borrowing.link("rat-borrow")
    assert (link["rat"], link["health"]) == ("neighbour", "degraded")
    assert not any(seen_as(borrower, site, 0.4) for site in [*private, str(LENDER)])
    # Forwarding is on for the uplink now, but not for its other hosts, nor for the LAN's.
    pair.lent.gateway.ip(f"route add {OFFICE} via {pair.lent.address}")
    with office.call(lambda: socket.socket(type=socket.SOCK_DGRAM)) as listener:
        listener.bind(("", 9))
        echoes(pair.lent.gateway, OFFICE, 9)
        assert not select.select([listener], [], [], 0)[0]
    with pair.lent.gateway.call(lambda: socket.socket(type=socket.SOCK_DGRAM)) as resolver:
        resolver.bind(("", 53))
        echoes(borrower, str(LENDER), 53)
        assert select.select([resolver], [], [], 30)[0]
    assert lending.status()["services"]["lending"]["lent_bytes"] > 0

    assert traces_of_lending(lender)
    lending.process.kill()
    eventually(lambda: not traces_of_lending(lender))
    eventually(lambda: not borrowing.link("rat-borrow"))
    pair.own.heal()
    online_by(pair, pair.own)


def test_a_lender_s_own_firewall_is_named_on_both_sides(pair):
    pair.lender.nft(
        "table ip filter { chain FORWARD { type filter hook forward priority 0; policy drop; }; }"
    )
    finding = pair.lender.call(lending_finding)
    assert not finding.ok and "FORWARD" in finding.detail
    lending, borrowing = pair.start()
    pair.own.black_hole()
    eventually(lambda: "firewall" in (lending.status()["services"]["lending"]["problem"] or ""))
    eventually(lambda: "firewall" in (borrowing.status()["radio"]["problem"] or ""))
    assert not any(switch["to"] == "rat-borrow" for switch in borrowing.status()["switches"])
    eventually(lambda: not traces_of_lending(pair.lender))
    pair.lender.nft("add rule ip filter FORWARD iifname rat-lend accept")
    assert pair.lender.call(lending_finding).ok


@contextmanager
def vpn(device, server):
    """Every packet of `device` travels in UDP to `server`, as with OpenVPN's `redirect-gateway def1`."""
    ends = [
        (host.call(lambda: open_tun("tun0")), host.call(lambda: socket.socket(type=socket.SOCK_DGRAM)))
        for host in (device, server)
    ]
    server.ip(
        f"address add {VPN_SERVER}/32 dev lo", "link set tun0 up mtu 1400", "route add 10.8.0.2 dev tun0"
    )
    device.ip(
        "link set tun0 up mtu 1400",
        "address add 10.8.0.2/32 dev tun0",
        f"route add {VPN_SERVER} via 10.2.0.1",
        "route add 0.0.0.0/1 dev tun0",
        "route add 128.0.0.0/1 dev tun0",
    )
    ends[1][1].bind((VPN_SERVER, 1194))
    done = threading.Event()

    def carry(tun, outer, peer=(VPN_SERVER, 1194)):
        while not done.is_set():
            for ready in select.select([tun, outer], [], [], 0.1)[0]:
                with suppress(OSError):
                    if ready is outer:
                        packet, peer = outer.recvfrom(2000)
                        os.write(tun, packet)
                    else:
                        outer.sendto(os.read(tun, 2000), peer)
        os.close(tun)
        outer.close()

    for end in ends:
        threading.Thread(target=carry, args=end, daemon=True).start()
    try:
        yield
    finally:
        done.set()


def test_the_borrower_s_vpn_keeps_carrying_its_traffic(pair):
    with vpn(pair.borrower, pair.internet.host), Client(pair.borrower) as client:
        _, borrowing = pair.start()
        pair.own.black_hole()
        eventually(lambda: borrowing.status()["link"] == "rat-borrow")
        switched_s = time.monotonic()
        eventually(lambda: len(client.since(switched_s)) > 10)
    assert {answer.address for answer in client.since(0)} == {"10.8.0.2"}


def test_nothing_is_lent_by_default_nor_to_a_stranger(pair):
    pair.own.unplug()
    pair.borrower.ip("route add default via 10.99.0.254")  # the LAN's router is dead from the start
    unwilling, borrowing = pair.start(lender_settings="")
    ticks = borrowing.status()["loop"]["ticks"]
    eventually(lambda: borrowing.status()["loop"]["ticks"] > ticks + 2)
    assert not (borrowing.link("rat-borrow") or traces_of_lending(pair.lender))

    unwilling.config.write_text(unwilling.config.read_text() + LEND)
    unwilling.process.send_signal(signal.SIGHUP)
    online_by(pair, pair.lent)

    stranger = pair.lab.host("stranger")
    plug(stranger, "lan0", "10.99.0.3/24", pair.switch)
    stranger.ip("route add default via 10.99.0.1")
    assert seen_as(stranger) is None
    anonymous = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    anonymous.check_hostname, anonymous.verify_mode = False, ssl.CERT_NONE
    address = "10.99.0.1", unwilling.status()["services"]["group"]["port"]
    plain = stranger.call(lambda: socket.create_connection(address))
    with plain, suppress(OSError), anonymous.wrap_socket(plain) as tls:
        tls.sendall(b"PUT /1/lends HTTP/1.1\r\nHost: x\r\nMember: 0123456789ab:1\r\n\r\n")
        assert tls.recv(99) == b""
