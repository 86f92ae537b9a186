import socket
import sys
import time
from contextlib import ExitStack

import pytest

from controller.lab.failover import FAULTS, served_over
from controller.lab.site import ECHO_PORT
from controller.lab.traffic import Client, Download, seen_as
from controller.lab.uplinks import PROBE_TARGET, PROBE_TARGET_V6, SITE, SITE_V6
from tests.support import eventually

CHATTER = """
import socket, sys, time
while not time.sleep(0.01):
    socket.socket(type=socket.SOCK_DGRAM).sendto(bytes(1000), (sys.argv[1], 9))
"""


def open_echo(device, host=SITE):
    connection = device.call(lambda: socket.create_connection((host, ECHO_PORT), timeout=60))
    assert echoes(connection)
    return connection


def echoes(connection):
    connection.send(b"x")
    return connection.recv(1) == b"x"


def test_each_fault_moves_traffic_although_icmp_is_blocked_and_the_lan_chatters(scene):
    scene.internet.host.lose(1, "meta l4proto icmp")
    scene.device.sysctl("ipv4/conf/all/rp_filter", 1)
    scene.start()
    scene.first.gateway.start(sys.executable, "-Sc", CHATTER, scene.first.address)
    active, spare = scene.first, scene.second
    with Client(scene.device) as client:
        for fault in ("black-hole", "carrier", "loss", "slow"):
            eventually(
                lambda: all(link["details"].get("ipv4") == "up" for link in scene.daemon.status()["links"])
            )
            assert scene.daemon.status()["link"] == active.interface
            FAULTS[fault](active)
            assert served_over(client, spare, time.monotonic(), 60), fault
            active.heal()
            active, spare = spare, active
    assert scene.daemon.status()["switch_count"] == 4


def test_a_connection_on_a_dead_link_fails_and_its_successor_lands_on_the_new_link(scene):
    gateway, intranet = scene.first.gateway_address, ("10.50.0.1", "10.60.0.1")
    scene.first.gateway.ip(*(f"address add {host}/32 dev lo" for host in intranet))
    scene.device.ip(*(f"route add {hosts} via {gateway}" for hosts in ("10.50.0.0/16", "10.60.0.1/32")))
    scene.first.gateway.start(sys.executable, "-m", "controller.lab.site")
    scene.start()
    eventually(lambda: seen_as(scene.device, gateway))
    with ExitStack() as stack:
        remote, *near = (stack.enter_context(open_echo(scene.device, h)) for h in (SITE, gateway, *intranet))
        scene.first.black_hole()
        with pytest.raises(ConnectionAbortedError):
            echoes(remote)
        assert scene.second.owns(seen_as(scene.device, timeout_s=60))
        assert all(map(echoes, near))
        assert seen_as(scene.device, gateway, timeout_s=60) == scene.first.address


def test_a_default_route_over_both_links_does_not_keep_traffic_on_a_dead_one(scene):
    hops = " ".join(f"nexthop via {uplink.gateway_address}" for uplink in (scene.first, scene.second))
    scene.device.ip(f"route add default metric 1 {hops}")
    scene.second.black_hole()
    scene.start()
    lookups = [f"route get 198.18.0.{host}" for host in range(1, 40)]
    eventually(lambda: " dev eth1 " not in scene.device.ip(*lookups))


def test_it_boots_on_a_dead_router_and_returns_from_a_metered_spare_without_cutting_connections(scene):
    scene.first.black_hole()
    scene.start("[links.eth1]\nmetered = true")
    scene.await_carrier(scene.second)
    with open_echo(scene.device) as on_the_spare:
        scene.first.heal()
        scene.await_carrier(scene.first)
        scene.await_decisions()
        assert echoes(on_the_spare)


def test_a_flapping_link_is_not_trusted_again_soon(scene):
    scene.start("[links.eth1]\nmetered = true")
    for _ in range(3):
        scene.first.cut_carrier()
        scene.await_health("eth0", "down")
        scene.first.heal()
        problem = scene.await_health("eth0", "degraded")["problem"]
    assert 30 < int(problem.split()[-2]) <= 90
    assert scene.carrier() is scene.second


