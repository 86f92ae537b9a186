"""Reads this machine's counters, and turns two readings into load messages."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from agent.errors import UserError
from radio_backends.load import StationLoad
from radio_backends.wifi.constants import Iftype
from radio_backends.wifi.nl80211 import Nl80211, Survey

NET = Path("/sys/class/net")
ETHERNET = "1"  # ARPHRD_ETHER
ARP_COMPLETE = 0x2


@dataclass(frozen=True, slots=True)
class Served:
    """An interface that devices attach to. They know it by its MAC address."""

    station: str
    devices: int
    carried_bytes: int
    survey: Survey | None


@dataclass(frozen=True, slots=True)
class Counters:
    at_s: float
    served: dict[str, Served]
    backhaul_bytes: tuple[int, int] | None  # received and sent; None while there is no backhaul


class Meter:
    """Looks for its interfaces at every reading, since access points and PPP links come and go."""

    def __init__(self, served: Sequence[str], backhaul: str | None) -> None:
        for name in [*served, *filter(None, [backhaul])]:
            if name not in (present := _interfaces()):
                raise UserError(f"there is no interface {name}; this machine has {', '.join(present)}")
        self._served, self._backhaul = served, backhaul
        self._kernel: Nl80211 | None = None
        with suppress(OSError):
            self._kernel = Nl80211()

    def read(self, now_s: float) -> Counters:
        radios = {each.name: each for each in self._kernel.interfaces()} if self._kernel else {}
        points = {name: each.index for name, each in radios.items() if each.mode == Iftype.AP}
        upstream = self._backhaul or _default_interface()
        served = {}
        for name in self._served or [*points, *(_lans(upstream) if _forwards() else ())]:
            with suppress(OSError):  # it has just gone
                devices, survey = _neighbours().count(name), None
                if self._kernel and name in points:
                    devices, survey = len(self._kernel.peers(points[name])), self._kernel.survey(points[name])
                served[name] = Served(_read(name, "address"), devices, sum(_bytes(name)), survey)
        return Counters(now_s, served, _backhaul_bytes(upstream, points))


def loads_between(
    before: Counters, after: Counters, backhaul_mbps: float | None, valid_s: float
) -> list[StationLoad]:
    def mbps(earlier_bytes: int, later_bytes: int) -> float:
        return min(1e6, max(0, later_bytes - earlier_bytes) * 8e-6 / (after.at_s - before.at_s))

    backhaul_use = None
    if backhaul_mbps and before.backhaul_bytes and after.backhaul_bytes:
        busiest_mbps = max(map(mbps, before.backhaul_bytes, after.backhaul_bytes))
        backhaul_use = round(min(1.0, busiest_mbps / backhaul_mbps), 3)
    return [
        StationLoad(
            station=now.station,
            valid_s=valid_s,
            airtime=now.survey.airtime_since(earlier.survey) if now.survey else None,
            devices=now.devices,
            carried_mbps=round(mbps(earlier.carried_bytes, now.carried_bytes), 3),
            backhaul_use=backhaul_use if after.backhaul_bytes else 1.0,
            offered_mbps=None if after.backhaul_bytes else 0.0,
        )
        for name, now in after.served.items()
        if (earlier := before.served.get(name)) and now.station
    ]


def _backhaul_bytes(interface: str | None, access_points: dict[str, int]) -> tuple[int, int] | None:
    if not interface:
        return None
    # A bridge counts only its host's own traffic; what it passes on shows at its wired ports.
    ports = [path.name for path in NET.glob(f"{interface}/brif/*") if path.name not in access_points]
    counts = []
    for name in ports or [interface]:
        with suppress(OSError):  # an interface that is down has no `carrier` to read
            if _read(name, "carrier") == "1":
                counts.append(_bytes(name))
    return max(counts, key=sum, default=None)


def _lans(upstream: str | None) -> list[str]:
    routed = dict.fromkeys(row[0] for row in _table("route"))
    return [name for name in routed if name != upstream and name != "*" and _read(name, "type") == ETHERNET]


def _default_interface() -> str | None:
    defaults = [row for row in _table("route") if row[7] == "00000000" and row[0] != "*"]
    if defaults:
        return min(defaults, key=lambda row: int(row[6]))[0]
    # A bridged access point needs no address of its own.
    return next(
        (path.parts[-3] for path in NET.glob("*/brif/*") if (NET / path.name / "phy80211").exists()), None
    )


def _neighbours() -> list[str]:
    return [row[5] for row in _table("arp") if int(row[2], 16) & ARP_COMPLETE]


def _forwards() -> bool:
    return Path("/proc/sys/net/ipv4/ip_forward").read_text().strip() == "1"


def _interfaces() -> list[str]:
    return sorted(path.parent.name for path in NET.glob("*/ifindex"))


def _table(name: str) -> list[list[str]]:
    return [
        line.split() for line in Path("/proc/net", name).read_text(errors="surrogateescape").splitlines()[1:]
    ]


def _bytes(interface: str) -> tuple[int, int]:
    return int(_read(interface, "statistics/rx_bytes")), int(_read(interface, "statistics/tx_bytes"))


def _read(interface: str, attribute: str) -> str:
    return (NET / interface / attribute).read_text().strip()
