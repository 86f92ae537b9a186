"""The load messages that are still worth believing."""

from collections.abc import Iterable

from radio_backends.load import StationLoad

MAX_STATIONS = 256


class Loads:
    """Keeps each figure until it expires, so that a beacon and a neighbour can each tell a part."""

    def __init__(self) -> None:
        self.count = 0
        self._figures: dict[str, dict[str, tuple[float, float]]] = {}

    def add(self, load: StationLoad, now_s: float) -> None:
        self.count += 1
        figures = self._figures.pop(load.station, {})
        told = load.model_dump(exclude={"version", "station", "valid_s"}, exclude_none=True)
        figures |= {name: (value, now_s + load.valid_s) for name, value in told.items()}
        self._figures[load.station] = figures
        if len(self._figures) > MAX_STATIONS:
            del self._figures[next(iter(self._figures))]

    def current(self, stations: Iterable[str], now_s: float) -> dict[str, StationLoad]:
        loads = {}
        for station in stations:
            figures = self._figures.get(station, {})
            if valid := {name: value for name, (value, until_s) in figures.items() if now_s <= until_s}:
                loads[station] = StationLoad.model_validate({"station": station, **valid})
        return loads
