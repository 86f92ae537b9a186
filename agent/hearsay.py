"""Members tell one another what each station gives them, so that a newcomer need not try a bad one."""

import asyncio
import math
import random
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from typing import Annotated, Any

from pydantic import BaseModel, Field, ValidationError

from agent.group.channel import MemberError
from agent.group.members import Member
from agent.group.service import Group
from agent.loads import Loads
from agent.service import Service
from radio_backends.contract import Health, Link, Rat, Sample
from radio_backends.load import StationLoad

PATH = "/1/stations"
VALID_S = 60.0
TURN_S = 5.0
LOOK_S = 0.5
ASKED_AT_ONCE = 4
MAX_TOLD, MAX_KEPT = 16, 128
DEAD_AFTER_S = 2.0  # a link is also down for a moment before its first probe
WEAK_DBM = {Rat.WIFI: -75, Rat.CELLULAR: -110}


class Exchange(BaseModel):
    wanted: list[Annotated[str, Field(max_length=128)]] = Field(default=[], max_length=MAX_TOLD)
    loads: list[StationLoad] = Field(default=[], max_length=MAX_TOLD)


class Reports:
    """The newest word on each station, first-hand or passed on. Passing it on never renews it."""

    def __init__(self) -> None:
        self.visible: list[str] = []
        self.witnessed: list[str] = []  # at the last sample
        self._told: dict[str, tuple[float, float]] = {}  # Mbit/s, and until when
        self._down_since_s: dict[str, float] = {}

    def witness(self, sample: Sample, now_s: float) -> None:
        self.visible, self.witnessed = sample.stations[:MAX_TOLD], []
        down = (link.name for link in sample.links if link.health is Health.DOWN)
        self._down_since_s = {name: self._down_since_s.get(name, now_s) for name in down}
        for link in filter(_is_well_attached, sample.links):
            mbps = link.throughput_mbps if sample.backlogged and link.name == sample.active else None
            if now_s - self._down_since_s.get(link.name, now_s) >= DEAD_AFTER_S:
                mbps = 0.0
            if link.station and mbps is not None:
                self._keep(link.station, mbps, now_s + VALID_S)
                self.witnessed.append(link.station)

    def hear(self, load: StationLoad, now_s: float) -> StationLoad | None:
        """The report as it is to be believed, if it is news."""
        valid_s = min(load.valid_s, VALID_S)
        _, known_until_s = self._told.get(load.station, (0, now_s))
        if load.offered_mbps is None or now_s + valid_s < known_until_s + LOOK_S:
            return None
        self._keep(load.station, load.offered_mbps, now_s + valid_s)
        return StationLoad(station=load.station, valid_s=valid_s, offered_mbps=load.offered_mbps)

    def about(self, stations: Iterable[str], now_s: float) -> list[StationLoad]:
        known = ((station, *self._told[station]) for station in stations if station in self._told)
        return [
            StationLoad(station=station, valid_s=int(until_s - now_s), offered_mbps=round(mbps, 2))
            for station, mbps, until_s in known
            if until_s - now_s >= 1
        ][:MAX_TOLD]

    def _keep(self, station: str, mbps: float, until_s: float) -> None:
        self._told.pop(station, None)
        self._told[station] = mbps, until_s
        if len(self._told) > MAX_KEPT:
            del self._told[next(iter(self._told))]


def _is_well_attached(link: Link) -> bool:
    """A weak signal or a pulled cable is this device's trouble, and says nothing of the station."""
    if link.signal_dbm is None:
        return "ipv4" in link.details  # it is being probed
    return link.signal_dbm > WEAK_DBM.get(link.rat, -math.inf)


class Hearsay(Service):
    """Talks to one member a turn, however large the group; to a few at once about a station that is new."""

    name = "hearsay"

    def __init__(self, group: Group, loads: Loads, now_s: Callable[[], float]) -> None:
        self._group, self._loads, self._now_s = group, loads, now_s
        self._reports = Reports()
        self._heard = 0
        group.answer_calls(PATH, self._answer)

    def observe(self, sample: Sample, now_s: float) -> None:
        self._reports.witness(sample, now_s)

    def status(self) -> Mapping[str, Any]:
        return {"reports_heard": self._heard}

    async def run(self) -> None:
        asked: set[str] = set()
        next_turn_s = 0.0
        while True:
            visible, members = set(self._reports.visible), self._group.members.present()
            # With one station in sight there is nothing to choose, so nothing to ask.
            worth_a_call = len(visible) > 1 or self._reports.witnessed
            if members and worth_a_call and (visible - asked or self._now_s() >= next_turn_s):
                chosen = random.sample(members, min(len(members), ASKED_AT_ONCE if visible - asked else 1))
                asked, next_turn_s = visible, self._now_s() + TURN_S
                await asyncio.gather(*map(self._talk_to, chosen))
            await asyncio.sleep(LOOK_S if visible else TURN_S / 2)

    async def _talk_to(self, member: Member) -> None:
        reports = self._reports
        ours = Exchange(wanted=reports.visible, loads=reports.about(reports.witnessed, self._now_s()))
        with suppress(MemberError, ValidationError):
            self._take(await self._group.call(member, PATH, _encode(ours)))

    def _answer(self, member: Member, message: bytes) -> bytes:
        return _encode(Exchange(loads=self._reports.about(self._take(message).wanted, self._now_s())))

    def _take(self, message: bytes) -> Exchange:
        exchange = Exchange.model_validate_json(message)
        for load in exchange.loads:
            if news := self._reports.hear(load, self._now_s()):
                self._loads.add(news, self._now_s())
                self._heard += 1
        return exchange


def _encode(exchange: Exchange) -> bytes:
    return exchange.model_dump_json(exclude_defaults=True).encode()
