"""The access points of saved networks that one radio has heard, and how each did when it was used. No I/O."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace

from radio_backends.contract import Health, Link
from radio_backends.wifi.elements import OPEN
from radio_backends.wifi.nl80211 import AccessPoint
from radio_backends.wifi.supplicant import SavedNetwork

MAX_HEARD, MAX_RIVALS, MAX_RECORDS = 64, 8, 128
FORGET_AFTER_S = 1800.0
TOO_WEAK_DBM = -85
# An access point that was dead is not offered for a while, and then for long only as a last resort.
FIRST_HOLD_S, LAST_HOLD_S, DOUBT_HOLDS = 30.0, 480.0, 20
# One that was degraded may only have been crowded, so it is a last resort for less.
FIRST_DOUBT_S = 8.0
# One that refused is a last resort for this many times as long as the attempt took.
REFUSAL_HOLDS = 100
INFLUX_S, LEAST_INFLUX = 60.0, 2  # a rise in an access point's count of devices is news for this long


@dataclass(frozen=True, slots=True)
class Heard:
    point: AccessPoint
    at_s: float
    influx: int = 0  # the devices that it has gained of late
    gained_s: float = 0.0

    def renewed(self, point: AccessPoint, at_s: float) -> "Heard":
        gain = (point.elements.devices or 0) - (self.point.elements.devices or 0)
        influx = max(0, gain + (self.influx if at_s - self.gained_s < INFLUX_S else 0))
        return Heard(point, at_s, influx, at_s if gain > 0 else self.gained_s)

    def has_its_share(self, here: AccessPoint, now_s: float) -> bool:
        """Its newcomers most likely came from `here`, which goes on counting those that have left."""
        left_here = (here.elements.devices or 0) - self.influx
        is_news = self.influx >= LEAST_INFLUX and now_s - self.gained_s < INFLUX_S
        return is_news and 0 < left_here <= (self.point.elements.devices or 0)


@dataclass(frozen=True, slots=True)
class Record:
    link: Link
    at_s: float
    bad_visits: int  # in a row, before this one

    def lasts_s(self, first_s: float) -> float:
        return min(first_s * 2.0 ** min(self.bad_visits, 10), LAST_HOLD_S)

    def doubted_s(self, heard: Heard, here: AccessPoint) -> float:
        """Longer while those who fled with this device are no more than those who stayed."""
        still_crowded = (
            2 * LEAST_INFLUX <= 2 * (here.elements.devices or 0) <= (heard.point.elements.devices or 0)
        )
        return max(self.lasts_s(FIRST_DOUBT_S), INFLUX_S * still_crowded)


@dataclass(frozen=True, slots=True)
class Rival:
    heard: Heard
    network: SavedNetwork
    health: Health
    problem: str | None
    metered: bool


class Neighbourhood:
    def __init__(self) -> None:
        self.networks: list[SavedNetwork] = []
        self.heard: dict[str, Heard] = {}
        self._records: dict[str, Record] = {}
        self._refused_until_s: dict[str, float] = {}
        self._metered: dict[bytes, bool] = {}  # of the networks that have been used

    def hear(self, points: Iterable[AccessPoint], now_s: float) -> None:
        saved = {network.ssid for network in self.networks}
        # The kernel lists an access point once for each name that it has had of late.
        for point in sorted(points, key=lambda point: -point.age_s):
            if point.elements.ssid in saved:
                earlier = self.heard.get(point.bssid) or Heard(point, now_s)
                self.heard[point.bssid] = earlier.renewed(point, now_s - point.age_s)
        recent = (heard for heard in self.heard.values() if now_s - heard.at_s < FORGET_AFTER_S)
        self.heard = {heard.point.bssid: heard for heard in sorted(recent, key=_weakness)[:MAX_HEARD]}

    def silent(self, channels_mhz: Collection[int], since_s: float) -> list[str]:
        """Those that a scan of these channels (of all, if none is named) should have heard, and did not."""
        return [
            bssid
            for bssid, heard in self.heard.items()
            if heard.at_s < since_s and (heard.point.mhz in channels_mhz or not channels_mhz)
        ]

    def note(self, point: AccessPoint, link: Link, now_s: float) -> None:
        """`link` is what the probes say of the access point in use."""
        newest = next(reversed(self._records), None)
        earlier = self._records.pop(point.bssid, None)
        bad_visits = earlier.bad_visits if earlier else 0
        if earlier and newest != point.bssid:  # a visit is judged by how it ended
            bad_visits = bad_visits + 1 if earlier.link.health in (Health.DOWN, Health.DEGRADED) else 0
        self._records[point.bssid] = Record(link, now_s, bad_visits)
        if len(self._records) > MAX_RECORDS:
            del self._records[next(iter(self._records))]
        self._metered[point.elements.ssid] = link.metered
        if point.bssid in self.heard:  # it is heard all the time, though no scan says so
            self.heard[point.bssid] = Heard(replace(point, signal_dbm=link.signal_dbm), now_s)

    def note_refusal(self, point: AccessPoint, start_s: float, now_s: float) -> None:
        self._refused_until_s = {bssid: s for bssid, s in self._refused_until_s.items() if s > now_s}
        self._refused_until_s[point.bssid] = now_s + REFUSAL_HOLDS * (now_s - start_s)

    def rivals(self, current: AccessPoint, now_s: float) -> list[Rival]:
        """The access points that the radio could move to, strongest first."""
        rivals = [
            self._rival(heard, network, current, now_s)
            for heard in self.heard.values()
            if heard.point.bssid != current.bssid and _weakness(heard) < -TOO_WEAK_DBM
            if (network := self._network_of(heard.point, current))
        ]
        return sorted(rivals, key=lambda rival: -rival.health)[:MAX_RIVALS]

    def _network_of(self, point: AccessPoint, current: AccessPoint) -> SavedNetwork | None:
        security, same_name = point.elements.security, point.elements.ssid == current.elements.ssid
        # wpa_supplicant roams wherever it is told, even to a twin of the same name with weaker security.
        if same_name and not security & current.elements.security:
            return None
        for network in self.networks:
            fits = network.current if same_name else network.protected == (security != OPEN)
            if network.ssid == point.elements.ssid and fits and network.allows(point.bssid, point.mhz):
                return network
        return None

    def _rival(self, heard: Heard, network: SavedNetwork, current: AccessPoint, now_s: float) -> Rival:
        point, record = heard.point, self._records.get(heard.point.bssid)
        age_s = now_s - record.at_s if record else 0.0
        health, problem, paying = Health.UP, None, self._metered.get(current.elements.ssid)
        hold_s = record.lasts_s(FIRST_HOLD_S) if record and record.link.health is Health.DOWN else 0.0
        if record and age_s < hold_s * DOUBT_HOLDS:
            health = Health.DOWN if age_s < hold_s else Health.DEGRADED
            problem = f"when last used: {record.link.problem}"
        elif now_s < self._refused_until_s.get(point.bssid, 0):
            health, problem = Health.DEGRADED, "it did not let this device in"
        elif record and record.link.health is Health.DEGRADED and age_s < record.doubted_s(heard, current):
            health, problem = Health.DEGRADED, f"when last used: {record.link.problem}"
        elif heard.has_its_share(current, now_s):
            health, problem = Health.DEGRADED, "half the devices here have just gone there"
        elif network.ssid not in self._metered and _made_up(point.bssid) and not paying:
            # Android tells only the devices that join, and a metered link is never explored.
            health, problem = Health.DEGRADED, "not used yet, and may be a phone's hotspot"
        metered = self._metered.get(network.ssid, False) or network.metered or point.elements.metered
        return Rival(heard, network, health, problem, metered)


def _weakness(heard: Heard) -> float:
    return -(heard.point.signal_dbm or TOO_WEAK_DBM + 1)


def _made_up(bssid: str) -> bool:
    """A locally administered address, as phones use."""
    return bool(int(bssid[:2], 16) & 0x02)
