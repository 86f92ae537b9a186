"""Beside the programs that configure a machine's network."""

import signal
from pathlib import Path

import pytest

from tests.support import eventually, needs

NETWORKD = "/lib/systemd/systemd-networkd"


def systemd_networkd(scene, tmp_path):
    folder = Path(f"/proc/{scene.device.pid}/root/run/systemd/network")
    folder.mkdir(parents=True)
    for uplink in scene.internet.uplinks:
        (folder / f"{uplink.interface}.network").write_text(
            f"[Match]\nName={uplink.interface}\n[Network]\nAddress={uplink.address}/24\n"
            f"[Route]\nGateway={uplink.gateway_address}\nMetric={uplink.metric}\n"
        )
    # With /sys read-only it does not wait for udev.
    scene.device.run("mount", "-o", "remount,bind,ro", "/sys")
    return [NETWORKD]


def dhcpcd(scene, tmp_path):
    (config := tmp_path / "dhcpcd.conf").write_text(
        "nodev\nnoarp\nipv4only\npersistent\n"
        + "".join(
            f"interface {uplink.interface}\nmetric {uplink.metric}\n"
            f"static ip_address={uplink.address}/24\nstatic routers={uplink.gateway_address}\n"
            for uplink in scene.internet.uplinks
        )
    )
    scene.device.run("mount", "-t", "tmpfs", "tmpfs", "/var/lib")
    return ["dhcpcd", "--nobackground", "--manager", "--script", "/bin/true", "--config", config]


@pytest.mark.parametrize(
    "set_up",
    [pytest.param(systemd_networkd, marks=needs(NETWORKD)), pytest.param(dhcpcd, marks=needs("dhcpcd"))],
)
def test_it_keeps_steering_while_the_system_reconfigures_and_leaves_its_routes_alone(scene, tmp_path, set_up):
    device, command = scene.device, set_up(scene, tmp_path)

    def configure():
        device.ip("address flush dev eth0 scope global", "address flush dev eth1 scope global")
        process = device.start(*command)
        eventually(lambda: device.ip("route show default").count("default") == 2)
        return process

    configuring = configure()
    systems = device.ip("route show default")
    scene.start()
    scene.first.black_hole()
    scene.await_carrier(scene.second)

    # systemd-networkd deletes every rule and route that is not its own when it starts.
    configuring.send_signal(signal.SIGTERM)
    configuring.wait()
    configure()
    scene.await_decisions(2)
    scene.await_carrier(scene.second)
    assert device.ip("route show default") == systems

    scene.first.heal()
    scene.second.cut_carrier()
    scene.await_carrier(scene.first)
