"""The backend by itself, where a test must stand in for a radio or for sleep."""

import asyncio
import socket

import pytest

from controller.lab.uplinks import PROBE_TARGET, SITE_V6
from radio_backends.contract import Health
from radio_backends.netlink import backend as netlink
from radio_backends.netlink.settings import ProbeSettings

ROUTES_AND_RULES = sum(1 << (group - 1) for group in (7, 8, 11, 19))


def drive(scene, script):
    async def main():
        backend = netlink.NetlinkBackend(ProbeSettings(targets=(PROBE_TARGET,)), {}, steer=True)

        async def until(name, health):
            while (await backend.sample()).link(name).health is not health:
                await asyncio.sleep(0.05)

        async with asyncio.timeout(60), backend:
            await script(backend, until)

    scene.device.call(lambda: asyncio.run(main()))


def test_waking_from_sleep_probes_every_link_anew(scene, monkeypatch):
    async def script(backend, until):
        await until("eth1", Health.UP)
        scene.second.capture()  # an idle spare would not be asked again for minutes
        await asyncio.sleep(0.1)
        monkeypatch.setattr(netlink, "_time_asleep_s", lambda: 1e9)
        while "portal" not in ((await backend.sample()).link("eth1").problem or ""):
            await asyncio.sleep(0.05)

    drive(scene, script)


def test_a_roam_is_no_failure(scene):
    async def script(backend, until):
        await until("eth0", Health.UP)
        with backend.roaming("eth0"):
            scene.first.cut_carrier()
            backend.recheck("eth1")
            sample = await backend.sample()
            assert (sample.active, sample.link("eth0").health) == ("eth0", Health.UP)
            scene.first.heal()
        while (link := (await backend.sample()).link("eth0")).details.get("ipv4") != "up":
            await asyncio.sleep(0.05)
        assert link.health is Health.UP

    drive(scene, script)


def test_routes_of_every_shape_are_copied_and_then_left_in_peace(scene):
    scene.second.gateway.ip("address add fe80::1/64 dev lan")
    scene.device.ip(
        "route change default via 10.1.0.1 metric 100 src 10.1.0.2 mtu 1400 advmss 1300",
        "route change default via inet6 fe80::1 dev eth1 metric 200",
        "route change ::/0 dev eth0 metric 100",
        "route change ::/0 via fe80::1 dev eth1 metric 200 mtu 1400 hoplimit 64 src 2001:db8:2::2",
    )

    async def script(backend, until):
        await until("eth1", Health.UP)
        await backend.select("eth1")
        assert scene.carrier() is scene.carrier(SITE_V6) is scene.second
        assert "mtu 1400" in scene.device.ip(f"route get {SITE_V6}")
        with socket.socket(socket.AF_NETLINK, socket.SOCK_RAW | socket.SOCK_NONBLOCK) as news:
            news.bind((0, ROUTES_AND_RULES))
            backend.recheck("eth0")  # which reads the tables and applies the plan again
            with pytest.raises(BlockingIOError):
                news.recv(1)

    drive(scene, script)
