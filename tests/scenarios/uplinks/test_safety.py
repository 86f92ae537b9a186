import os
import signal
import socket
import threading
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from agent.control import ask
from controller.lab.site import ECHO_PORT
from controller.lab.traffic import seen_as
from controller.lab.uplinks import SITE, SITE_V6
from controller.lab.vpn import INSIDE, SERVER, STYLES, start_vpn
from tests.support import eventually, needs, run

CAPABILITIES = (
    "prlimit",
    "--core=0",
    "setpriv",
    "--bounding-set=-all,+net_admin,+net_raw",
    "--inh-caps=-all",
)
NO_CAPABILITIES = ("setpriv", "--bounding-set=-all", "--inh-caps=-all")
USERS_PORT = 9


def count_leaks(scene):
    """From now on, user traffic that leaves by an uplink. Returns a function that gives the count."""
    rule = f"oifname {{ eth0, eth1 }} th dport {{ {USERS_PORT}, {ECHO_PORT} }} counter"
    scene.device.nft(
        f"table ip leaks {{ chain out {{ type filter hook postrouting priority 0; {rule}; }}; }}"
    )
    return lambda: int(scene.device.nft("list table ip leaks").partition("packets")[2].split()[0])


@contextmanager
def sending(device):
    stop = threading.Event()

    def send():
        with socket.socket(type=socket.SOCK_DGRAM) as sender:
            while not stop.wait(0.002):
                with suppress(OSError):
                    sender.sendto(b"secret", (SITE, USERS_PORT))

    thread = threading.Thread(target=send)
    device.call(thread.start)
    try:
        yield
    finally:
        stop.set()
        thread.join()


def signal_children(pid, number):
    for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split():
        os.kill(int(child), number)


def await_tunnel(scene, uplink):
    eventually(lambda: f" dev {uplink.interface} " in scene.device.ip(f"route get {SERVER} mark 51820"))
    eventually(lambda: seen_as(scene.device, timeout_s=0.2) == INSIDE)


@pytest.mark.parametrize("style", [style for style in STYLES if style != "wg-quick"])
def test_a_vpn_started_before_keeps_all_traffic_and_its_tunnel_fails_over_and_back(scene, style):
    scene.device.sysctl("ipv4/conf/all/rp_filter", 1 if style == "halves" else 2)
    start_vpn(scene.internet, scene.first, style)
    leaks = count_leaks(scene)
    with sending(scene.device):
        daemon = scene.start()
        assert [link["name"] for link in daemon.status()["links"]] == ["eth0", "eth1"]
        assert daemon.status()["radio"]["vpn"] == "tun0"
        scene.first.black_hole()
        await_tunnel(scene, scene.second)
        scene.first.heal()
        scene.second.cut_carrier()
        await_tunnel(scene, scene.first)
        scene.second.heal()
        scene.first.unplug()
        await_tunnel(scene, scene.second)
        daemon.process.kill()
        eventually(lambda: "proto 197" not in scene.routing())
    assert leaks() == 0


@pytest.mark.parametrize("style", ["default", "wg-quick"])
def test_a_vpn_started_after_a_switch_gets_all_traffic_even_before_the_daemon_notices(scene, style):
    daemon = scene.start()
    with scene.device.call(lambda: socket.create_connection((SITE, ECHO_PORT))) as older:
        ask(daemon.config, "pin", link="eth1")
        scene.await_carrier(scene.second)
        daemon.process.send_signal(signal.SIGSTOP)
        start_vpn(scene.internet, scene.first, style)
        leaks = count_leaks(scene)
        with sending(scene.device):
            older.send(b"secret")
            eventually(lambda: seen_as(scene.device) == INSIDE)
            daemon.process.send_signal(signal.SIGCONT)
            scene.first.black_hole()
            await_tunnel(scene, scene.second)
        assert leaks() == 0


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL, signal.SIGABRT])
def test_two_capabilities_are_enough_and_nothing_is_left_behind(scene, ending):
    before = scene.routing()
    scene.first.black_hole()
    daemon = scene.start(wrapper=CAPABILITIES)
    scene.await_carrier(scene.second)
    scene.await_carrier(scene.second, SITE_V6)
    if ending == signal.SIGABRT:  # systemd's watchdog sends it to every process of the service
        signal_children(daemon.process.pid, ending)
    daemon.process.send_signal(ending)
    daemon.process.wait()
    assert " dev eth0 " in scene.device.ip(f"route get {SITE}")
    eventually(lambda: scene.routing() == before, patience_s=0 if ending == signal.SIGTERM else 60)


def test_the_kernel_restores_routing_even_if_the_janitor_is_killed_too(scene):
    before = scene.routing()
    scene.first.black_hole()
    daemon = scene.start()
    scene.await_carrier(scene.second, SITE_V6)
    signal_children(daemon.process.pid, signal.SIGKILL)
    daemon.process.kill()
    daemon.process.wait()
    assert " dev eth0 " in scene.device.ip(f"route get {SITE}")
    eventually(lambda: " dev eth0 " in scene.device.ip(f"route get {SITE_V6}"))
    scene.first.heal()
    assert "left rules behind" in daemon.verb("doctor").stdout
    daemon.start().process.terminate()
    daemon.process.wait()
    assert scene.routing() == before


def test_without_steer_it_needs_no_privilege_changes_nothing_and_says_what_it_would_do(scene):
    before = scene.routing()
    scene.first.black_hole()
    daemon = scene.start(wrapper=NO_CAPABILITIES, steer=False)
    (switch,) = eventually(lambda: daemon.status()["switches"])
    assert (switch["to"], switch["made"]) == ("eth1", False)
    assert scene.routing() == before


def start_wireguard(scene):
    secrets = [run("wg", "genkey").stdout.strip() for _ in range(2)]
    server_key, device_key = (run("wg", "pubkey", input=secret).stdout.strip() for secret in secrets)
    ends = {
        scene.internet.host: f"Address=10.200.0.1/24\nListenPort=51820\n[Peer]\nPublicKey={device_key}\n"
        f"AllowedIPs={INSIDE}/32",
        scene.device: f"Address={INSIDE}/24\n[Peer]\nPublicKey={server_key}\nAllowedIPs=0.0.0.0/0\n"
        f"Endpoint={SERVER}:51820",
    }
    scene.internet.host.ip(f"address add {SERVER}/32 dev lo")
    for (host, settings), secret in zip(ends.items(), secrets, strict=True):
        host.run("tee", "/run/office.conf", input=f"[Interface]\nPrivateKey={secret}\n{settings}\n")
        host.run("sh", "-c", "wg-quick up /run/office.conf >/run/office.log 2>&1")


@needs("wg-quick", "wireguard-go")
def test_real_wireguard_follows_each_switch(scene):
    scene.start()
    start_wireguard(scene)
    await_tunnel(scene, scene.first)
    leaks, handshakes = (
        count_leaks(scene),
        scene.device.run("wg", "show", "office", "latest-handshakes").stdout,
    )
    with sending(scene.device):
        for failing, spare in ((scene.first, scene.second), (scene.second, scene.first)):
            spare.heal()
            failing.black_hole()
            await_tunnel(scene, spare)
    assert leaks() == 0
    # Left to itself it would recover too, but only by a new handshake after 15 s.
    assert scene.device.run("wg", "show", "office", "latest-handshakes").stdout == handshakes
