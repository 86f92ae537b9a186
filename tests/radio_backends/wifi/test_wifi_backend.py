"""The backend's own logic, on a made-up radio. `make wifi-lab` runs it on the kernel's."""

import asyncio
import socket
import struct
from dataclasses import replace

import pytest

from radio_backends.contract import Health, Rat
from radio_backends.errors import BackendError, OutdatedChoice
from radio_backends.netlink.messages import HEADER, pack_attributes, u32
from radio_backends.netlink.settings import LinkSettings
from radio_backends.wifi import attachment, control_socket, radio, roaming
from radio_backends.wifi.backend import WifiBackend
from radio_backends.wifi.constants import Attr, Cmd, Iftype
from radio_backends.wifi.elements import OPEN, Elements
from radio_backends.wifi.nl80211 import AccessPoint, Peer, Wireless
from tests.radio_backends.still import Still, link, sample_when

PSK = frozenset({b"psk"})
HOME, NEAR, STRANGER, TWIN = (f"00:00:5e:00:53:0{n}" for n in range(1, 5))


def point(bssid, mhz, ssid=b"lab", security=PSK, **elements):
    return AccessPoint(bssid, mhz, -50, 0, False, Elements(ssid, security, **elements))


class World:
    """Stands in for both the kernel and wpa_supplicant."""

    def __init__(self):
        self.air = [
            point(HOME, 2412),
            point(NEAR, 2437, devices=3, airtime=0.5),
            point(STRANGER, 2437, b"cafe"),
            point(TWIN, 2437, security=OPEN),
        ]
        self.heard = {each.bssid for each in self.air}
        self.bssid, self.state = HOME, "COMPLETED"
        self.answer = "COMPLETED"  # the state that a roam ends in
        self.scans, self.commands = [], []
        self.events, self.listener = socket.socketpair(type=socket.SOCK_DGRAM)

    def interfaces(self):
        return [Wireless(2, "wlan0", Iftype.STATION, "02:00:00:00:00:01")]

    def access_points(self, index):
        return [replace(it, associated=it.bssid == self.bssid) for it in self.air if it.bssid in self.heard]

    def peers(self, index):
        return [Peer(self.bssid, -48, 54, 6, 10, 0)]

    def survey(self, index):
        return None

    def start_scan(self, index, channels):
        self.scans.append(channels)
        self.heard |= {it.bssid for it in self.air if it.mhz in channels or not channels}
        self.events.send(
            bytes(HEADER.size)
            + struct.pack("B3x", Cmd.NEW_SCAN_RESULTS)
            + pack_attributes({Attr.IFINDEX: u32(2)})
        )

    def abort_scan(self, index):
        raise FileNotFoundError

    def listen(self):
        return self.listener

    def close(self):
        self.events.close()

    def answer_command(self, end):
        data, sender = end.recvfrom(4096)
        self.commands.append(command := data.decode())
        match command.split():
            case ["LIST_NETWORKS", last]:
                reply = "heading\n" + "0\tlab\tany\t[CURRENT]\n" * (last == "LAST_ID=-1")
            case ["GET_NETWORK", _, field]:
                reply = {"key_mgmt": "WPA-PSK", "mode": "0"}.get(field, "FAIL\n")
            case ["STATUS"]:
                reply = f"bssid={self.bssid}\nwpa_state={self.state}\n"
            case ["ROAM", _] if self.state == "SCANNING":
                reply = "FAIL\n"
            case ["ROAM", _] if self.state == "4WAY_HANDSHAKE":
                reply = "OK\n"  # and nothing happens
            case ["ROAM", bssid]:
                reply, self.bssid, self.state = "OK\n", bssid, "COMPLETED" if bssid == HOME else self.answer
            case ["BSS" | "BSSID_IGNORE" | "DISABLE_NETWORK", *_]:
                reply = "OK\n"
            case ["REASSOCIATE"] | ["ENABLE_NETWORK", _]:
                reply, self.bssid, self.state = "OK\n", HOME, "COMPLETED"
        end.sendto(reply.encode(), sender)


@pytest.fixture
async def world(tmp_path_factory, monkeypatch):
    world, folder = World(), tmp_path_factory.mktemp("wpa")
    monkeypatch.setattr(control_socket, "FOLDER", folder)
    monkeypatch.setattr(control_socket, "PATIENCE_S", 30)
    monkeypatch.setattr(radio, "BETWEEN_SCANS_S", 0.001)
    monkeypatch.setenv("DBUS_SYSTEM_BUS_ADDRESS", f"unix:path={folder}/no-bus")
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as end:
        end.bind(str(folder / "wlan0"))
        asyncio.get_running_loop().add_reader(end, world.answer_command, end)
        yield world
        asyncio.get_running_loop().remove_reader(end)


@pytest.fixture
def inner():
    return Still(link("wlan0", Rat.WIFI, throughput_mbps=20, rtt_ms=5), link("eth0"))


