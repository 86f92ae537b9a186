"""Against python-dbusmock's ModemManager, on a private bus."""

import importlib.util
import subprocess
from pathlib import Path

import pytest
from dbus_fast import Variant

from radio_backends.contract import Rat
from radio_backends.findings import radio_findings
from radio_backends.modem import backend as modem_backend
from radio_backends.modem.backend import ModemBackend
from radio_backends.modem.client import ROOT, SERVICE
from radio_backends.modem.readings import LOCATION, MODEM, SIGNAL, THREE_GPP, Modem, read_modem
from radio_backends.system_bus import BusError, SystemBus
from tests.radio_backends.bus import answers
from tests.radio_backends.still import Still, link, sample_when
from tests.support import eventually, needs, run

# The mock needs Debian's compiled D-Bus bindings, so it runs on Debian's Python.
SYSTEM_PYTHON = "/usr/bin/python3"
MOCK = "org.freedesktop.DBus.Mock"
LTE = {"rsrp": -97.0, "rsrq": -11.5, "snr": 8.2}


def doubles(figures):
    return Variant("a{sv}", {name: Variant("d", value) for name, value in figures.items()})


class Mock:
    def __init__(self, process):
        self.process, self.bus = process, SystemBus()

    async def call(self, path, method, signature="", *arguments):
        return await self.bus.call(SERVICE, path, f"{MOCK}.{method}", signature, *arguments)

    async def plug(self, interface, on_locate="ret = {dbus.UInt32(1): '001,01,0,01A2B3C,4D'}"):
        self.path = await self.call(ROOT, "AddSimpleModem")
        ports = Variant("a(su)", [["cdc-wdm0", 6], [interface, 2]])
        for name, properties in {
            MODEM: {"DeviceIdentifier": Variant("s", "d41d8c"), "Ports": ports},
            THREE_GPP: {"RegistrationState": Variant("u", 5)},
            SIGNAL: {"Rate": Variant("u", 0), "Lte": doubles({})},
            LOCATION: {"Enabled": Variant("u", 1)},
        }.items():
            await self.call(self.path, "AddProperties", "sa{sv}", name, properties)
        # As in the real service, there are readings only once somebody has set a rate.
        on_setup = (
            f"self.props['{SIGNAL}'].update(Rate=dbus.UInt32(args[0]), Lte=dbus.Dictionary({LTE}, 'sv'))"
        )
        await self.call(self.path, "AddMethod", "sssss", SIGNAL, "Setup", "u", "", on_setup)
        await self.call(self.path, "AddMethod", "sssss", LOCATION, "GetLocation", "", "a{uv}", on_locate)

    async def unplug(self):
        for path in (self.path, f"{ROOT}/SIM/2"):
            await self.call(ROOT, "RemoveObject", "s", path)


@pytest.fixture
async def mock(private_bus, tmp_path, monkeypatch):
    found = importlib.util.find_spec("dbusmock")
    if not (found and Path(SYSTEM_PYTHON).exists()) or run(SYSTEM_PYTHON, "-c", "import dbus, gi").returncode:
        pytest.skip("needs python-dbusmock, python3-dbus and python3-gi")
    (tmp_path / "dbusmock").symlink_to(Path(found.origin).parent)
    monkeypatch.setattr(modem_backend, "REFRESH_S", 0.05)
    words = [SYSTEM_PYTHON, "-m", "dbusmock", "--system", "--template", "modemmanager"]
    with subprocess.Popen(words, cwd=tmp_path, stdout=subprocess.DEVNULL) as process:
        mock = Mock(process)
        try:
            eventually(lambda: answers(SERVICE))
            yield mock
        finally:
            mock.bus.close()
            process.kill()


def has_signal(name):
    return lambda sample: sample.link(name).signal_dbm is not None


