"""The kernel's Wi-Fi interface, as linux/nl80211.h defines it."""

import socket
import struct
import threading
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from radio_backends.netlink.messages import (
    HEADER,
    Netlink,
    number,
    pack_attributes,
    parse_attributes,
    text,
    u32,
)
from radio_backends.wifi.constants import Attr, Bss, BssStatus, Cmd, RateInfo, StaInfo, SurveyInfo
from radio_backends.wifi.elements import Elements, parse_elements

NETLINK_GENERIC, SOL_NETLINK, ADD_MEMBERSHIP = 16, 270, 1
GENERIC = struct.Struct("=BBxx")  # command, version
CONTROLLER, GET_FAMILY = 16, 3
FAMILY_ID, FAMILY_NAME, FAMILY_GROUPS, GROUP_NAME, GROUP_ID = 1, 2, 7, 1, 2
CAPABILITY_PRIVACY = 0x10


@dataclass(frozen=True, slots=True)
class Wireless:
    index: int
    name: str
    mode: int  # Iftype
    mac: str


@dataclass(frozen=True, slots=True)
class AccessPoint:
    bssid: str
    mhz: int
    signal_dbm: float | None
    age_s: float
    associated: bool
    elements: Elements


@dataclass(frozen=True, slots=True)
class Peer:
    """The other end of an association: a device's access point, or one of an access point's devices."""

    mac: str
    signal_dbm: int | None
    tx_mbps: float | None
    rx_mbps: float | None
    tx_packets: int | None
    tx_retries: int | None


@dataclass(frozen=True, slots=True)
class Survey:
    """Counters of the channel in use."""

    noise_dbm: int | None
    on_ms: int | None
    busy_ms: int | None

    def airtime_since(self, earlier: "Survey | None") -> float | None:
        if not (earlier and earlier.on_ms and self.on_ms and self.on_ms > earlier.on_ms):
            return None
        if self.busy_ms is None or earlier.busy_ms is None or self.busy_ms < earlier.busy_ms:
            return None
        return min(1.0, (self.busy_ms - earlier.busy_ms) / (self.on_ms - earlier.on_ms))


class Nl80211:
    """Raises `OSError`, and at once on a kernel without Wi-Fi. Drivers can be slow: use a thread."""

    def __init__(self, kernel: Netlink | None = None) -> None:
        self._kernel, self._turn = kernel or Netlink(NETLINK_GENERIC), threading.Lock()
        try:
            family = self._kernel.ask(CONTROLLER, _request(GET_FAMILY, {FAMILY_NAME: b"nl80211\0"}))
        except OSError:
            self.close()
            raise
        found = parse_attributes(family[0], GENERIC.size)
        self._family: int = struct.unpack("=H", found[FAMILY_ID])[0]
        groups = map(parse_attributes, parse_attributes(found[FAMILY_GROUPS]).values())
        self._groups = {text(group[GROUP_NAME]): number(group[GROUP_ID]) for group in groups}

    def close(self) -> None:
        self._kernel.close()

    def interfaces(self) -> list[Wireless]:
        return [
            Wireless(
                number(it[Attr.IFINDEX]),
                text(it[Attr.IFNAME]),
                number(it[Attr.IFTYPE]),
                it[Attr.MAC].hex(":"),
            )
            for it in self._dump(Cmd.GET_INTERFACE)
            if Attr.IFINDEX in it  # a P2P device has none
        ]

    def access_points(self, index: int) -> list[AccessPoint]:
        """Those heard in the last 30 s, and the one in use."""
        heard = (parse_attributes(found[Attr.BSS]) for found in self._dump(Cmd.GET_SCAN, index))
        return [_access_point(bss) for bss in heard if Bss.BSSID in bss]

    def peers(self, index: int) -> list[Peer]:
        found = self._dump(Cmd.GET_STATION, index)
        return [_peer(each[Attr.MAC], parse_attributes(each[Attr.STA_INFO])) for each in found]

    def survey(self, index: int) -> Survey | None:
        try:
            channels = [
                parse_attributes(each[Attr.SURVEY_INFO]) for each in self._dump(Cmd.GET_SURVEY, index)
            ]
        except OSError:  # many drivers keep none
            return None
        for info in channels:
            if SurveyInfo.IN_USE in info:
                times = (_value(info, kind, "Q") for kind in (SurveyInfo.TIME, SurveyInfo.TIME_BUSY))
                return Survey(_value(info, SurveyInfo.NOISE, "b"), *times)
        return None

    def start_scan(self, index: int, channels_mhz: Iterable[int]) -> None:
        """Of every channel, if none is named. The probe names none of the user's networks."""
        channels = pack_attributes(dict(enumerate(map(u32, channels_mhz), 1)))
        wanted: dict[int, bytes | None] = {
            Attr.SCAN_SSIDS: pack_attributes({1: b""}),
            Attr.SCAN_FREQUENCIES: channels or None,
        }
        with self._turn:
            self._kernel.ask(self._family, _request(Cmd.TRIGGER_SCAN, {Attr.IFINDEX: u32(index), **wanted}))

    def abort_scan(self, index: int) -> None:
        """Raises `OSError` if none is running."""
        with self._turn:
            self._kernel.ask(self._family, _request(Cmd.ABORT_SCAN, {Attr.IFINDEX: u32(index)}))

    def listen(self) -> socket.socket:
        """A socket that hears of scans and associations, for `parse_event`."""
        events = socket.socket(socket.AF_NETLINK, socket.SOCK_RAW | socket.SOCK_NONBLOCK, NETLINK_GENERIC)
        events.bind((0, 0))
        for name in ("scan", "mlme"):
            events.setsockopt(SOL_NETLINK, ADD_MEMBERSHIP, self._groups[name])
        return events

    def _dump(self, command: Cmd, index: int | None = None) -> list[dict[int, bytes]]:
        request = _request(command, {Attr.IFINDEX: None if index is None else u32(index)})
        with self._turn:
            return [parse_attributes(each, GENERIC.size) for each in self._kernel.dump(self._family, request)]