def test_neither_its_own_download_nor_light_loss_nor_a_dead_target_causes_a_switch(scene):
    for uplink in (scene.first, scene.second):
        uplink.shape(mbps=8, queue_ms=400)
    scene.internet.host.ip("address add 198.18.0.2/32 dev lo")
    scene.internet.host.sysctl("ipv4/tcp_congestion_control", "reno")
    scene.start(targets=["http://198.18.0.2/generate_204"])
    with Download(scene.device), Client(scene.device):
        assert 5 < eventually(lambda: scene.daemon.link("eth1")["capacity_mbps"]) < 11
        scene.first.lose(0.01)
        scene.await_decisions(3)
    scene.internet.host.ip("address delete 198.18.0.2/32 dev lo")
    with Client(scene.device):
        scene.await_health("eth1", "down")
        scene.internet.host.ip("address add 198.18.0.2/32 dev lo")
        scene.await_health("eth0", "up")
        scene.await_health("eth1", "up")
    assert scene.daemon.status()["switches"] == []


def test_a_device_that_wants_more_moves_to_a_faster_spare(scene):
    scene.first.shape(mbps=4)
    scene.second.shape(mbps=12)
    scene.start()
    with Download(scene.device, renew_s=1) as download:
        eventually(lambda: download.address == scene.second.address)


def test_health_and_routes_are_kept_per_family(scene):
    scene.first.lose(1, "meta nfproto ipv6")
    scene.start(targets=[PROBE_TARGET, PROBE_TARGET_V6])
    scene.await_carrier(scene.second, SITE_V6)
    assert scene.carrier() is scene.first
    scene.first.lose(1, "meta nfproto ipv4")
    scene.second.lose(1, "meta nfproto ipv6")
    scene.await_carrier(scene.second)
    scene.await_carrier(scene.first, SITE_V6)


def test_a_captive_portal_counts_as_offline_but_can_be_reached(scene):
    scene.first.capture()
    daemon = scene.start()
    scene.await_carrier(scene.second)
    assert "captive portal; log in at http://portal.test/login" in daemon.verb("explain").stdout
    assert daemon.verb("pin", "eth0").returncode == 0
    eventually(lambda: " dev eth0 " in scene.device.ip(f"route get {SITE}"))
    scene.first.heal()
    scene.await_health("eth0", "up")


def test_it_follows_unplugging_new_leases_and_point_to_point_links(scene):
    daemon = scene.start()
    scene.first.unplug()
    eventually(lambda: not daemon.link("eth0"))
    scene.first.plug_in()
    assert "failed of late" in scene.await_health("eth0", "degraded")["problem"]

    scene.first.gateway.sysctl("ipv4/conf/lan/proxy_arp", 1)
    scene.first.gateway.sysctl("ipv4/neigh/lan/proxy_delay", 0)
    scene.device.ip(
        "address flush dev eth0", "address add 10.1.0.77/32 dev eth0", "route add default dev eth0 metric 900"
    )
    scene.second.black_hole()
    eventually(lambda: seen_as(scene.device, timeout_s=0.2) == "10.1.0.77")

    scene.device.ip("rule flush", "rule add priority 32766 table main")  # as systemd-networkd may
    eventually(lambda: seen_as(scene.device, timeout_s=0.2) == "10.1.0.77")


def test_a_link_with_seconds_of_latency_is_demoted(scene):
    far = scene.internet.uplink(scene.device, "sat0", rtt_ms=1500)
    scene.device.ip(f"route add default via {far.gateway_address} metric 1")
    scene.start()
    eventually(lambda: scene.carrier() in (scene.first, scene.second))
    assert scene.await_health("sat0", "degraded")["problem"].startswith("slow")


RESOLVER = """
import socket, sys
server = socket.socket(type=socket.SOCK_DGRAM)
server.bind((sys.argv[1], 53))
while True:
    question, client = server.recvfrom(512)
    record = b"\\xc0\\x0c\\0\\1\\0\\1\\0\\0\\0\\0\\0\\4" + bytes([198, 18, 0, 1])
    server.sendto(question[:2] + b"\\x81\\x80\\0\\1\\0\\1\\0\\0\\0\\0" + question[12:] + record, client)
"""


def test_names_resolve_after_the_resolvers_link_has_died(scene):
    before = scene.routing()
    scene.second.gateway.start(sys.executable, "-Sc", RESOLVER, scene.second.gateway_address)
    settings = f"nameserver {scene.first.gateway_address}\noptions timeout:1 attempts:1\n"
    scene.device.run("tee", "/etc/resolv.conf", input=settings)
    scene.first.black_hole()
    daemon = scene.start()
    eventually(lambda: SITE in scene.device.run("getent", "ahostsv4", "site.test", check=False).stdout)
    daemon.process.kill()
    eventually(lambda: scene.routing() == before)
