"""ModemManager's properties, in our terms."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

MODEM = "org.freedesktop.ModemManager1.Modem"
SIGNAL, THREE_GPP, LOCATION = f"{MODEM}.Signal", f"{MODEM}.Modem3gpp", f"{MODEM}.Location"

NETWORK_PREFIX = "modem:"  # of a link whose modem has been identified
PORT_TYPE_NET = 2
LOCATION_SOURCE_CELL = 1
ROAMING_STATES = {5, 7, 10}  # MMModem3gppRegistrationState: in full, for SMS only, without CSFB
UNKNOWN_STATE = 4
# Bits of MMModemAccessTechnology, best first: a modem on non-standalone 5G also sets LTE's.
TECHNOLOGIES = {
    "5g": 1 << 15,
    "lte": 1 << 14,
    "lte-m": 1 << 16,
    "nb-iot": 1 << 17,
    "3g": 0b11111 << 5 | 0b111 << 11,  # UMTS to HSPA+, and EV-DO
    "2g": 0b1111 << 1 | 1 << 10,  # GSM to EDGE, and 1xRTT
}
ANY_TECHNOLOGY = 0xFFFFFFFF

Interfaces = Mapping[str, Mapping[str, Any]]


@dataclass(frozen=True, slots=True)
class Modem:
    identifier: str | None  # the same after replugging
    interfaces: frozenset[str]
    technology: str | None = None
    quality_percent: float | None = None
    rsrp_dbm: float | None = None
    rsrq_db: float | None = None
    sinr_db: float | None = None
    operator: str | None = None
    cell: str | None = None  # MCC-MNC-CI
    roaming: bool | None = None

    def details(self) -> dict[str, str | float]:
        figures: dict[str, str | float | None] = {
            "technology": self.technology,
            "quality_percent": self.quality_percent,
            "rsrp_dbm": self.rsrp_dbm,
            "rsrq_db": self.rsrq_db,
            "operator": self.operator,
            "cell": self.cell,
            "roaming": None if self.roaming is None else "yes" if self.roaming else "no",
        }
        return {name: value for name, value in figures.items() if value is not None}


def read_modem(properties: Interfaces, bearer_interfaces: list[str], location: Mapping[int, Any]) -> Modem:
    modem, registration = properties[MODEM], properties.get(THREE_GPP, {})
    ports = [name for name, kind in modem.get("Ports", ()) if kind == PORT_TYPE_NET]
    bits = modem.get("AccessTechnologies", 0)
    technology = next((name for name, mask in TECHNOLOGIES.items() if bits & mask), None)
    technology = None if bits == ANY_TECHNOLOGY else technology
    percent, recent = modem.get("SignalQuality", (0, False))
    state = registration.get("RegistrationState", UNKNOWN_STATE)
    signal = _serving_signal(properties.get(SIGNAL, {}), technology)
    return Modem(
        identifier=modem.get("DeviceIdentifier") or None,
        interfaces=frozenset(ports + bearer_interfaces),
        technology=technology,
        quality_percent=percent if recent else None,
        rsrp_dbm=_within(signal.get("rsrp"), -160, -20),
        rsrq_db=_within(signal.get("rsrq"), -45, 20),
        sinr_db=_within(signal.get("snr"), -30, 50),
        operator=registration.get("OperatorName") or None,
        cell=_cell(location.get(LOCATION_SOURCE_CELL, "")),
        roaming=None if state == UNKNOWN_STATE else state in ROAMING_STATES,
    )


def _serving_signal(signals: Interfaces, technology: str | None) -> Mapping[str, Any]:
    new_radio = signals.get("Nr5g", {})
    serves = technology == "5g" and _within(new_radio.get("rsrp"), -160, -20)
    return new_radio if serves else signals.get("Lte", {})


def _within(value: float | None, lowest: float, highest: float) -> float | None:
    """Firmware says "unknown" with values such as -32768."""
    return value if value is not None and lowest <= value <= highest else None


def _cell(location: str) -> str | None:
    match location.split(","):
        case [country, network, _, cell, *_] if cell.strip("0"):
            return f"{country}-{network}-{cell.lstrip('0')}"[:64]
    return None
