"""nl80211.json holds a real kernel's answers, and what `iw` made of them at the time."""

import json
import re
import struct
import subprocess
from enum import IntEnum
from pathlib import Path

from hypothesis import given
from hypothesis import strategies as st

from radio_backends.netlink.messages import pack_attributes
from radio_backends.wifi import constants
from radio_backends.wifi.constants import Attr, Cmd, Iftype, SurveyInfo
from radio_backends.wifi.elements import BEFORE_RSN, ENTERPRISE_SUITES, OPEN, parse_elements
from radio_backends.wifi.nl80211 import Nl80211, Survey, parse_event
from tests.support import needs

CAPTURED = json.loads(Path(__file__).with_name("nl80211.json").read_text())
INDEX = 2


class Replayed:
    """Knows only the requests that the real kernel accepted."""

    def __init__(self, role):
        self.answers = {request: list(map(bytes.fromhex, each)) for request, each in CAPTURED[role].items()}

    def ask(self, kind, body):
        return self.answers[body.hex()]

    dump = ask


def test_access_points_are_read_as_iw_reads_them():
    lines = []
    for point in Nl80211(Replayed("device")).access_points(INDEX):
        lines += [
            f"BSS {point.bssid}(on wlan0){' -- associated' * point.associated}",
            f"freq: {point.mhz}",
            f"signal: {point.signal_dbm:.2f} dBm",
            f"SSID: {point.elements.ssid.decode()}",
            f"* station count: {point.elements.devices}",
            f"* channel utilisation: {point.elements.airtime * 255:.0f}/255",
        ]
    assert lines == [line.strip() for line in CAPTURED["iw"][-18:]]


def test_security_cost_and_rate_come_from_the_elements():
    home, newer, phone = (point.elements for point in Nl80211(Replayed("device")).access_points(INDEX))
    assert home.security == newer.security == {bytes.fromhex("000fac02")}
    assert (phone.security, phone.metered, home.metered) == (OPEN, True, False)
    assert home.phy_mbps(-30) == 54 < newer.phy_mbps(-30)
    assert 1 <= newer.phy_mbps(-95) < newer.phy_mbps(-80) < newer.phy_mbps(-70)


def test_both_ends_of_an_association():
    device, access_point = Nl80211(Replayed("device")), Nl80211(Replayed("access_point"))
    (radio,), (served,) = device.interfaces(), access_point.interfaces()
    assert (radio.name, radio.mode, served.mode) == ("wlan0", Iftype.STATION, Iftype.AP)
    (peer,) = device.peers(INDEX)
    assert (peer.mac, peer.signal_dbm, peer.tx_mbps, peer.rx_mbps) == (served.mac, -30, 54, 54)
    assert peer.tx_packets > 1000 and peer.tx_retries == 0
    assert [peer.mac for peer in access_point.peers(INDEX)] == [radio.mac]


def test_a_scan_is_asked_for_as_the_kernel_accepted_it():
    Nl80211(Replayed("device")).start_scan(INDEX, (2412, 2437, 2462))
    events = [parse_event(bytes.fromhex(event)) for event in CAPTURED["events"]]
    assert events == [(Cmd.TRIGGER_SCAN, INDEX), (Cmd.NEW_SCAN_RESULTS, INDEX)]


def test_only_the_channel_in_use_is_surveyed():
    kernel = Replayed("device")
    assert Nl80211(kernel).survey(INDEX) is None  # mac80211_hwsim marks none
    info = {
        SurveyInfo.NOISE: struct.pack("b", -91),
        SurveyInfo.IN_USE: b"",
        SurveyInfo.TIME: struct.pack("Q", 3000),
        SurveyInfo.TIME_BUSY: struct.pack("Q", 900),
    }
    request = next(request for request in kernel.answers if request.startswith(f"{Cmd.GET_SURVEY:02x}"))
    kernel.answers[request].append(bytes(4) + pack_attributes({Attr.SURVEY_INFO: pack_attributes(info)}))
    survey = Nl80211(kernel).survey(INDEX)
    assert (survey.noise_dbm, survey.airtime_since(Survey(None, 1000, 400))) == (-91, 0.25)
    assert survey.airtime_since(Survey(None, 9000, 5000)) is None  # the driver restarted its counters


@needs("cc")
def test_numbers_are_the_headers():
    checks = [
        f'_Static_assert(NL80211{re.sub("(?=[A-Z])", "_", name).upper()}_{member} == {value}, "");'
        for name, kind in vars(constants).items()
        if isinstance(kind, type) and issubclass(kind, IntEnum)
        for member, value in kind.__members__.items()
    ]
    assert len(checks) > 30
    source = "\n".join(["#include <linux/nl80211.h>", *checks])
    subprocess.run(["cc", "-fsyntax-only", "-x", "c", "-"], input=source, text=True, check=True)


element = st.builds(
    lambda kind, body: bytes([kind, len(body)]) + body,
    st.sampled_from([0, 11, 45, 48, 61, 192, 221, 255]),
    st.binary(max_size=40),
)


@given(st.lists(element, max_size=12), st.binary(max_size=5), st.booleans())
def test_any_elements_give_sane_figures(elements, tail, privacy):
    parsed = parse_elements(b"".join(elements) + tail, privacy)
    assert len(parsed.ssid) <= 32 and 0 <= (parsed.airtime or 0) <= 1 and parsed.security
    assert 1 <= parsed.phy_mbps(-50) <= 1200


def test_odd_elements():
    assert parse_elements(b"\x00\x03lab\x0b\x05\x07\x00", True).devices is None  # cut short
    assert parse_elements(b"\x0b\x04\x07\x00\x10\x00", False).devices is None  # not the standard's form
    assert parse_elements(b"\x00\x03lab", True).security == BEFORE_RSN
    assert parse_elements(bytes.fromhex("dd0a0017f206010103010000"), True).metered
    assert not parse_elements(bytes.fromhex("dd080050f21101000000"), True).metered  # "unrestricted"
    rsn = bytes.fromhex("30140100000fac040100000fac040100000fac010000")
    assert parse_elements(rsn, True).security < ENTERPRISE_SUITES