@pytest.fixture
async def backend(world, inner):
    async with WifiBackend(inner, inner, {}, lambda: world) as backend:
        yield backend


def on(bssid):
    return lambda sample: sample.active == f"wlan0/{bssid}"


async def test_only_access_points_of_saved_networks_are_links(backend, world):
    sample = await sample_when(backend, on(HOME))
    assert [each.name for each in sample.links] == [f"wlan0/{HOME}", f"wlan0/{NEAR}", "eth0"]
    home, near, _ = sample.links
    assert (home.signal_dbm, home.phy_mbps, home.throughput_mbps, home.switch_cost_s) == (-48, 54, 20, 0)
    assert (near.load.devices, near.load.airtime, near.throughput_mbps, near.station) == (3, 0.5, None, NEAR)
    assert near.switch_cost_s > 0
    assert not any("psk" in command or "SET" in command for command in world.commands)


async def test_a_dead_access_point_is_left_and_remembered(backend, world, inner):
    await sample_when(backend, on(HOME))
    inner.set("wlan0", health=Health.DOWN, problem="no answer")
    guess_s = (await backend.sample()).link(f"wlan0/{NEAR}").switch_cost_s
    inner.set("wlan0", health=Health.UP, problem=None)
    await backend.select(f"wlan0/{NEAR}")
    sample = await backend.sample()
    left = sample.link(f"wlan0/{HOME}")
    assert (sample.active, inner.rechecked) == (f"wlan0/{NEAR}", ["wlan0"])
    assert (left.health, left.problem) == (Health.DOWN, "when last used: no answer")
    assert left.switch_cost_s != guess_s
    assert sample.links[0].throughput_mbps is None  # it would still be the old access point's


@pytest.mark.parametrize("answer", ["DISCONNECTED", "SCANNING", "4WAY_HANDSHAKE"])
async def test_a_refused_roam_ends_on_the_old_access_point(backend, world, answer, monkeypatch):
    # A refusal is not waited out.
    monkeypatch.setattr(roaming, "ROAM_PATIENCE_S", 0.1 if answer == "4WAY_HANDSHAKE" else 1000)
    await sample_when(backend, on(HOME))
    world.answer = answer
    with pytest.raises(BackendError, match=NEAR):
        await backend.select(f"wlan0/{NEAR}")
    assert (world.bssid, world.state) == (HOME, "COMPLETED")
    assert on(HOME)(sample := await backend.sample())
    assert sample.link(f"wlan0/{NEAR}").health is Health.DEGRADED


@pytest.mark.parametrize("cause", ["the radio is late", "the link in use dies"])
async def test_traffic_need_not_wait_for_a_roam(backend, world, inner, monkeypatch, cause):
    monkeypatch.setattr(roaming, "ROAM_PATIENCE_S", 1000)
    monkeypatch.setattr(attachment, "OVERDUE_S", 0 if cause == "the radio is late" else 1000)
    inner.active, inner.links["wwan0"], world.answer = "eth0", link("wwan0"), "4WAY_HANDSHAKE"
    await sample_when(backend, lambda sample: len(sample.links) == 4)
    roam = asyncio.create_task(backend.select(f"wlan0/{NEAR}"))
    await sample_when(backend, lambda _: world.bssid == NEAR)
    if cause == "the link in use dies":
        assert (await backend.sample()).links[0].health is Health.UP
        inner.set("eth0", health=Health.DOWN)
    sample = await sample_when(backend, lambda sample: sample.links[0].health is Health.DOWN)
    assert "still moving" in sample.link(f"wlan0/{NEAR}").problem
    await backend.select("wwan0")
    world.state = "COMPLETED"
    await roam
    assert inner.active == "wwan0"  # the later choice stands
    assert [each.health for each in (await backend.sample()).links[:2]] == [Health.UP] * 2


async def test_a_device_gives_way_to_one_that_has_just_moved_unless_its_link_is_dead(backend, world, inner):
    inner.backlogged = True
    inner.set("wlan0", throughput_mbps=1)
    await sample_when(backend, lambda sample: on(HOME)(sample) and sample.backlogged)
    world.air[1] = point(NEAR, 2437, devices=4)
    with pytest.raises(OutdatedChoice):
        await backend.select(f"wlan0/{NEAR}")
    assert (world.bssid, (await backend.sample()).backlogged) == (HOME, False)  # it measures anew
    inner.set("wlan0", health=Health.DOWN)
    await backend.sample()
    world.air[1] = point(NEAR, 2437, devices=5)
    await backend.select(f"wlan0/{NEAR}")
    assert world.bssid == NEAR


