"""Against the real wpa_supplicant, with its driver for no radio, in a namespace."""

import asyncio
import copy
import subprocess
from contextlib import closing, suppress
from dataclasses import replace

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
HOME, TARGET = "00:00:5e:00:53:02", "00:00:5e:00:53:01"
LIMITS = f"freq_list=2412 5180\nbssid_accept=00:00:5e:00:00:00/ff:ff:ff:00:00:00\nbssid_ignore={HOME}"
MANY = [f"network number {number:03} of so many".encode() for number in range(150)]


@pytest.fixture
def supplicant(tmp_path_factory, request):
    folder = tmp_path_factory.mktemp("wpa")
    profiles = [
        f'ssid={ODD.hex()}\npsk="never to be read"\n{LIMITS}',
        'ssid="open"\nkey_mgmt=NONE\nbssid=00:00:5e:00:53:01',
        'ssid="off"\nkey_mgmt=NONE\ndisabled=1',
        'ssid="my own hotspot"\nkey_mgmt=NONE\nmode=2',
        *(f"ssid={ssid.hex()}\nkey_mgmt=NONE" for ssid in getattr(request, "param", ())),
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


@pytest.mark.parametrize("supplicant", [MANY], indirect=True)
def test_saved_networks_are_listed_whatever_their_names_and_number(supplicant):
    host, control = supplicant
    odd, open_one, *rest = inside(host, control.networks())
    assert (odd.ssid, odd.protected, open_one.protected) == (ODD, True, False)
    places = [(TARGET, 5180), (TARGET, 2437), (HOME, 5180), ("02:00:00:00:00:01", 5180)]
    assert [odd.allows(*place) for place in places] == [True, False, False, False]
    assert [open_one.allows(*place) for place in places] == [True, True, False, False]
    assert [network.ssid for network in rest] == MANY


class Killed(BaseException):
    pass


@pytest.mark.parametrize("move", ["join", "break_off"])
@pytest.mark.parametrize("last_command", [2, 3, 4, None])
def test_a_kill_at_any_point_of_a_move_leaves_every_profile_as_it_was(supplicant, move, last_command):
    host, control = supplicant
    before, doomed, sent = inside(host, control.networks()), copy.copy(control), []

    async def ask(command, *more):
        if len(sent) == last_command:
            raise Killed
        sent.append(command)
        answer = await control._ask(command, *more)
        # Without a radio it has heard nothing.
        return f"bssid={HOME}\nbssid={TARGET}\n" if command.startswith("BSS ") else answer

    doomed._ask = ask
    with suppress(Killed):
        inside(host, getattr(doomed, move)(before[1], TARGET))
    assert [replace(each, current=False) for each in inside(host, control.networks())] == before
    # All that can be left is an entry that lapses by itself, and only within the move's own moment.
    assert inside(host, control._ask("BSSID_IGNORE")).split() == [HOME] * (last_command in (3, 4))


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
    assert (locked.metered, locked.protected, locked.only_bssids) == (True, False, ("00:00:00:00:00:00",))
    assert read({}, band="bg", channel=6).only_mhz == (2437,)
    assert 5180 in locked.only_mhz and 2412 not in locked.only_mhz
