"""Hears the load of the stations in reach, and of no others."""

from collections.abc import Callable, Mapping
from typing import Any

from pydantic import ValidationError

from agent.loads import Loads
from agent.mqtt import topics
from agent.mqtt.broker import Broker
from agent.service import Service
from radio_backends.contract import Sample
from radio_backends.load import MAX_MESSAGE_BYTES, StationLoad

# A station at the edge of coverage comes and goes; resubscribing each time would cost more than listening.
LINGER_S = 60.0


class LoadListener(Service):
    name = "loads"

    def __init__(self, broker: Broker, loads: Loads, clock: Callable[[], float], *, costs_data: bool) -> None:
        self._broker, self._loads, self._clock, self._costs_data = broker, loads, clock, costs_data
        self._last_seen_s: dict[str, float] = {}
        self._refused = 0

    def observe(self, sample: Sample, now_s: float) -> None:
        silent = self._costs_data and sample.metered
        for station in () if silent else sample.stations:
            if station not in self._last_seen_s:
                self._broker.subscribe(topics.load(station), self._hear)
            self._last_seen_s[station] = now_s
        for station, seen_s in list(self._last_seen_s.items()):
            if silent or now_s - seen_s > LINGER_S:
                self._broker.unsubscribe(topics.load(station))
                del self._last_seen_s[station]

    def status(self) -> Mapping[str, Any]:
        return {"stations": len(self._last_seen_s), "refused": self._refused}

    def _hear(self, topic: str, payload: bytes) -> None:
        load = parse_load(payload)
        # Access rules guard topics, so a message must not speak for another station.
        if load and load.station == topics.name_in(topic):
            self._loads.add(load, self._clock())
        else:
            self._refused += 1


def parse_load(payload: bytes) -> StationLoad | None:
    try:
        return StationLoad.model_validate_json(payload) if len(payload) <= MAX_MESSAGE_BYTES else None
    except ValidationError:
        return None
