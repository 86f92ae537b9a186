"""What every backend offers to the loop. `None` always means unknown, never zero."""

import asyncio
import time
from abc import ABC, abstractmethod
from collections.abc import Mapping
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field
from enum import IntEnum

from radio_backends.load import StationLoad
from radio_backends.waiting import pause


class Rat(IntEnum):
    """Radio access technology."""

    OTHER = 0
    WIFI = 1
    CELLULAR = 2
    ETHERNET = 3
    NEIGHBOUR = 4


class Health(IntEnum):
    """What a probe would say of a link. Higher is better."""

    BARRED = -1  # never to be used, such as a metered link past its budget
    DOWN = 0
    DEGRADED = 1  # carries traffic, but is lossy, very slow, flapping or borrowed
    UP = 2


@dataclass(frozen=True, slots=True)
class Link:
    """One point of attachment, as the device sees it now."""

    name: str  # what users read and type
    network: str  # what learning is filed under; outlives renaming and replugging
    rat: Rat
    health: Health
    problem: str | None = None  # why the link is not UP
    metered: bool = False
    switch_cost_s: float = 0.0  # service lost by moving here from the active link
    interface: str | None = None
    station: str | None = None  # whose load messages describe this link
    load: StationLoad | None = None  # load that the backend heard by itself
    signal_dbm: float | None = None
    sinr_db: float | None = None
    phy_mbps: float | None = None  # the first hop's rate, if the device had it alone
    capacity_mbps: float | None = None  # a measured estimate of the whole path, if the backend has one
    throughput_mbps: float | None = None  # since the last sample; only for the link that carried traffic
    rtt_ms: float | None = None
    loss: float | None = None
    carried_bytes: int | None = None  # the interface's counters, received plus sent
    details: Mapping[str, str | float] = field(default_factory=dict)  # further figures for `explain`


@dataclass(frozen=True, slots=True)
class Sample:
    links: tuple[Link, ...]
    active: str | None  # the link that carries traffic, read back from the system
    backlogged: bool = False  # the device wanted more than it got

    def link(self, name: str | None) -> Link | None:
        return next((link for link in self.links if link.name == name), None)

    @property
    def metered(self) -> bool:
        """Whether traffic costs money now."""
        return any(link.metered for link in self.links if link.name == self.active)

    @property
    def stations(self) -> list[str]:
        return [link.station for link in self.links if link.station]


class Backend(AbstractAsyncContextManager["Backend"], ABC):
    """Lists, samples and selects links. Entering starts it; leaving undoes all that it changed."""

    #: False when `select` would change nothing, so the loop only reports what it would do.
    steers: bool = True

    def __init__(self) -> None:
        #: Set when a decision should not wait for the next tick.
        self.changed = asyncio.Event()

    @abstractmethod
    async def sample(self) -> Sample:
        """The links as they are now. Returns at once."""

    @abstractmethod
    async def select(self, link: str) -> None:
        """Move traffic to the named link, or raise `BackendError` and leave it where it was."""

    def takes_time(self, link: str) -> bool:
        """Whether selecting it may take seconds. The loop then goes on, and a later `select` overrules it."""
        return False

    def now_s(self) -> float:
        """The loop's clock, which never goes back. A simulated world has a time of its own."""
        return time.monotonic()

    async def wait(self, tick_s: float) -> None:
        """Return when the next decision is due."""
        await pause(self.changed, tick_s)

    def status(self) -> Mapping[str, object]:
        """JSON-ready facts about the backend as a whole."""
        return {}


@dataclass(frozen=True, slots=True)
class Finding:
    """One line of `rat-agent doctor`."""

    check: str
    ok: bool
    detail: str
    remedy: str | None = None
