"""The totals on disk: one small file for each day, so that saving rewrites little."""

import contextlib
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, Field

from agent.storage import read_versioned, set_aside, write_atomically
from agent.usage.report import PERIOD_HOURS
from agent.usage.totals import Totals

VERSION = 1
DAYS_KEPT = 10
HOUR_S = 3600


def hour_of(unix_s: float) -> int:
    return int(unix_s // HOUR_S)


class Day(BaseModel):
    version: Literal[1] = 1
    hours: dict[int, Totals] = Field(default_factory=dict)  # by the hour, counted from 1970


class Ledger:
    def __init__(self, state_dir: Path) -> None:
        self._folder = state_dir / "usage"

    def add(self, hour: int, totals: Totals) -> None:
        self._folder.mkdir(mode=0o700, exist_ok=True)
        path = self._file(hour)
        try:
            day = _read(path)
        except ValueError:
            set_aside(path, "it is not a usage file")
            day = Day()
        day.hours.setdefault(hour, Totals()).add(totals)
        write_atomically(path, day.model_dump_json().encode())
        # By count, so that a clock that jumps years erases one day at most. Days yet to come go first.
        for old in sorted(self._folder.glob("*.json"), key=lambda day: (day <= path, day))[:-DAYS_KEPT]:
            old.unlink()

    def report(self, period: str, now: float, unsaved: Mapping[int, Totals]) -> dict[str, Any]:
        """The hour of `now` and the whole hours before it. A damaged day counts as time not watched."""
        last = hour_of(now)
        hours = range(last + 1 - PERIOD_HOURS[period], last + 1)
        entries = list(unsaved.items())
        for path in sorted({self._file(hour) for hour in hours}):
            with contextlib.suppress(ValueError):
                entries += _read(path).hours.items()
        whole = Totals()
        for hour, totals in entries:
            if hour in hours:
                whole.add(totals)
        return {
            "version": VERSION,
            "period": period,
            "since": hours.start * HOUR_S,
            "metered_bytes": sum(link.metered_bytes for link in whole.links.values()),
            "saved_bytes": whole.local_bytes + whole.peer_bytes,
            **whole.model_dump(),
        }

    def _file(self, hour: int) -> Path:
        return self._folder / time.strftime("%Y-%m-%d.json", time.gmtime(hour * HOUR_S))


def _read(path: Path) -> Day:
    try:
        return Day.model_validate(read_versioned(path, VERSION))
    except FileNotFoundError:
        return Day()
