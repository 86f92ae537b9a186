"""Keeps the ledger while the daemon runs, and answers `rat-agent report`."""

import asyncio
import logging
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from agent.errors import UserError
from agent.service import Service
from agent.usage.ledger import Ledger, hour_of
from agent.usage.meter import Meter
from agent.usage.report import PERIOD_HOURS
from agent.usage.totals import Totals
from radio_backends.contract import Sample

log = logging.getLogger(__name__)

SAVE_EVERY_S = 600.0
MAX_UNSAVED_HOURS = max(PERIOD_HOURS.values())


class Usage(Service):
    name = "usage"

    def __init__(self, state_dir: Path, tick_s: float, status: Callable[[], Mapping[str, Any]]) -> None:
        self._ledger, self._status = Ledger(state_dir), status
        # Joining a Wi-Fi network can hold up a tick for many seconds.
        self._meter = Meter(longest_gap_s=tick_s + 60)
        self._unsaved: dict[int, Totals] = {}
        self._disk = asyncio.Lock()
        self._credited: Mapping[str, Any] | None = None
        self._problem: str | None = None

    def start_after(self, cache_figures: Mapping[str, Any]) -> None:
        """What a cache did before a reload has been counted."""
        self._meter.add_cache(Totals(), cache_figures)

    async def run(self) -> None:
        try:
            while True:
                await asyncio.sleep(SAVE_EVERY_S)
                await asyncio.shield(self._save())
        finally:
            await self._save()

    def observe(self, sample: Sample, now_s: float) -> None:
        by_agent = self._meter.moved(sample) and self._agent_chose(sample.active)
        self._meter.add(self._this_hour(), sample, now_s, by_agent=by_agent)

    def status(self) -> Mapping[str, Any]:
        return {"metered_bytes": self._meter.metered_bytes, "problem": self._problem}

    async def answer(self, request: Mapping[str, Any]) -> Mapping[str, Any]:
        period = str(request.get("period"))
        if period not in PERIOD_HOURS:
            raise UserError(f"the period must be one of {', '.join(PERIOD_HOURS)}")
        async with self._disk:
            self._count_cache()
            unsaved = {hour: totals.model_copy(deep=True) for hour, totals in self._unsaved.items()}
            try:
                return await asyncio.to_thread(self._ledger.report, period, time.time(), unsaved)
            except OSError as error:
                raise UserError(f"the agent cannot read {error.filename}: {error.strerror}") from None

    def _agent_chose(self, link: str | None) -> bool:
        """Whether a switch of the agent's, which no earlier move accounts for, went to this link."""
        made = [switch for switch in self._status()["switches"] if switch["made"]]
        fresh = made[made.index(self._credited) + 1 :] if self._credited in made else made
        match = next((switch for switch in fresh if switch["to"] == link), None)
        self._credited = match or self._credited
        return match is not None

    def _this_hour(self) -> Totals:
        hour = hour_of(time.time())
        if hour not in self._unsaved:
            self._unsaved[hour] = Totals()
            if len(self._unsaved) > MAX_UNSAVED_HOURS:
                del self._unsaved[next(iter(self._unsaved))]
        return self._unsaved[hour]

    def _count_cache(self) -> None:
        self._meter.add_cache(self._this_hour(), self._status()["services"].get("cache", {}))

    async def _save(self) -> None:
        async with self._disk:
            self._count_cache()
            for hour in list(self._unsaved):
                totals = self._unsaved.pop(hour)
                try:
                    await asyncio.to_thread(self._ledger.add, hour, totals)
                except (OSError, UserError) as error:
                    self._unsaved.setdefault(hour, Totals()).add(totals)
                    if self._problem is None:
                        log.warning("the usage record stays in memory until it can be saved: %s", error)
                    self._problem = "cannot save; see the log"
                    return
            self._problem = None
