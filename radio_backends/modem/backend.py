"""Adds each modem's readings to the link of its interface."""

import asyncio
from collections.abc import Callable
from dataclasses import replace

from radio_backends.contract import Backend, Link, Rat, Sample
from radio_backends.modem.client import REFRESH_S, ModemClient
from radio_backends.modem.readings import NETWORK_PREFIX, Modem
from radio_backends.system_bus import BusError
from radio_backends.waiting import pause
from radio_backends.wrapper import Wrapper

WITHOUT_MODEM_S = 60.0


class ModemBackend(Wrapper):
    def __init__(self, inner: Backend, mark_metered: Callable[[str, bool], None]) -> None:
        super().__init__(inner)
        self._mark_metered = mark_metered
        self._modems: dict[str, Modem] = {}
        self._interfaces: set[str | None] = set()
        self._plugged = asyncio.Event()

    async def sample(self) -> Sample:
        sample = await self.inner.sample()
        if (interfaces := {link.interface for link in sample.links}) != self._interfaces:
            self._interfaces = interfaces
            self._plugged.set()
        if not self._modems:
            return sample
        links: list[Link] = []
        for link in map(self._with_readings, sample.links):
            # A modem may have two bearers, and modems of one model may share their identifier.
            is_twin = any(other.network == link.network for other in links)
            links.append(replace(link, network=f"{link.network}/{link.name}") if is_twin else link)
        return replace(sample, links=tuple(links))

    async def work(self) -> None:
        client = ModemClient()
        try:
            while True:
                try:
                    modems = await client.modems(poll_signal=True)
                except BusError:
                    modems = []
                self._note(modems)
                await pause(self._plugged, REFRESH_S if self._modems or modems else WITHOUT_MODEM_S)
        finally:
            await client.aclose()

    def _note(self, modems: list[Modem]) -> None:
        found = {interface: modem for modem in modems for interface in modem.interfaces}
        # While ModemManager restarts, a modem keeps its identity but has no readings.
        silent = {
            interface: Modem(modem.identifier, modem.interfaces)
            for interface, modem in self._modems.items()
            if interface in self._interfaces
        }
        earlier, self._modems = self._modems, silent | found
        for interface in earlier.keys() | found.keys():  # another device may take a departed modem's name
            self._mark_metered(interface, interface in self._modems)

    def _with_readings(self, link: Link) -> Link:
        if not (modem := self._modems.get(link.interface or "")):
            return link
        return replace(
            link,
            rat=Rat.CELLULAR,
            network=NETWORK_PREFIX + modem.identifier if modem.identifier else link.network,
            station=f"cell:{modem.cell}" if modem.cell else None,
            signal_dbm=modem.rsrp_dbm,
            sinr_db=modem.sinr_db,
            details={**link.details, **modem.details()},
        )