async def test_traffic_stays_on_a_working_link_until_the_new_access_point_works(backend, inner):
    inner.active = "eth0"
    await sample_when(backend, lambda sample: len(sample.links) == 3)
    inner.set("wlan0", health=Health.DOWN, problem="no answer")
    with pytest.raises(BackendError, match="no answer"):
        await backend.select(f"wlan0/{NEAR}")
    assert inner.active == "eth0"


@pytest.mark.parametrize(("now", "cause"), [([], "out of reach"), ([-80], "faded")])
async def test_the_old_access_point_is_kept_if_the_new_one_has_gone(backend, world, monkeypatch, now, cause):
    await sample_when(backend, on(HOME))
    monkeypatch.setattr(radio, "JUST_HEARD_S", 0)
    world.air = [world.air[0], *(replace(world.air[1], signal_dbm=dbm) for dbm in now)]
    with pytest.raises(BackendError, match=cause):
        await backend.select(f"wlan0/{NEAR}")
    assert not any(command.startswith("ROAM") for command in world.commands)


async def test_a_roam_by_the_firmware_credits_neither_access_point_with_the_mixed_figures(
    backend, world, inner
):
    await sample_when(backend, on(HOME))
    inner.backlogged, world.bssid = True, NEAR
    first = await sample_when(backend, on(NEAR))
    assert (first.links[0].throughput_mbps, first.backlogged, inner.rechecked) == (None, False, ["wlan0"])
    assert (await backend.sample()).links[0].throughput_mbps is None
    later = await sample_when(backend, lambda sample: sample.backlogged)
    assert (later.links[0].network, later.links[0].throughput_mbps) == (f"wifi:{NEAR}", 20)


async def test_the_supplicant_s_own_roam_is_neither_raced_nor_held_against_the_old_one(backend, world, inner):
    await sample_when(backend, on(HOME))
    inner.set("wlan0", health=Health.DOWN, problem="no carrier")
    assert [each.name for each in (await backend.sample()).links] == ["wlan0", "eth0"]
    world.bssid = NEAR
    await sample_when(backend, lambda _: backend._attachments["wlan0"].radio.current.bssid == NEAR)
    inner.set("wlan0", health=Health.UP, problem=None)
    assert (await backend.sample()).link(f"wlan0/{HOME}").health is Health.UP


async def test_scans_wait_for_trouble_and_stop_at_a_find(backend, world, inner):
    world.heard, inner.backlogged = {HOME}, True
    await sample_when(backend, on(HOME))
    await asyncio.sleep(1.2 * radio.READ_S)
    assert world.scans == []
    inner.set("wlan0", throughput_mbps=1)
    await sample_when(backend, lambda sample: sample.link(f"wlan0/{NEAR}"))
    assert world.scans == [(2412,), (2437,)]


async def test_a_hotspot_is_metered_and_a_spent_budget_bars_every_access_point(backend, world, inner):
    world.air[0] = point(HOME, 2412, metered=True)
    await sample_when(backend, lambda sample: on(HOME)(sample) and sample.metered)
    inner.set("wlan0", health=Health.BARRED)
    assert [each.health for each in (await backend.sample()).links] == [Health.BARRED] * 2 + [Health.UP]


async def test_without_control_of_the_supplicant_the_interface_is_one_link(backend, world, inner):
    (control_socket.FOLDER / "wlan0").unlink()
    inner.set("wlan0", health=Health.DOWN)
    sample = await sample_when(backend, on(HOME))
    assert [each.name for each in sample.links] == [f"wlan0/{HOME}", "eth0"]
    assert "no wpa_supplicant" in backend.status()["wifi"]["wlan0"]["problem"]
    inner.active = "eth0"
    await backend.select(f"wlan0/{HOME}")
    assert (inner.active, world.scans) == ("wlan0", [])


@pytest.mark.parametrize("rat", [Rat.ETHERNET, Rat.WIFI])
async def test_a_machine_without_nl80211_keeps_its_links(rat):
    opened = []

    def no_kernel():
        opened.append(True)
        raise FileNotFoundError

    inner = Still(link("x0", rat))
    async with WifiBackend(inner, inner, {}, no_kernel) as backend:
        await backend.sample()
        await asyncio.sleep(0.05)
        assert await backend.sample() == await inner.sample()
    assert bool(opened) == (rat is Rat.WIFI)


@pytest.mark.parametrize(("name", "expected"), [(NEAR.upper(), [False, True]), ("lab", [True, True])])
async def test_the_config_marks_one_access_point_or_network_as_metered(world, inner, name, expected):
    async with WifiBackend(
        inner, inner, {f"wlan0/{name}": LinkSettings(metered=True)}, lambda: world
    ) as backend:
        first = await sample_when(backend, on(HOME))
    assert [each.metered for each in first.links[:2]] == expected
    with pytest.raises(BackendError, match=r"put it in \[links.wlan0\]"):
        WifiBackend(inner, inner, {f"wlan0/{name}": LinkSettings(monthly_budget_bytes=1)})
