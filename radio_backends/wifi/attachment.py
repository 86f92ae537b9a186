"""One Wi-Fi interface as the loop sees it: a link for each access point, and the moves between them."""

import asyncio
import math
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, replace
from typing import Protocol

from radio_backends.contract import Backend, Health, Link, Sample
from radio_backends.errors import BackendError, OutdatedChoice
from radio_backends.netlink.link import NO_CARRIER
from radio_backends.wifi.gateway import ask_for_gateway_again
from radio_backends.wifi.links import Costs, joined_link, rival_link
from radio_backends.wifi.neighbourhood import Rival
from radio_backends.wifi.nl80211 import AccessPoint
from radio_backends.wifi.radio import Radio
from radio_backends.wifi.scanning import Need, need_of

SETTLE_S = 2.0  # throughput is measured over this long, so until then it is partly the old access point's
VERDICT_POLL_S = 0.04
VERDICT_PATIENCE_S = 1.0
ADDRESS_PATIENCE_S = 6.0  # another network's DHCP
OVERDUE_S = 2.0  # past a move's usual cost


class Prober(Protocol):
    """What the backend that probes interfaces must be told."""

    def roaming(self, interface: str) -> AbstractContextManager[None]: ...
    def recheck(self, interface: str) -> None: ...
    def mark_metered(self, interface: str, metered: bool) -> None: ...


@dataclass(slots=True)
class _Absence:
    """The radio is between access points."""

    target: str
    overdue_s: float
    was_online: bool


class Attachment:
    def __init__(self, radio: Radio, inner: Backend, prober: Prober) -> None:
        self.radio, self._inner, self._prober = radio, inner, prober
        self.costs = Costs()
        self.rivals: dict[str, Rival] = {}  # by link
        self._links: list[Link] = []
        self._probed_bssid: str | None = None  # the access point that the prober's figures are about
        self._moved_s = -math.inf
        self._gateway = ""
        self._hotspot: bool | None = None  # an earlier radio of this name may have left its mark
        self._online, self._need = False, Need.NONE
        self._absence: _Absence | None = None
        self._turn = asyncio.Lock()

    def split(self, probed: Link, sample: Sample, now_s: float) -> list[Link]:
        """The links that stand for the interface's. The one that it has joined comes first."""
        active = sample.link(sample.active)
        self._online = bool(active and active.health > Health.DOWN)
        if self._absence:
            return self._while_absent(self._absence, now_s)
        radio, self.rivals = self.radio, {}
        # Without a carrier its owner is already looking, or roaming, and the access point is not to blame.
        if not (point := radio.current) or probed.problem == NO_CARRIER.problem:
            self._links = [probed]
            return self._links
        probed = self._attributed(probed, point.bssid, now_s)
        settled = now_s - self._moved_s >= SETTLE_S
        joined = joined_link(radio, point, probed, now_s, settled=settled)
        radio.around.note(point, joined, now_s)
        backlogged = sample.backlogged and sample.active == probed.name
        self._need = need_of(joined, backlogged)
        radio.want(self._need if self._inner.steers and settled else Need.NONE)
        if radio.is_counting(now_s):  # a rate means little without the number of devices that share it
            joined = replace(joined, throughput_mbps=None)
        self._links = [joined]
        for rival in radio.rivals():
            self._links.append(link := rival_link(radio, rival, joined, self.costs, now_s))
            self.rivals[link.name] = rival
        return self._links

    async def roam(self, rival: Rival) -> Link | None:
        """The interface's link afterwards, if it has one."""
        async with self._turn:
            try:
                self._give_way(rival.heard.point, await self.radio.prepare(rival))
                start_s = time.monotonic()
                with self._absent(rival):
                    await self.radio.roam(rival, self.costs.roam_s)
            except OSError as error:
                raise BackendError(f"{self.radio.name}: {error.strerror}") from error
            verdict = await self._verdict(VERDICT_PATIENCE_S if rival.network.current else ADDRESS_PATIENCE_S)
            if verdict and verdict.rtt_ms is not None:
                self.costs.note(rival, time.monotonic() - start_s)
            return verdict

    def _give_way(self, chosen: AccessPoint, now: AccessPoint) -> None:
        """Whoever has just gone there may have left room here, so a herd moves one at a time."""
        before, after = chosen.elements.devices, now.elements.devices
        if self._need is Need.BETTER and before is not None and after is not None and after > before:
            self._moved_s = time.monotonic()
            raise OutdatedChoice(f"more devices have joined {now.bssid}")

    def _while_absent(self, absence: _Absence, now_s: float) -> list[Link]:
        """As they were. But traffic need not wait for a late radio, nor once its own link has died."""
        if absence.was_online and not self._online:
            absence.overdue_s = -math.inf
        links = [replace(link, throughput_mbps=None) for link in self._links]
        if now_s < absence.overdue_s:
            return links
        problem = f"the radio is still moving to {absence.target}"
        # Without readings, so that no member is told that these access points are dead.
        return [
            replace(link, health=min(link.health, Health.DOWN), problem=problem, signal_dbm=None, details={})
            for link in links
        ]

    def _attributed(self, probed: Link, bssid: str, now_s: float) -> Link:
        """Without what the prober still believes of an earlier access point."""
        self._gateway = str(probed.details.get("gateway", ""))
        moved, was_hotspot = self._probed_bssid not in (None, bssid), self._hotspot
        self._follow()
        if self._hotspot and not was_hotspot:  # the prober says so from the next sample on
            probed = replace(probed, metered=True)
        if moved:  # by the supplicant's or the firmware's own choice
            self._moved_s = now_s
            ask_for_gateway_again(self.radio.index, self._gateway)
            self._prober.recheck(self.radio.name)
            probed = replace(probed, rtt_ms=None, loss=None)
            if probed.health is not Health.BARRED:
                probed = replace(probed, health=Health.UP, problem=None)
        return probed

    def _follow(self) -> None:
        if point := self.radio.current:
            self._probed_bssid = point.bssid
            if point.elements.metered != self._hotspot:
                self._hotspot = point.elements.metered
                self._prober.mark_metered(self.radio.name, self._hotspot)

    @contextmanager
    def _absent(self, rival: Rival) -> Iterator[None]:
        overdue_s = time.monotonic() + self.costs.of(rival) + OVERDUE_S
        self._absence = _Absence(rival.heard.point.bssid, overdue_s, self._online)
        try:
            with self._prober.roaming(self.radio.name):
                yield
        finally:
            self._absence, self._moved_s = None, time.monotonic()
            ask_for_gateway_again(self.radio.index, self._gateway)
            self._follow()

    async def _verdict(self, patience_s: float) -> Link | None:
        """The interface's link, as soon as a probe has come back through the new access point."""
        deadline_s = time.monotonic() + patience_s
        while True:
            await asyncio.sleep(VERDICT_POLL_S)
            link = (await self._inner.sample()).link(self.radio.name)
            answered = link and link.health > Health.DOWN and link.rtt_ms is not None
            if answered or time.monotonic() > deadline_s:
                return link
            ask_for_gateway_again(self.radio.index, self._gateway)
