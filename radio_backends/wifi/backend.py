"""Turns the link of each Wi-Fi interface into one link for each access point of a saved network."""

import asyncio
import math
import socket
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, closing, suppress
from dataclasses import dataclass, field, replace
from typing import Protocol

from radio_backends.contract import Backend, Health, Link, Rat, Sample
from radio_backends.errors import BackendError
from radio_backends.netlink.settings import LinkSettings
from radio_backends.system_bus import SystemBus
from radio_backends.wifi.constants import Iftype
from radio_backends.wifi.gateway import ask_for_gateway_again
from radio_backends.wifi.links import Costs, joined_link, rival_link
from radio_backends.wifi.marks import Marks
from radio_backends.wifi.neighbourhood import Rival
from radio_backends.wifi.nl80211 import Nl80211, parse_event
from radio_backends.wifi.radio import Radio
from radio_backends.wifi.scanning import Need, need_of
from radio_backends.wrapper import Wrapper, pause

SETTLE_S = 2.0  # throughput is measured over this long, so until then it is partly the old access point's
VERDICT_POLL_S = 0.04
VERDICT_PATIENCE_S = 1.0
ADDRESS_PATIENCE_S = 6.0  # another network's DHCP
REPLUGGED_S = 30.0


class Prober(Protocol):
    """What the backend that probes interfaces must be told."""

    def roaming(self, interface: str) -> AbstractContextManager[None]: ...
    def recheck(self, interface: str) -> None: ...
    def mark_metered(self, interface: str, metered: bool) -> None: ...


@dataclass(slots=True)
class _Attachment:
    radio: Radio
    costs: Costs = field(default_factory=Costs)
    probed_bssid: str | None = None  # the access point that the prober's figures are about
    moved_s: float = -math.inf
    gateway: str = ""
    hotspot: bool = False


