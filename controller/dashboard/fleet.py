"""The devices that report to the broker, each with its last report. No I/O: `now_s` is an argument."""

from collections import deque
from dataclasses import dataclass, field
from typing import Any

from pydantic import ValidationError

from agent.mqtt.reporter import INTERVAL_S, METERED_INTERVAL_S
from controller.dashboard.reports import MAX_REPORT_BYTES, Report

MAX_DEVICES = 2500
MAX_NAME_LENGTH = 64
MISSED_REPORTS = 3
REPORTS_CHARTED = 120


@dataclass(slots=True)
class Heard:
    report: Report
    at_s: float
    history: deque[tuple[float, float | None]] = field(default_factory=lambda: deque(maxlen=REPORTS_CHARTED))

    def silent(self, now_s: float) -> bool:
        active = self.report.active
        interval_s = METERED_INTERVAL_S if active and active.metered else INTERVAL_S
        return now_s - self.at_s > (MISSED_REPORTS + 1) * interval_s

    def condition(self, now_s: float) -> str:
        if self.silent(now_s):
            return "silent"
        return self.report.active.health if self.report.active else "down"


class Fleet:
    def __init__(self) -> None:
        self._devices: dict[str, Heard] = {}  # the longest unheard first
        self.refused = 0

    def hear(self, name: str, payload: bytes, now_s: float) -> None:
        """The name comes from the topic, which the broker's rules guard, and never from the payload."""
        report = _parse(payload) if 0 < len(name) <= MAX_NAME_LENGTH else None
        if report is None or not (name in self._devices or self._make_room(now_s)):
            self.refused += 1
            return
        heard = self._devices[name] = self._devices.pop(name, Heard(report, now_s))
        heard.report, heard.at_s = report, now_s
        heard.history.append((now_s, report.throughput_mbps))

    def real_devices(self, now_s: float) -> list[dict[str, Any]]:
        return [
            _row(name, heard, now_s)
            for name, heard in self._devices.items()
            if heard.report.backend != "simulated"
        ]

    def details(self, name: str, now_s: float) -> dict[str, Any] | None:
        if (heard := self._devices.get(name)) is None:
            return None
        history = [(round(at_s - now_s, 1), mbps) for at_s, mbps in heard.history]
        return _row(name, heard, now_s) | heard.report.model_dump() | {"history": history}

    def _make_room(self, now_s: float) -> bool:
        if len(self._devices) >= MAX_DEVICES:
            name, heard = next(iter(self._devices.items()))
            if not heard.silent(now_s):
                return False
            del self._devices[name]
        return True


def _parse(payload: bytes) -> Report | None:
    try:
        return Report.model_validate_json(payload) if len(payload) <= MAX_REPORT_BYTES else None
    except ValidationError:
        return None


def _row(name: str, heard: Heard, now_s: float) -> dict[str, Any]:
    report, cache = heard.report, heard.report.services.cache
    return {
        "name": name,
        "condition": heard.condition(now_s),
        "heard_s_ago": round(now_s - heard.at_s),
        "link": report.link,
        "links": [
            {"name": link.name, "health": link.health, "metered": link.metered} for link in report.links
        ],
        "throughput_mbps": report.throughput_mbps,
        "switch_count": report.switch_count,
        "metered_bytes": report.services.usage.metered_bytes,
        "saved_bytes": cache.local_bytes + cache.peer_bytes if cache else None,
    }
