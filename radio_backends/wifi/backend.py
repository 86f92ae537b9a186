"""Turns the link of each Wi-Fi interface into one link for each access point of a saved network."""

import asyncio
import socket
from collections.abc import Callable, Mapping
from contextlib import closing, suppress

from radio_backends.contract import Backend, Health, Link, Rat, Sample
from radio_backends.errors import BackendError
from radio_backends.netlink.settings import LinkSettings
from radio_backends.system_bus import SystemBus
from radio_backends.waiting import pause
from radio_backends.wifi.attachment import Attachment, Prober
from radio_backends.wifi.constants import Iftype
from radio_backends.wifi.marks import Marks
from radio_backends.wifi.nl80211 import Nl80211, parse_event
from radio_backends.wifi.radio import Radio
from radio_backends.wrapper import Wrapper

REPLUGGED_S = 30.0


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
        self._attachments: dict[str, Attachment] = {}
        self._wanted: set[str] = set()
        self._look_again = asyncio.Event()
        self._active_interface: str | None = None
        self._interface_of: dict[str, str] = {}  # by link
        self._selected: str | None = None

    async def sample(self) -> Sample:
        sample, now_s = await self.inner.sample(), self.now_s()
        if (wanted := {link.name for link in sample.links if link.rat is Rat.WIFI}) != self._wanted:
            self._wanted = wanted
            self._look_again.set()
        self._active_interface, self._interface_of = sample.active, {}
        if not self._attachments:
            return sample
        links: list[Link] = []
        active, backlogged = sample.active, sample.backlogged
        for probed in sample.links:
            attachment = self._attachments.get(probed.name)
            split = attachment.split(probed, sample, now_s) if attachment else [probed]
            links += split
            self._interface_of |= {link.name: probed.name for link in split}
            if probed.name == sample.active:
                active, backlogged = split[0].name, backlogged and split[0].throughput_mbps is not None
        return Sample(tuple(links), active, backlogged)

    async def select(self, link: str) -> None:
        self._selected, interface = link, self._interface_of.get(link, link)
        attachment = self._attachments.get(interface)
        if attachment and (rival := attachment.rivals.get(link)):
            verdict = await attachment.roam(rival)
            if interface == self._active_interface or self._selected != link:
                return
            if not (verdict and verdict.health is Health.UP):
                cause = verdict.problem if verdict else "it gave no address"
                raise BackendError(f"it does not work: {cause}")
        await self.inner.select(interface)

    def takes_time(self, link: str) -> bool:
        return any(link in attachment.rivals for attachment in self._attachments.values())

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
            self._attachments[name] = Attachment(radio, self.inner, self._prober)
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
