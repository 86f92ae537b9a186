"""One device's loop: sample, decide, act, and tell the services."""

import asyncio
import logging
import time
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from agent.loads import Loads
from agent.running import honour_cancellation
from agent.selection.device import Choice, DeviceSelector
from agent.service import Service
from models.qtable import Refit
from radio_backends.contract import Backend, Health, Sample
from radio_backends.errors import BackendError, OutdatedChoice
from radio_backends.wrapper import stop

log = logging.getLogger(__name__)

SWITCHES_KEPT = 20
# Devices that share a process and began together also recluster together, which must not delay their ticks.
_REFITS = ThreadPoolExecutor(1, "refit")
_REST_PER_WORK, _LONGEST_REST_S = 20, 0.1


@dataclass(frozen=True, slots=True)
class Switch:
    time: float
    origin: str | None
    target: str
    reason: str
    made: bool  # False: the agent only watches, and would have


class Loop:
    def __init__(
        self, backend: Backend, selector: DeviceSelector, loads: Loads, services: Sequence[Service]
    ) -> None:
        self._backend, self._selector, self._loads, self._services = backend, selector, loads, services
        self.sample = Sample((), None)
        self.choice: Choice | None = None
        self.problem: str | None = None
        self.switches: deque[Switch] = deque(maxlen=SWITCHES_KEPT)
        self.switch_count = 0
        self.ticks = 0
        self._failed_services: set[str] = set()
        self._under_way: dict[str, asyncio.Task[None]] = {}  # slow switches, by their targets
        self._last_target: str | None = None
        self._refusal: str | None = None

    async def run(self, tick_s: float) -> None:
        refit: asyncio.Future[Refit] | None = None
        try:
            while True:
                if refit and refit.done():
                    self._selector.adopt(refit.result())
                    refit = None
                await self.tick()
                honour_cancellation()
                if not refit and (job := self._selector.refit_job(self._backend.now_s())):
                    refit = asyncio.get_running_loop().run_in_executor(_REFITS, _unhurried, job)
                await self._backend.wait(tick_s)
        finally:
            for switch in self._under_way.values():
                await stop(switch)

    async def tick(self) -> None:
        before, self.sample = self.sample, await self._backend.sample()
        now_s = self._backend.now_s()
        for link in [link for link, switch in self._under_way.items() if switch.done()]:
            self._under_way.pop(link).result()
        # A policy gets the time to see its choice carried out, unless a link dies or returns meanwhile.
        if not self._under_way or _healths(before) != _healths(self.sample):
            await self._decide(now_s)
        self.ticks += bool(self.sample.links)
        _log_health_changes(before, self.sample)
        self._tell_services(now_s)

    async def _decide(self, now_s: float) -> None:
        earlier = self.choice.link if self.choice else None
        loads = self._loads.current(self.sample.stations, now_s)
        self.choice = choice = self._selector.decide(self.sample, loads, now_s)
        if choice.link is not None and choice.link != self.sample.active:
            if self._backend.steers:
                await self._start_switch(choice.link, choice)
            elif choice.link != earlier:
                self._note(choice.link, choice, self.sample, made=False)
        problem, self._refusal = self._refusal or choice.detail, None
        if problem and problem != self.problem:
            log.warning("%s", problem)
        self.problem = problem

    async def _start_switch(self, link: str, choice: Choice) -> None:
        if link in self._under_way:
            return
        self._last_target = link
        if self._backend.takes_time(link):
            self._under_way[link] = asyncio.create_task(self._switch(link, choice, self.sample))
            self._under_way[link].add_done_callback(lambda _: self._backend.changed.set())
        else:
            await self._switch(link, choice, self.sample)

    async def _switch(self, link: str, choice: Choice, sample: Sample) -> None:
        try:
            await self._backend.select(link)
        except OutdatedChoice:
            return
        except BackendError as error:
            self._selector.refused(link)
            self._refusal = f"could not switch to {link}: {error}"
        else:
            if link == self._last_target:
                self._note(link, choice, sample, made=True)

    def _note(self, link: str, choice: Choice, sample: Sample, *, made: bool) -> None:
        origin = sample.active
        left = sample.link(origin)
        reason = choice.reason.label + (f": {left.problem}" if left and left.problem else "")
        self.switches.append(Switch(time.time(), origin, link, reason, made))
        self.switch_count += made and origin is not None
        log.info(
            "%s from %s to %s (%s)", "switched" if made else "would switch", origin or "no link", link, reason
        )

    def _tell_services(self, now_s: float) -> None:
        for service in self._services:
            try:
                service.observe(self.sample, now_s)
            except Exception:
                # Nothing beside the loop is worth losing the uplink for.
                if service.name not in self._failed_services:
                    log.exception("%s failed", service.name)
                self._failed_services.add(service.name)


def _unhurried(job: Callable[[], Refit]) -> Refit:
    start_s = time.thread_time()
    refit = job()
    time.sleep(min(_REST_PER_WORK * (time.thread_time() - start_s), _LONGEST_REST_S))
    return refit


def _healths(sample: Sample) -> dict[str, Health]:
    return {link.name: link.health for link in sample.links}


def _log_health_changes(before: Sample, after: Sample) -> None:
    health = _healths(before)
    for link in after.links:
        # Stations pass in and out of reach all day; an interface's health is news.
        if link.name == link.interface and link.health != health.get(link.name, Health.UP):
            log.info(
                "%s is %s%s", link.name, link.health.name.lower(), f": {link.problem}" if link.problem else ""
            )
