"""Counts the bytes of metered links, and bars a link whose monthly budget is spent."""

import asyncio
import logging
import os
import socket
import threading
from collections.abc import Callable, Mapping
from dataclasses import replace
from datetime import date
from functools import cache
from pathlib import Path

from agent.budget.ledger import MAX_ACCOUNTS, Account, Reading, period_of, read_ledger
from agent.storage import write_atomically
from radio_backends.contract import Backend, Health, Link, Rat, Sample
from radio_backends.netlink.settings import LinkSettings
from radio_backends.wrapper import Wrapper, pause

log = logging.getLogger(__name__)

# The kernel's counters outlive the agent, so only a power cut loses what is not yet saved.
SAVE_AFTER_BYTES = 1_000_000
SAVE_AT_MOST_EVERY_S = 30.0
RECEIVED, SENT = 0, 8  # columns of /proc/net/dev
UNSET = LinkSettings()


@cache
def _boot_id() -> str:
    return Path("/proc/sys/kernel/random/boot_id").read_text().strip()


def read_counter(interface: str) -> Reading:
    # Not from /sys, which in a container may describe another network namespace.
    life = f"{_boot_id()}/{socket.if_nametoindex(interface)}"
    for line in os.fsdecode(Path("/proc/net/dev").read_bytes()).splitlines():
        name, _, counters = line.partition(":")
        if name.strip() == interface:
            fields = counters.split()
            return Reading(life=life, count_bytes=int(fields[RECEIVED]) + int(fields[SENT]))
    raise FileNotFoundError(interface)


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
        self._settings, self._bar, self._counter, self._today = links, bar, counter, today
        self._path = state_dir / "budget.json"
        self._ledger = read_ledger(self._path)
        self._barred: set[str] = set()
        self._present: set[str | None] = set()
        self._unsaved_bytes = 0
        self._save_due, self._writing = asyncio.Event(), threading.Lock()

    async def sample(self) -> Sample:
        sample = await self.inner.sample()
        self._present = {link.interface for link in sample.links}
        return replace(sample, links=tuple(map(self._accounted, sample.links)))

    def status(self) -> Mapping[str, object]:
        budgets = {
            name: {
                "used_bytes": account.spent_bytes,
                "budget_bytes": self._settings.get(name, UNSET).monthly_budget_bytes,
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

    def _accounted(self, link: Link) -> Link:
        if not link.interface or not (name := self._account_name(link, link.interface)):
            return link
        settings, account = self._settings.get(name, UNSET), self._ledger.accounts[name]
        budget_bytes = settings.monthly_budget_bytes
        # Whoever gives a link a budget pays for its bytes.
        metered = link.metered or (budget_bytes is not None and settings.metered is not False)
        charged = metered or budget_bytes is not None
        try:
            period = period_of(self._today(), settings.budget_day)
            self._unsaved_bytes += account.book(self._counter(link.interface), period, charged=charged)
        except OSError:  # unplugged this moment
            pass
        spent = budget_bytes is not None and account.spent_bytes >= budget_bytes
        if spent != (link.interface in self._barred):
            self._barred ^= {link.interface}
            self._bar(link.interface, spent)
            self._save_due.set()
        if self._unsaved_bytes >= SAVE_AFTER_BYTES:
            self._save_due.set()
        if not charged:
            return link
        details = {**link.details, "month_bytes": account.spent_bytes}
        if budget_bytes is not None:
            details["budget_bytes"] = budget_bytes
        link = replace(link, metered=metered, details=details)
        problem = f"its monthly budget of {budget_bytes or 0:,} bytes is spent"
        return replace(link, health=Health.BARRED, problem=problem) if spent else link

    def _account_name(self, link: Link, interface: str) -> str | None:
        """Opens an account for a link that needs one."""
        accounts = self._ledger.accounts
        budgeted = self._settings.get(interface, UNSET).monthly_budget_bytes is not None
        if not budgeted and link.rat is Rat.CELLULAR:
            departed = (name for name in accounts if name not in self._present)
            interface = next((name for name in departed if accounts[name].network == link.network), interface)
        if interface not in accounts:
            if not (budgeted or link.metered):
                return None
            spare = [name for name in accounts if name not in self._settings]
            if len(accounts) >= MAX_ACCOUNTS and spare:
                del accounts[spare[0]]
            accounts[interface] = Account(network=link.network)
            self._save_due.set()
        accounts[interface].network = link.network
        return interface
