"""What stations say about their load, which need not be fresh, true or heard."""

from collections import deque

import numpy as np

from agent.selection.observation import Bools, Floats
from controller.hetnet.scenario import Broadcasts
from controller.hetnet.stations import Station, setting_of_each
from radio_backends.load import StationLoad

#: A load is an array with one row for each of these and a column for each station. NaN means unknown.
FIELDS = ("airtime", "devices", "carried_mbps", "backhaul_use", "offered_mbps")


def load_messages(stations: list[Station], load: Floats) -> list[StationLoad]:
    return [
        StationLoad.model_validate(
            {"station": station.name}
            | {field: value for field, value in zip(FIELDS, values, strict=True) if not np.isnan(value)}
        )
        for station, values in zip(stations, load.T.tolist(), strict=True)
    ]


class Broadcaster:
    def __init__(self, settings: Broadcasts, stations: list[Station], rng: np.random.Generator) -> None:
        self._settings, self._rng = settings, rng
        self._peak_mbps = setting_of_each(stations, "peak_mbps")
        self._liars = rng.permutation(len(stations)) < round(settings.false_share * len(stations))
        self.sent: Floats = np.full((len(FIELDS), len(stations)), np.nan)
        self._queue: deque[Floats] = deque(maxlen=settings.delay_s + 1)
        self._heard: Bools | None = None

    def send(self, load: Floats, devices: int) -> None:
        self._queue.append(load)
        self.sent = self._queue[0]
        if self._settings.false_share:
            self.sent = np.where(self._liars, self._lie(devices), self.sent)
        if self._settings.heard_share < 1:
            self._heard = self._rng.random((devices, len(self._liars))) < self._settings.heard_share

    def received(self, hearing: Floats) -> Floats:
        """The load by field, device and link. `hearing` is 0 for a link in range, and else NaN."""
        stations = len(self._liars)
        load = self.sent[:, None] + hearing[:, :stations]
        if self._heard is not None:
            load[:, ~self._heard] = np.nan
        if relays := hearing.shape[1] - stations:
            load = np.concatenate([load, np.full((*load.shape[:2], relays), np.nan)], axis=2)
        return load

    def _lie(self, devices: int) -> Floats:
        shape = self.sent.shape
        lie = self._settings.lie
        busy = self._rng.random(shape) if lie == "noise" else np.full(shape, float(lie == "full"))
        peak_mbps = self._peak_mbps
        return np.array(
            [busy[0], (busy[1] * devices).round(), busy[2] * peak_mbps, busy[3], (1 - busy[4]) * peak_mbps]
        )
