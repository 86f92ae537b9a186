"""The accounts, and the file that holds them."""

from datetime import date, timedelta
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, Field, NonNegativeInt

from agent.storage import read_versioned, set_aside

VERSION = 1
MAX_ACCOUNTS = 32
PERIODS_KEPT = 3


class Reading(BaseModel):
    """An interface's byte counter. It starts at zero with each boot and each replugging."""

    life: str  # the boot's id and the interface's index
    count_bytes: NonNegativeInt


class Account(BaseModel):
    network: str  # finds the account again when its modem returns under another name
    used_bytes: dict[date, NonNegativeInt] = Field(default_factory=dict)  # by period; the current one is last
    reading: Reading | None = None

    def book(self, reading: Reading, period: date, *, charged: bool = True) -> int:
        """Adds the bytes since the last reading, those carried while the agent was stopped included."""
        last, self.reading = self.reading, reading
        if last is None or not charged:
            new_bytes = 0
        elif last.life == reading.life and last.count_bytes <= reading.count_bytes:
            new_bytes = reading.count_bytes - last.count_bytes
        else:
            new_bytes = reading.count_bytes
        # A clock that falls back to a month never seen is wrong, as on a Pi that has not reached NTP yet.
        if period not in self.used_bytes:
            period = max(period, self.period or period)
        self.used_bytes[period] = self.used_bytes.pop(period, 0) + new_bytes
        self.used_bytes = dict(list(self.used_bytes.items())[-PERIODS_KEPT:])
        return new_bytes

    @property
    def period(self) -> date | None:
        return next(reversed(self.used_bytes), None)

    @property
    def spent_bytes(self) -> int:
        return next(reversed(self.used_bytes.values()), 0)


class Ledger(BaseModel):
    version: Literal[1] = 1
    accounts: dict[str, Account] = Field(default_factory=dict)


def period_of(today: date, first_day: int) -> date:
    """The day on which the billing month that holds `today` began."""
    in_month = today if today.day >= first_day else today.replace(day=1) - timedelta(days=1)
    return in_month.replace(day=first_day)


def read_ledger(path: Path) -> Ledger:
    try:
        return Ledger.model_validate(read_versioned(path, VERSION))
    except FileNotFoundError:
        pass
    except ValueError as error:
        set_aside(path, str(error).partition("\n")[0])
    return Ledger()
