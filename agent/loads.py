"""The load messages that are still worth believing."""

from collections.abc import Iterable
from typing import NamedTuple

from radio_backends.load import StationLoad

MAX_STATIONS = 256
_FIGURES = tuple(name for name in StationLoad.model_fields if name not in ("version", "station", "valid_s"))


class _Heard(NamedTuple):
    latest: StationLoad
    until_s: float
    older: dict[str, tuple[float, float]]  # figures that only earlier messages told, and until when they hold

    def figure(self, name: str, now_s: float) -> tuple[float, float] | None:
        value, until_s = self.older.get(name) or (getattr(self.latest, name), self.until_s)
        return (value, until_s) if value is not None and now_s <= until_s else None


class Loads:
    """Keeps each figure until it expires, so that a beacon and a neighbour can each tell a part."""

    def __init__(self) -> None:
        self.count = 0
        self._heard: dict[str, _Heard] = {}

    def add(self, load: StationLoad, now_s: float) -> None:
        self.count += 1
        earlier = self._heard.pop(load.station, None)
        untold = [name for name in _FIGURES if getattr(load, name) is None]
        older = {name: told for name in untold if earlier and (told := earlier.figure(name, now_s))}
        self._heard[load.station] = _Heard(load, now_s + load.valid_s, older)
        if len(self._heard) > MAX_STATIONS:
            del self._heard[next(iter(self._heard))]

    def current(self, stations: Iterable[str], now_s: float) -> dict[str, StationLoad]:
        loads = {}
        for station in stations:
            if not (heard := self._heard.get(station)):
                continue
            if not heard.older and now_s <= heard.until_s:
                loads[station] = heard.latest
            elif valid := {name: told[0] for name in _FIGURES if (told := heard.figure(name, now_s))}:
                loads[station] = StationLoad.model_validate({"station": station, **valid})
        return loads