class WifiBackend(Wrapper):
    def __init__(
        self,
        inner: Backend,
        prober: Prober,
        links: Mapping[str, LinkSettings],
        kernel: Callable[[], Nl80211] = Nl80211,
    ) -> None:
        super().__init__(inner)
        self._prober, self._marks, self._open_kernel = prober, Marks(links), kernel
        self._attachments: dict[str, _Attachment] = {}
        self._wanted: set[str] = set()
        self._look_again = asyncio.Event()
        self._active_interface: str | None = None
        self._offered: dict[str, tuple[str, Rival | None]] = {}  # by link: its interface, and the way there

    async def sample(self) -> Sample:
        sample, now_s = await self.inner.sample(), self.now_s()
        if (wanted := {link.name for link in sample.links if link.rat is Rat.WIFI}) != self._wanted:
            self._wanted = wanted
            self._look_again.set()
        self._active_interface, self._offered = sample.active, {}
        if not self._attachments:
            return sample
        links: list[Link] = []
        active, backlogged = sample.active, sample.backlogged
        for probed in sample.links:
            attachment = self._attachments.get(probed.name)
            split = self._split(attachment, probed, sample, now_s) if attachment else [probed]
            links += split
            if probed.name == sample.active:
                active, backlogged = split[0].name, backlogged and split[0].throughput_mbps is not None
        return Sample(tuple(links), active, backlogged)

    def _split(self, attachment: _Attachment, probed: Link, sample: Sample, now_s: float) -> list[Link]:
        radio = attachment.radio
        if not (point := radio.current):
            return [probed]
        attachment.gateway = str(probed.details.get("gateway", ""))
        moved = attachment.probed_bssid not in (None, point.bssid)
        was_hotspot = attachment.hotspot
        self._follow(attachment)
        if attachment.hotspot and not was_hotspot:  # the prober says so from the next sample on
            probed = replace(probed, metered=True)
        if moved:  # by the supplicant's or the firmware's own choice, so the verdict is the old one's
            attachment.moved_s = now_s
            ask_for_gateway_again(radio.index, attachment.gateway)
            self._prober.recheck(radio.name)
            probed = replace(probed, rtt_ms=None, loss=None)
            if probed.health is not Health.BARRED:
                probed = replace(probed, health=Health.UP, problem=None)
        settled = now_s - attachment.moved_s >= SETTLE_S
        joined = joined_link(radio, point, probed, now_s, settled=settled)
        radio.around.note(point, joined, now_s)
        backlogged = sample.backlogged and sample.active == probed.name
        radio.want(need_of(joined, backlogged) if self.steers and settled else Need.NONE)
        links, self._offered[joined.name] = [joined], (radio.name, None)
        for rival in radio.rivals():
            links.append(rival_link(radio, rival, joined, attachment.costs, now_s))
            self._offered[links[-1].name] = radio.name, rival
        return links

    def _follow(self, attachment: _Attachment) -> None:
        if point := attachment.radio.current:
            attachment.probed_bssid = point.bssid
            if point.elements.metered != attachment.hotspot:
                attachment.hotspot = point.elements.metered
                self._prober.mark_metered(attachment.radio.name, attachment.hotspot)

    async def select(self, link: str) -> None:
        interface, rival = self._offered.get(link, (link, None))
        if rival:
            verdict = await self._roam(self._attachments[interface], rival)
            if interface != self._active_interface and not (verdict and verdict.health is Health.UP):
                raise BackendError(
                    f"it does not work: {verdict.problem if verdict else 'it gave no address'}"
                )
        if not (rival and interface == self._active_interface):
            await self.inner.select(interface)

    async def _roam(self, attachment: _Attachment, rival: Rival) -> Link | None:
        radio = attachment.radio
        try:
            await radio.prepare(rival)
            start_s = self.now_s()
            try:
                with self._prober.roaming(radio.name):
                    await radio.roam(rival, attachment.costs.roam_s)
            finally:
                attachment.moved_s = self.now_s()
                ask_for_gateway_again(radio.index, attachment.gateway)
                self._follow(attachment)
        except OSError as error:
            raise BackendError(f"{radio.name}: {error.strerror}") from error
        verdict = await self._verdict(
            attachment, VERDICT_PATIENCE_S if rival.network.current else ADDRESS_PATIENCE_S
        )
        if verdict and verdict.rtt_ms is not None:
            attachment.costs.note(rival, self.now_s() - start_s)
        return verdict

    async def _verdict(self, attachment: _Attachment, patience_s: float) -> Link | None:
        """The interface's link, as soon as a probe has come back through the new access point."""
        deadline_s = self.now_s() + patience_s
        while True:
            await asyncio.sleep(VERDICT_POLL_S)
            link = (await self.inner.sample()).link(attachment.radio.name)
            if (link and link.health > Health.DOWN and link.rtt_ms is not None) or self.now_s() > deadline_s:
                return link
            ask_for_gateway_again(attachment.radio.index, attachment.gateway)

    def status(self) -> Mapping[str, object]:
        radios = {
            name: {
                "roams_through": each.radio.supplicant.name if each.radio.supplicant else None,
                "problem": each.radio.problem,
                "scans": each.radio.scans,
                "roams": each.radio.roams,
                "refusals": each.radio.refusals,
                "roam_cost_s": round(each.costs.roam_s, 3),
            }
            for name, each in self._attachments.items()
        }
        return {**self.inner.status(), "wifi": radios} if radios else self.inner.status()

    async def work(self) -> None:
        while not self._wanted:
            await pause(self._look_again, None)
        loop = asyncio.get_running_loop()
        with closing(self._open_kernel()) as kernel, kernel.listen() as events, closing(SystemBus()) as bus:
            loop.add_reader(events.fileno(), self._hear, events)
            running: dict[str, asyncio.Task[None]] = {}
            try:
                while True:
                    await self._match_interfaces(kernel, bus, running)
                    await pause(self._look_again, REPLUGGED_S)
            finally:
                loop.remove_reader(events.fileno())
                self._attachments = {}
                for task in running.values():
                    task.cancel()
                await asyncio.gather(*running.values(), return_exceptions=True)

    async def _match_interfaces(
        self, kernel: Nl80211, bus: SystemBus, running: dict[str, asyncio.Task[None]]
    ) -> None:
        found = await asyncio.to_thread(kernel.interfaces)
        indexes = {each.name: each.index for each in found if each.mode == Iftype.STATION}
        for name, attachment in list(self._attachments.items()):
            if indexes.get(name) != attachment.radio.index:
                del self._attachments[name]
                running.pop(name).cancel()
            elif running[name].done():
                running[name].result()  # its fault starts all of `work` again
        for name in indexes.keys() - self._attachments.keys():
            radio = Radio(name, indexes[name], kernel, bus, self._marks, self.changed)
            self._attachments[name] = _Attachment(radio)
            running[name] = asyncio.create_task(radio.run())
            running[name].add_done_callback(lambda _: self._look_again.set())

    def _hear(self, events: socket.socket) -> None:
        command, index = None, None
        # After an overflow, every radio is read afresh.
        with suppress(OSError):
            command, index = parse_event(events.recv(65536))
        for attachment in self._attachments.values():
            if index in (None, attachment.radio.index):
                attachment.radio.hear_event(command)
