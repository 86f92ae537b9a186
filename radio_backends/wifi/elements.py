"""The information elements of a beacon or probe response (IEEE 802.11-2020, 9.4.2). Anyone can send them."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

SSID, BSS_LOAD, HT_CAPABILITIES, RSN, HT_OPERATION = 0, 11, 45, 48, 61
VHT_OPERATION, VENDOR, EXTENSION = 192, 221, 255
HE_CAPABILITIES = b"\x23"  # an extension's first byte
MAX_SSID_BYTES = 32

NETWORK_COST = bytes.fromhex("0050f211")  # Microsoft's; Android and Windows hotspots send it
COST_FIXED_OR_VARIABLE = 0x06
APPLE_HOTSPOT = bytes.fromhex("0017f206010103")  # iPhones send it, and some Android phones

# Key management suites under the IEEE's OUI that ask an authentication server, which takes longer.
ENTERPRISE_SUITES = frozenset(bytes([0x00, 0x0F, 0xAC, suite]) for suite in (1, 3, 5, 11, 12, 13))
OPEN, BEFORE_RSN = frozenset({b"open"}), frozenset({b"WEP or WPA"})

NOISE_DBM = -92.0  # in 20 MHz
MBPS_PER_DB = 2.7  # one stream in 20 MHz: about 6 Mbit/s at 3 dB, and 65 at 25 dB


@dataclass(frozen=True, slots=True)
class Elements:
    ssid: bytes = b""
    security: frozenset[bytes] = OPEN  # the ways to authenticate
    devices: int | None = None
    airtime: float | None = None
    metered: bool = False
    streams: int = 1
    width_mhz: int = 20
    top_mbps: float = 54.0  # of one stream in 20 MHz

    def phy_mbps(self, signal_dbm: float) -> float:
        """A guess at the bit rate, for an access point that has not been joined."""
        channels = self.width_mhz / 20
        snr_db = signal_dbm - NOISE_DBM - 10 * math.log10(channels)
        return max(1.0, min(self.top_mbps, MBPS_PER_DB * (snr_db - 1)) * self.streams * channels)


def parse_elements(data: bytes, privacy: bool) -> Elements:
    """What can be read of them: an element that is cut short counts as absent."""
    every = list(_split(data))
    first = dict(reversed(every))
    load, ht = first.get(BSS_LOAD, b""), first.get(HT_CAPABILITIES, b"")
    has_load = len(load) == 5  # a four-byte form is a vendor's, with other units
    ht_operation, vht_operation = first.get(HT_OPERATION, b"")[1:2], first.get(VHT_OPERATION, b"")[:1]
    wide = bool(ht_operation) and ht_operation[0] & 0x04 and ht_operation[0] & 0x03
    he = any(kind == EXTENSION and body.startswith(HE_CAPABILITIES) for kind, body in every)
    six_ghz = he and not ht  # there the older elements are left out
    return Elements(
        ssid=first.get(SSID, b"")[:MAX_SSID_BYTES],
        security=_key_management(first.get(RSN, b"")) or (BEFORE_RSN if privacy else OPEN),
        devices=int.from_bytes(load[:2], "little") if has_load else None,
        airtime=load[2] / 255 if has_load else None,
        metered=any(_says_metered(body) for kind, body in every if kind == VENDOR),
        streams=2 if six_ghz or any(ht[4:5]) else 1,  # few devices have more than two
        width_mhz=80 if six_ghz or any(vht_operation) else 40 if wide else 20,
        top_mbps=143.0 if he else 87.0 if vht_operation else 72.0 if ht else 54.0,
    )


def _split(data: bytes) -> Iterator[tuple[int, bytes]]:
    start = 0
    while start + 2 <= len(data) and (end := start + 2 + data[start + 1]) <= len(data):
        yield data[start], data[start + 2 : end]
        start = end


def _key_management(rsn: bytes) -> frozenset[bytes]:
    # Version, group cipher, then two counted lists of four-byte suites: pairwise ciphers, key management.
    start = 8 + 4 * int.from_bytes(rsn[6:8], "little")
    suites = rsn[start + 2 :][: 4 * int.from_bytes(rsn[start : start + 2], "little")]
    return frozenset(suites[at : at + 4] for at in range(0, len(suites) - 3, 4))


def _says_metered(vendor: bytes) -> bool:
    costs = vendor.startswith(NETWORK_COST) and len(vendor) > 4 and vendor[4] & COST_FIXED_OR_VARIABLE
    return bool(costs) or vendor.startswith(APPLE_HOTSPOT)
