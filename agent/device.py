"""A whole agent for one config: its loop, with the services that run beside it."""

import asyncio
import logging
import time
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any, NoReturn

import numpy as np

from agent import wiring
from agent.config import Config
from agent.console import USER_ERRORS
from agent.errors import UserError
from agent.lasting import Lasting
from agent.loop import Loop
from agent.running import first_to_end, honour_cancellation
from agent.selection.device import DeviceSelector
from agent.service import Service
from agent.state import StateKeeper
from agent.status import status_of
from agent.storage import is_disk_fault

log = logging.getLogger(__name__)

# A failure this early means a wrong setting, which the user should hear of; a later one is ridden out.
STARTING_S = 10.0
FIRST_RESTART_S, LAST_RESTART_S = 1.0, 300.0


class Device:
    def __init__(
        self,
        config: Config,
        selector: DeviceSelector,
        learned_file: Path | None,
        lasting: Lasting | None = None,
    ) -> None:
        """`lasting` holds what an earlier device left running. Whoever passes it closes it."""
        self._lasting, self._is_alone = lasting or Lasting(), lasting is None
        self.config, self.selector = config, selector
        self.parts = wiring.build(config, self.status, self._lasting)
        self.services = self.parts.services
        if learned_file:
            self.services.append(StateKeeper(learned_file, selector))
        self.loop = Loop(self.parts.backend, selector, self.parts.loads, self.services)
        self._started_s = time.monotonic()

    @property
    def uptime_s(self) -> float:
        return time.monotonic() - self._started_s

    def status(self) -> dict[str, Any]:
        return status_of(self)

    async def run(self) -> NoReturn:
        """Until cancelled."""
        try:
            await self._lasting.change_to(self.parts.backend, self.services)
            await first_to_end(self.loop.run(self.config.tick_s), *map(self._run_service, self.services))
        finally:
            if self._is_alone:
                await self._lasting.aclose()
        raise AssertionError("the loop never returns")

    async def answer(self, request: Mapping[str, Any]) -> Mapping[str, Any]:
        verb = request.get("verb")
        if verb == "status":
            return self.status()
        if verb == "pin":
            return self._pin(request.get("link"))
        for service in self.services:
            if service.name == verb:
                return await service.answer(request)
        raise UserError(f"the running agent has no {verb!r}; turn it on in its config")

    def _pin(self, link: object) -> Mapping[str, Any]:
        links = self.loop.sample.links
        names = [known.name for known in links]
        # A Wi-Fi interface has a link per access point; its name stands for the one that it has joined.
        if link not in names and (on_it := [known for known in links if link and known.interface == link]):
            link = max(
                on_it, key=lambda known: (known.name == self.loop.sample.active, known.rtt_ms is not None)
            ).name
        if link is not None and link not in names:
            raise UserError(f"there is no link {link!r}; the links are: {', '.join(names) or 'none yet'}")
        self.selector.pin(None if link is None else str(link))
        self.parts.backend.changed.set()
        return {"pinned": link, "steering": self.parts.backend.steers}

    async def _run_service(self, service: Service) -> None:
        if service in self._lasting:
            await self._lasting.keep_running(service, partial(_keep_running, service))
        else:
            await _keep_running(service)


async def _keep_running(service: Service) -> None:
    wait_s, started_s = FIRST_RESTART_S, time.monotonic()
    while True:
        try:
            await service.run()
            await asyncio.Future()
        except Exception as raised:
            error = _first_error(raised)
            expected = isinstance(error, USER_ERRORS)
            honour_cancellation()
            if expected and time.monotonic() - started_s < STARTING_S and not is_disk_fault(error):
                raise error from None
            log.error("%s failed (%s): again in %.0f s", service.name, error, wait_s, exc_info=not expected)
        await asyncio.sleep(wait_s)
        wait_s = min(2 * wait_s, LAST_RESTART_S)


def new_selector(config: Config) -> DeviceSelector:
    return DeviceSelector(config.selection, np.random.default_rng())


def _first_error(error: Exception) -> Exception:
    return _first_error(error.exceptions[0]) if isinstance(error, ExceptionGroup) else error
