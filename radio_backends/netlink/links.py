"""The uplinks together: a verdict on one often depends on the others."""

import asyncio
import time
from collections.abc import Callable, Coroutine, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

from radio_backends.contract import Health
from radio_backends.netlink.evidence import FINE, Verdict
from radio_backends.netlink.link import NO_CARRIER, NO_ROUTE, NOT_PROBED, LinkState
from radio_backends.netlink.settings import LinkSettings
from radio_backends.netlink.targets import Targets
from radio_backends.netlink.topology import Uplink
from radio_backends.netlink.watch import Watch

MOST_DEPARTED = 32
HEARING_S = 2.0
Spawn = Callable[[Coroutine[Any, Any, None]], asyncio.Task[None]]


class Links(dict[str, LinkState]):
    def __init__(
        self,
        settings: Mapping[str, LinkSettings],
        targets: Targets,
        spawn: Spawn,
        on_change: Callable[[], None],
    ) -> None:
        super().__init__()
        self._settings, self._targets, self._spawn, self._on_change = settings, targets, spawn, on_change
        self._departed: dict[str, LinkState] = {}  # unplugging clears neither a record nor a probe allowance

    @property
    def active(self) -> LinkState | None:
        return next((link for link in self.values() if link.is_active), None)

    @property
    def has_lost_one(self) -> bool:
        return bool(self._departed)

    def follow(self, uplinks: Mapping[str, Uplink]) -> None:
        for name in self.keys() - uplinks.keys():
            link = self[name]
            link.follow(Uplink(replace(link.uplink.interface, carrier=False), {}))
            self.review()
            link.is_active, self._departed[name] = False, self.pop(name)
        for name, uplink in uplinks.items():
            if name in self._departed:
                self[name] = self._departed.pop(name)
            elif name not in self:
                self[name] = LinkState(uplink, self._settings.get(name, LinkSettings()), self._targets, self)
            self[name].follow(uplink)
        for name in list(self._departed)[:-MOST_DEPARTED]:
            del self._departed[name]
        self.review()

    def tick(self, now_s: float) -> None:
        is_offline = not (self.active and self.active.verdict() == FINE)
        for link in self.values():
            link.tick(now_s, is_offline=is_offline)

    def review(self) -> None:
        """Counts each failure against its link, unless all fail together: then the target may be at fault."""
        now_s, verdicts = time.monotonic(), {name: link.verdict() for name, link in self.items()}
        for name, link in self.items():
            verdict, watch = verdicts[name], link.main_watch
            if verdict == FINE and watch and watch.is_fine:
                link.was_fine = True
                link.trust.works(now_s)
            elif link.was_fine and verdict not in (FINE, NOT_PROBED, NO_ROUTE):
                link.was_fine = False
                if FINE in verdicts.values():
                    link.trust.failed(now_s)

    def standings(self) -> dict[str, Verdict]:
        """Each link's health, as it is reported."""
        now_s, active = time.monotonic(), self.active
        verdicts = {name: link.verdict() for name, link in self.items()}
        has_ipv4 = {name for name, link in self.items() if 4 in link.watches and verdicts[name] == FINE}
        fine = [link for name, link in self.items() if verdicts[name] == FINE and not link.is_barred]
        waiting = {link.name: left_s for link in fine if (left_s := link.trust.probation_left_s(now_s))}
        if waiting and len(waiting) == len(fine):  # one that works now is better than one that does not
            del waiting[
                active.name if active and active.name in waiting else min(waiting, key=waiting.__getitem__)
            ]
        for link in fine:
            if link.name in waiting:
                problem = f"failed of late; trusted again in {waiting[link.name]:.0f} s"
                verdicts[link.name] = Verdict(Health.DEGRADED, problem)
            elif has_ipv4 and link.name not in has_ipv4 and not link.held:
                verdicts[link.name] = Verdict(Health.DEGRADED, "has no IPv4")
        if (
            active
            and verdicts[active.name] == NO_CARRIER
            and all(v.health <= Health.DOWN for v in verdicts.values())
        ):
            # A firewall may block every probe. Then a carrier is all there is to go by.
            for name, link in self.items():
                if link.watches and verdicts[name].portal is None:
                    verdicts[name] = Verdict(Health.DEGRADED, verdicts[name].problem)
        return verdicts

    def spawn(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        return self._spawn(work)

    def publish(self) -> None:
        self.review()
        self._on_change()

    def doubt(self, watch: Watch) -> None:
        """The link in use may be failing, so find out now which others work."""
        if self._is_active(watch):
            for other in self._others(watch):
                if (
                    other.started_s < watch.started_s
                    and other.verdict
                    and other.verdict.health != Health.DEGRADED
                ):
                    other.start(thorough=True)

    async def hear(self, watch: Watch, verdict: Verdict) -> None:
        """Holds back a verdict that would cause a switch, until the other side has been probed as well.

        Otherwise a target that dies, or returns, would make one link look better than another for a moment.
        """
        if self._is_active(watch) and watch.is_fine and verdict != FINE:
            others = [other for other in self._others(watch) if other.is_fine]
        elif not self._is_active(watch) and watch.verdict and verdict.health > watch.verdict.health:
            others = [other for other in self._others(watch) if self._is_active(other) and not other.is_fine]
        else:
            return
        since_s, with_page = watch.started_s, verdict.portal is not None
        asked = [asyncio.create_task(other.verdict_since(since_s, with_page=with_page)) for other in others]
        try:
            with suppress(TimeoutError):
                async with asyncio.timeout(HEARING_S):
                    for answer in asyncio.as_completed(asked):
                        if await answer == FINE:
                            break
        finally:
            for task in asked:
                task.cancel()

    def _is_active(self, watch: Watch) -> bool:
        return self.active is not None and self.active.name == watch.prober.way.interface

    def _others(self, watch: Watch) -> Iterator[Watch]:
        for link in self.values():
            other = link.watches.get(watch.prober.way.family)
            if other and other is not watch and not (link.is_barred or link.held):
                yield other
