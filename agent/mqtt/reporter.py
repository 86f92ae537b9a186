"""Publishes this device's status, for users who ask for that."""

import math
import random
import time
from collections.abc import Callable, Mapping
from typing import Any

from pydantic_core import to_json

from agent.mqtt import topics
from agent.mqtt.broker import Broker
from agent.service import Service
from radio_backends.contract import Sample

INTERVAL_S = 5.0
METERED_INTERVAL_S = 300.0


class Reporter(Service):
    name = "reporter"

    def __init__(
        self, broker: Broker, device: str, status: Callable[[], Mapping[str, Any]], *, costs_data: bool
    ) -> None:
        self._broker, self._topic, self._status = broker, topics.status(device), status
        self._costs_data = costs_data
        self._sent_s = -math.inf
        self._link: str | None = None

    def observe(self, sample: Sample, now_s: float) -> None:
        # Wall time, since a simulated world may run a hundred times faster.
        wall_s = time.monotonic()
        interval_s = METERED_INTERVAL_S if self._costs_data and sample.metered else INTERVAL_S
        if self._broker.connected and (sample.active != self._link or wall_s - self._sent_s >= interval_s):
            # Devices that start together must not report in the same second ever after.
            head_start_s = random.uniform(0, INTERVAL_S) if self._sent_s == -math.inf else 0
            self._sent_s, self._link = wall_s - head_start_s, sample.active
            self._broker.publish(self._topic, to_json(self._status()))