@needs("dbus-daemon")
async def test_readings_reach_the_link_and_polling_ends_with_the_agent(mock):
    await mock.plug("usb0")
    inner = Still(link("eth0"), link("usb0"))
    async with ModemBackend(inner, inner.mark_metered) as backend:
        wired, modem = (await sample_when(backend, has_signal("usb0"))).links
    assert wired == link("eth0")
    assert (modem.rat, modem.metered, modem.signal_dbm, modem.sinr_db) == (Rat.CELLULAR, True, -97, 8.2)
    assert (modem.station, modem.details["rsrq_db"]) == ("cell:001-01-1A2B3C", -11.5)
    assert (modem.details["technology"], modem.details["roaming"]) == ("lte", "yes")
    assert await mock.bus.get(SERVICE, mock.path, f"{SIGNAL}.Rate") == 0
    assert "technology lte" in (await radio_findings())[-1].detail


@needs("dbus-daemon")
async def test_a_replugged_modem_is_the_same_network_and_outlives_the_service(mock):
    await mock.plug("wwan0")
    inner = Still(link("wwan0"))
    marks = {}
    async with ModemBackend(inner, marks.__setitem__) as backend:
        before = (await sample_when(backend, has_signal("wwan0"))).links[0]
        await mock.unplug()
        await mock.plug("wwan1")
        inner.links = {"wwan1": link("wwan1")}
        after = (await sample_when(backend, has_signal("wwan1"))).links[0]
        mock.process.kill()
        silent = (await sample_when(backend, lambda sample: not has_signal("wwan1")(sample))).links[0]
    assert before.network == after.network == silent.network == "modem:d41d8c"
    assert marks == {"wwan0": False, "wwan1": True}


@needs("dbus-daemon")
async def test_a_refused_question_is_asked_once(mock):
    refusal = f"raise dbus.DBusException('no', name='{SERVICE}.Error.Core.Unauthorized')"
    await mock.plug("wwan0", on_locate=refusal)
    inner = Still(link("wwan0"))
    async with ModemBackend(inner, inner.mark_metered) as backend:
        assert (await sample_when(backend, has_signal("wwan0"))).links[0].station is None
    assert len(await mock.call(mock.path, "GetMethodCalls", "s", "GetLocation")) == 1


async def test_two_links_with_one_identifier_are_two_networks():
    inner = Still(link("wwan0"), link("wwan1"))
    backend = ModemBackend(inner, inner.mark_metered)
    backend._note([Modem("d41d8c", frozenset({name})) for name in inner.links])
    assert [each.network for each in (await backend.sample()).links] == ["modem:d41d8c", "modem:d41d8c/wwan1"]


async def test_without_a_bus_the_links_pass_through(tmp_path, monkeypatch):
    monkeypatch.setenv("DBUS_SYSTEM_BUS_ADDRESS", f"unix:path={tmp_path}/none")
    with pytest.raises(BusError, match="cannot be reached"):
        await SystemBus().get(SERVICE, ROOT, f"{SERVICE}.Version")
    inner = Still(link("wwan0"))
    async with ModemBackend(inner, inner.mark_metered) as backend:
        assert await backend.sample() == await inner.sample()


@pytest.mark.parametrize(
    ("bits", "signals", "expected"),
    [
        (3 << 14, {"Lte": LTE, "Nr5g": {"rsrp": -80.0, "snr": 20.0}}, ("5g", -80, 20)),
        (3 << 14, {"Lte": LTE, "Nr5g": {"rsrp": -32768.0, "snr": -3276.8}}, ("5g", -97, 8.2)),
        (1 << 14, {"Lte": {"rsrp": float("nan"), "snr": 0.0}}, ("lte", None, 0)),
        (1 << 9, {}, ("3g", None, None)),
        (1 << 4, {}, ("2g", None, None)),
        (0xFFFFFFFF, {}, (None, None, None)),
    ],
)
def test_the_serving_technology_gives_the_signal(bits, signals, expected):
    modem = read_modem({MODEM: {"AccessTechnologies": bits}, SIGNAL: signals}, ["qmapmux0.0"], {1: "junk"})
    assert (modem.technology, modem.rsrp_dbm, modem.sinr_db) == expected
    assert (modem.interfaces, modem.cell, modem.roaming) == ({"qmapmux0.0"}, None, None)
