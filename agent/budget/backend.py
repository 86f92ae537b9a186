"""Counts the bytes of metered links, and bars a link whose monthly budget is spent."""

import asyncio
import logging
import socket
import threading
from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from datetime import date
from functools import cache
from pathlib import Path
from typing import Self

from agent.budget.accounts import Accounts
from agent.budget.ledger import Ledger, Reading, period_of, read_ledger
from agent.storage import write_atomically
from radio_backends.contract import Backend, Health, Link, Sample
from radio_backends.netlink.counters import COUNTERS_FILE, parse_counters
from radio_backends.netlink.settings import LinkSettings
from radio_backends.waiting import pause
from radio_backends.wrapper import Wrapper

log = logging.getLogger(__name__)

# The kernel's counters outlive the agent, so only a power cut loses what is not yet saved.
SAVE_AFTER_BYTES = 1_000_000
SAVE_AT_MOST_EVERY_S = 30.0


@cache
def _boot_id() -> str:
    return Path("/proc/sys/kernel/random/boot_id").read_text().strip()


def read_counter(interface: str) -> Reading:
    life = f"{_boot_id()}/{socket.if_nametoindex(interface)}"
    if not (counters := parse_counters(Path(COUNTERS_FILE).read_bytes(), [interface]).get(interface)):
        raise FileNotFoundError(interface)
    return Reading(life=life, count_bytes=counters.received_bytes + counters.sent_bytes)


class BudgetBackend(Wrapper):
    def __init__(
        self,
        inner: Backend,
        links: Mapping[str, LinkSettings],
        state_dir: Path,
        bar: Callable[[str, bool], None],
        counter: Callable[[str], Reading] = read_counter,
        today: Callable[[], date] = date.today,
    ) -> None:
        super().__init__(inner)
        self._bar, self._counter, self._today = bar, counter, today
        self._path = state_dir / "budget.json"
        self._ledger = Ledger()
        self._accounts = Accounts(self._ledger.accounts, links)
        self._barred: set[str] = set()
        self._unsaved_bytes = 0
        self._save_due, self._writing = asyncio.Event(), threading.Lock()

    async def __aenter__(self) -> Self:
        # Not sooner: in a reload, the backend before this one has only just saved it.
        self._ledger.accounts |= read_ledger(self._path).accounts
        return await super().__aenter__()

    async def sample(self) -> Sample:
        sample = await self.inner.sample()
        present, links = {link.interface for link in sample.links}, []
        for link in sample.links:
            concerned = link.interface in self._barred or self._accounts.concern(link)
            links.append(
                self._accounted(link, link.interface, present) if link.interface and concerned else link
            )
        return replace(sample, links=tuple(links))

    def status(self) -> Mapping[str, object]:
        budgets = {
            name: {
                "used_bytes": account.spent_bytes,
                "budget_bytes": self._accounts.settings_of(name).monthly_budget_bytes,
                "since": str(account.period),
            }
            for name, account in self._ledger.accounts.items()
        }
        return {**self.inner.status(), "budgets": budgets}

    async def __aexit__(self, *_: object) -> None:
        await super().__aexit__()
        if self._unsaved_bytes or self._save_due.is_set():
            await self._save()

    async def work(self) -> None:
        while True:
            await pause(self._save_due, None)
            await self._save()
            await asyncio.sleep(SAVE_AT_MOST_EVERY_S)

    async def _save(self) -> None:
        content, self._unsaved_bytes = self._ledger.model_dump_json().encode(), 0

        def write() -> None:
            with self._writing:  # a write outlasts its cancellation
                write_atomically(self._path, content)

        try:
            await asyncio.to_thread(write)
        except OSError as error:
            log.warning("cannot save %s: %s", self._path, error.strerror)

    def _accounted(self, link: Link, interface: str, present: Collection[object]) -> Link:
        try:
            reading = self._counter(interface)
        except OSError:  # unplugged this moment
            return link
        known = len(self._ledger.accounts)
        if not (name := self._accounts.name_for(link, interface, reading, present)):
            self._set_bar(interface, False)
            return link
        settings, account = self._accounts.settings_of(name), self._ledger.accounts[name]
        budget_bytes = settings.monthly_budget_bytes
        # Whoever gives a link a budget pays for its bytes.
        metered = link.metered or (budget_bytes is not None and settings.metered is not False)
        charged = metered or budget_bytes is not None
        period = period_of(self._today(), settings.budget_day)
        self._unsaved_bytes += account.book(reading, period, charged=charged)
        spent = budget_bytes is not None and account.spent_bytes >= budget_bytes
        self._set_bar(interface, spent)
        if self._unsaved_bytes >= SAVE_AFTER_BYTES or len(self._ledger.accounts) != known:
            self._save_due.set()
        if not charged:
            return link
        details = {**link.details, "month_bytes": account.spent_bytes}
        if budget_bytes is not None:
            details["budget_bytes"] = budget_bytes
        link = replace(link, metered=metered, details=details)
        problem = f"its monthly budget of {budget_bytes or 0:,} bytes is spent"
        return replace(link, health=Health.BARRED, problem=problem) if spent else link

    def _set_bar(self, interface: str, barred: bool) -> None:
        """A bar stays while its interface is away, so that a modem that returns gets no moment's traffic."""
        if barred != (interface in self._barred):
            self._barred ^= {interface}
            self._bar(interface, barred)
            self._save_due.set()
