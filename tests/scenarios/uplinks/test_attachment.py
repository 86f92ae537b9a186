"""The backend by itself, where a test must stand in for a radio or for sleep."""

import asyncio

from controller.lab.uplinks import PROBE_TARGET
from radio_backends.contract import Health
from radio_backends.netlink import backend as netlink
from radio_backends.netlink.settings import ProbeSettings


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
