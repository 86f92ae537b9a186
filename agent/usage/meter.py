"""Turns each sample into totals. Pure: the clock and the facts are arguments."""

from collections.abc import Mapping
from typing import Any

from agent.usage.totals import Totals
from radio_backends.contract import Health, Link, Sample

CACHE_COUNTERS = ("local_bytes", "peer_bytes", "origin_bytes")


def _works(link: Link | None) -> bool:
    return link is not None and link.health > Health.DOWN


class Meter:
    def __init__(self, longest_gap_s: float) -> None:
        #: Across a longer gap between samples nobody was looking, so its seconds are not counted.
        self._longest_gap_s = longest_gap_s
        self._before = Sample((), None)
        self._before_s: float | None = None
        self._last_active: str | None = None
        self._left_dead = False
        self._cache = dict.fromkeys(CACHE_COUNTERS, 0)
        self.metered_bytes = 0

    def moved(self, sample: Sample) -> bool:
        """Whether traffic is on another link than the last one that carried any."""
        return sample.active is not None and self._last_active not in (None, sample.active)

    def add(self, totals: Totals, sample: Sample, now_s: float, *, by_agent: bool = False) -> None:
        """`by_agent` says that the agent, not the system or the user, chose the active link."""
        if self._before_s is not None and now_s - self._before_s <= self._longest_gap_s:
            self._add_time(totals, now_s - self._before_s)
        self._add_bytes(totals, sample)
        if self.moved(sample):
            totals.switches += 1
            totals.outages_avoided += by_agent and self._left_dead and _works(sample.link(sample.active))
        self._last_active = sample.active or self._last_active
        self._left_dead = _is_dead(sample.link(self._last_active))
        self._before, self._before_s = sample, now_s

    def add_cache(self, totals: Totals, counters: Mapping[str, Any]) -> None:
        """`counters` have run since this meter was made."""
        for name in CACHE_COUNTERS:
            count = counters.get(name, self._cache[name])
            setattr(totals, name, getattr(totals, name) + _growth(self._cache[name], count))
            self._cache[name] = count

    def _add_time(self, totals: Totals, elapsed_s: float) -> None:
        sample = self._before
        totals.watched_s += elapsed_s
        if sample.active:
            totals.link(sample.active).active_s += elapsed_s
        if _is_dead(sample.link(sample.active)):
            totals.offline_s += elapsed_s
            totals.avoidable_offline_s += elapsed_s * any(map(_works, sample.links))
        for link in sample.links:
            # An access point out of reach is not a link that failed.
            if link.health == Health.DOWN and link.name in (link.interface, sample.active):
                totals.link(link.name).down_s += elapsed_s

    def _add_bytes(self, totals: Totals, sample: Sample) -> None:
        before = _byte_counters(self._before)
        for key, link in _byte_counters(sample).items():
            if key in before and (count := _growth(before[key].carried_bytes or 0, link.carried_bytes or 0)):
                totals.link(link.name).carried_bytes += count
                totals.link(link.name).metered_bytes += count * link.metered
                self.metered_bytes += count * link.metered


def _is_dead(link: Link | None) -> bool:
    return link is None or link.health == Health.DOWN


def _byte_counters(sample: Sample) -> dict[str, Link]:
    """One link for each interface: access points share their radio's counter, and the one in use owns it."""
    counted = (link for link in sample.links if link.carried_bytes is not None)
    active_last = sorted(counted, key=lambda link: link.name == sample.active)
    return {link.interface or link.name: link for link in active_last}


def _growth(before: int, now: int) -> int:
    """A counter that went back has started again from zero, as a replugged modem's does."""
    return now - before if now >= before else now