def parse_event(message: bytes) -> tuple[int, int | None]:
    """Its command, and its interface's index."""
    return message[HEADER.size], _value(
        parse_attributes(message, HEADER.size + GENERIC.size), Attr.IFINDEX, "I"
    )


def _request(command: int, attributes: Mapping[int, bytes | None]) -> bytes:
    return GENERIC.pack(command, 1) + pack_attributes(attributes)


def _value(found: Mapping[int, bytes], kind: int, form: str) -> int | None:
    return int(struct.unpack_from(f"={form}", found[kind])[0]) if kind in found else None


def _access_point(bss: Mapping[int, bytes]) -> AccessPoint:
    signal_mbm, privacy = (
        _value(bss, Bss.SIGNAL_MBM, "i"),
        (_value(bss, Bss.CAPABILITY, "H") or 0) & CAPABILITY_PRIVACY,
    )
    return AccessPoint(
        bssid=bss[Bss.BSSID].hex(":"),
        mhz=number(bss[Bss.FREQUENCY]),
        signal_dbm=signal_mbm / 100 if signal_mbm else None,
        age_s=(_value(bss, Bss.SEEN_MS_AGO, "I") or 0) / 1000,
        associated=_value(bss, Bss.STATUS, "I") == BssStatus.ASSOCIATED,
        elements=parse_elements(bss.get(Bss.INFORMATION_ELEMENTS, b""), bool(privacy)),
    )


def _peer(mac: bytes, info: Mapping[int, bytes]) -> Peer:
    def rate_mbps(kind: StaInfo) -> float | None:
        rate = _value(parse_attributes(info.get(kind, b"")), RateInfo.BITRATE32, "I")
        return rate / 10 if rate else None

    return Peer(
        mac.hex(":"),
        _value(info, StaInfo.SIGNAL_AVG, "b") or _value(info, StaInfo.SIGNAL, "b") or None,
        rate_mbps(StaInfo.TX_BITRATE),
        rate_mbps(StaInfo.RX_BITRATE),
        _value(info, StaInfo.TX_PACKETS, "I"),
        _value(info, StaInfo.TX_RETRIES, "I"),
    )
