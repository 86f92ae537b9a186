"""Against the real wpa_supplicant, with its driver for no radio, in a namespace."""

import asyncio
import subprocess
from contextlib import closing

import pytest

from controller.lab.hosts import Lab
from radio_backends.errors import BackendError
from radio_backends.system_bus import SystemBus
from radio_backends.wifi.control_socket import ControlSocket
from radio_backends.wifi.owner import find_supplicant
from radio_backends.wifi.supplicant_bus import saved_network
from tests.radio_backends.bus import answers
from tests.support import eventually, needs

pytestmark = needs("wpa_supplicant", "ip", root=True)

ODD = b'caf\xc3\xa9 \\e\x1b\t\n"\\'
MANY = [f"network number {number:03} of so many".encode() for number in range(150)]


@pytest.fixture
def supplicant(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wpa")
    profiles = [
        f'ssid={ODD.hex()}\npsk="never to be read"',
        'ssid="open"\nkey_mgmt=NONE\nbssid=00:00:5e:00:53:01',
        'ssid="off"\nkey_mgmt=NONE\ndisabled=1',
        'ssid="my own hotspot"\nkey_mgmt=NONE\nmode=2',
        *(f"ssid={ssid.hex()}\nkey_mgmt=NONE" for ssid in MANY),
    ]
    config = folder / "config"
    config.write_text(
        f"ctrl_interface={folder}\n" + "".join(f"network={{\n{each}\n}}\n" for each in profiles)
    )
    with Lab() as lab:
        host = lab.host("device")
        host.start("wpa_supplicant", "-D", "none", "-i", "lo", "-c", config, stdout=subprocess.DEVNULL)
        eventually((folder / "lo").exists)
        yield host, ControlSocket(folder / "lo")


def inside(host, work):
    # An abstract socket name belongs to one network namespace.
    return host.call(lambda: asyncio.run(work))


def test_saved_networks_are_listed_whatever_their_names_and_number(supplicant):
    host, control = supplicant
    odd, open_one, *rest = inside(host, control.networks())
    assert (odd.ssid, odd.protected, odd.only_bssid) == (ODD, True, None)
    assert (open_one.protected, open_one.only_bssid) == (False, "00:00:5e:00:53:01")
    assert [network.ssid for network in rest] == MANY


def test_a_failed_join_leaves_every_profile_as_it_was(supplicant):
    host, control = supplicant

    async def fail_to_join():
        before = await control.networks()
        with pytest.raises(BackendError, match="refused ROAM"):
            async with control.joining(before[1]):
                assert len(await control.networks()) == 1
                await control.roam("00:00:5e:00:53:09")
        assert [network.key for network in await control.networks()] == [network.key for network in before]
        assert await control.joined() is None

    inside(host, fail_to_join())


@needs("dbus-daemon")
def test_without_a_control_socket_it_is_found_on_the_bus(private_bus):
    async def find():
        with closing(SystemBus()) as bus:
            supplicant = await find_supplicant("lo", bus)
            with pytest.raises(BackendError, match="not connected"):
                await supplicant.roam("00:00:5e:00:53:09")
            return supplicant.name, await supplicant.networks(), await supplicant.joined()

    with Lab() as lab:
        host = lab.host("device")
        host.start(
            "wpa_supplicant",
            "-u",
            "-D",
            "none",
            "-i",
            "lo",
            "-C",
            "/run/elsewhere",
            stdout=subprocess.DEVNULL,
        )
        eventually(lambda: answers("fi.w1.wpa_supplicant1"))
        assert inside(host, find()) == ("wpa_supplicant on D-Bus", [], None)


def test_networkmanager_s_profiles():
    def read(connection, current=False, **wifi):
        return saved_network(
            "/1", {"connection": connection, "802-11-wireless": {"ssid": b"lab", **wifi}}, current
        )

    assert read({"autoconnect": False}) is read({}, mode="ap") is None
    assert read({"autoconnect": False}, current=True).current
    locked = read({"metered": 1}, bssid=bytes(6), band="a")
    assert (locked.metered, locked.protected, locked.only_bssid) == (True, False, "00:00:00:00:00:00")
    assert 5180 in locked.only_mhz and 2412 not in locked.only_mhz
