"""The stations of one technology: their signal at each device, and their backhauls."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from agent.selection.observation import Floats
from controller.hetnet.people import Movement
from controller.hetnet.radio import LTE_RATES, WIFI_RATES, mean_snr_db
from controller.hetnet.scenario import Scenario, Stations
from radio_backends.contract import Rat

BLOCK_LINKS = 12_000


@dataclass(frozen=True, slots=True)
class Station:
    name: str
    rat: Rat
    x_m: float
    y_m: float
    backhaul_mbps: float  # when it works
    settings: Stations


def place_stations(scenario: Scenario, rng: np.random.Generator) -> list[Station]:
    stations = []
    for prefix, rat, kind in (("lte", Rat.CELLULAR, scenario.lte), ("ap", Rat.WIFI, scenario.wifi)):
        backhauls = rng.permutation(np.resize(kind.backhauls_mbps, len(kind.at_m)))
        for number, ((x_m, y_m), backhaul) in enumerate(zip(kind.at_m, backhauls, strict=True), 1):
            stations.append(Station(f"{prefix}{number}", rat, x_m, y_m, float(backhaul), kind))
    return stations


def setting_of_each(stations: list[Station], name: str) -> Floats:
    return np.array([getattr(station.settings, name) for station in stations], float)


class Channels:
    """SNR and rate between every device and every station."""

    def __init__(self, scenario: Scenario, stations: list[Station], rng: np.random.Generator) -> None:
        self._holes, self._rng = scenario.area.holes, rng
        self._x_m, self._y_m = np.array([(station.x_m, station.y_m) for station in stations]).T
        cells = len(scenario.lte.at_m)
        self._kinds = [
            (np.s_[..., :cells], scenario.lte, LTE_RATES),
            (np.s_[..., cells:], scenario.wifi, WIFI_RATES),
        ]
        self._shadowing_db = setting_of_each(stations, "shadowing_db")
        self._shadowing_m = setting_of_each(stations, "shadowing_m")
        self._jitter_db = setting_of_each(stations, "jitter_db")
        self._shadow = rng.standard_normal((scenario.devices.count, len(stations)))

    def seconds(self, movement: Movement) -> Iterator[tuple[Floats, Floats, Floats]]:
        """Each second's positions, SNR in dB and rate in Mbit/s."""
        # Many seconds at once, since on small arrays numpy's calls cost more than their arithmetic.
        block_s = max(1, BLOCK_LINKS // self._shadow.size)
        while True:
            at_m, moved_m = map(np.array, zip(*(movement.advance() for _ in range(block_s)), strict=True))
            yield from zip(at_m, *self._draw(at_m, moved_m), strict=True)

    def _draw(self, at_m: Floats, moved_m: Floats) -> tuple[Floats, Floats]:
        shadow, jitter = self._rng.standard_normal((len(at_m), 2, *self._shadow.shape)).swapaxes(0, 1)
        # Gudmundson's model: shadowing changes with the distance moved, not with time.
        kept = np.exp(moved_m[..., None] / -self._shadowing_m)
        shadow *= np.sqrt(1 - kept * kept)
        for second, share in zip(shadow, kept, strict=True):
            second += share * self._shadow
            self._shadow = second
        snr_db = shadow * self._shadowing_db + jitter * self._jitter_db
        x_m, y_m = at_m[..., :1], at_m[..., 1:]
        for hole in self._holes:
            snr_db -= hole.loss_db * (np.hypot(x_m - hole.at_m[0], y_m - hole.at_m[1]) < hole.radius_m)
        distance_m = np.sqrt((x_m - self._x_m) ** 2 + (y_m - self._y_m) ** 2)
        phy_mbps = np.empty_like(snr_db)
        for columns, kind, rates in self._kinds:
            snr_db[columns] += mean_snr_db(kind, distance_m[columns])
            phy_mbps[columns] = kind.peak_mbps * rates.share_at(snr_db[columns])
        return snr_db, phy_mbps


class Backhauls:
    """What each station can pass on to the internet, through outages and an operator's limits."""

    def __init__(self, stations: list[Station], rng: np.random.Generator) -> None:
        self._rng = rng
        self._working_mbps = np.array([station.backhaul_mbps for station in stations])
        self._every_s = setting_of_each(stations, "outage_every_s")
        self._outage_s = setting_of_each(stations, "outage_s")
        self._fails_at_s = np.where(self._every_s > 0, rng.exponential(self._every_s), np.inf)
        self._limit_mbps = np.full(len(stations), np.inf)
        self._next_change_s = 0.0
        self.advance(0)

    def advance(self, now_s: float) -> None:
        if now_s < self._next_change_s:
            return
        for station in (now_s >= self._fails_at_s + self._outage_s).nonzero()[0]:
            self._fails_at_s[station] = now_s + self._rng.exponential(self._every_s[station])
        self._alive = now_s < self._fails_at_s
        self._next_change_s = (self._fails_at_s + self._outage_s * ~self._alive).min()
        self._update()

    def limit(self, station: int, mbps: float) -> None:
        self._limit_mbps[station] = mbps
        self._update()

    def _update(self) -> None:
        self.mbps: Floats = np.minimum(self._working_mbps, self._limit_mbps) * self._alive
