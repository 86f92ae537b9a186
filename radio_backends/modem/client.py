"""Asks ModemManager about every modem."""

from contextlib import suppress
from typing import Any

from radio_backends.modem.readings import LOCATION, MODEM, SIGNAL, Interfaces, Modem, read_modem
from radio_backends.system_bus import BusError, SystemBus

SERVICE, ROOT = "org.freedesktop.ModemManager1", "/org/freedesktop/ModemManager1"
REFRESH_S = 5


class ModemClient:
    def __init__(self) -> None:
        self._bus = SystemBus()
        self._polled: set[str] = set()  # modems whose signal ModemManager reads because we asked
        self._refused: set[tuple[str, str]] = set()  # asking again would only fill the system's log

    async def modems(self, *, poll_signal: bool = False) -> list[Modem]:
        objects = await self._bus.call(SERVICE, ROOT, "org.freedesktop.DBus.ObjectManager.GetManagedObjects")
        self._polled &= set(objects)
        self._refused = {(path, method) for path, method in self._refused if path in objects}
        modems = {path: properties for path, properties in objects.items() if MODEM in properties}
        for path, properties in modems.items():
            # RSRP and the like stay empty until somebody asks for them. Another program's rate is left alone.
            if poll_signal and SIGNAL in properties and not properties[SIGNAL].get("Rate"):
                with suppress(BusError):
                    await self._ask(path, f"{SIGNAL}.Setup", "u", REFRESH_S)
                    self._polled.add(path)
        return [await self._read(path, properties) for path, properties in modems.items()]

    async def aclose(self) -> None:
        with suppress(BusError):
            for path in self._polled:
                await self._bus.call(SERVICE, path, f"{SIGNAL}.Setup", "u", 0)
        self._polled.clear()
        self._bus.close()

    async def _read(self, path: str, properties: Interfaces) -> Modem:
        location = properties.get(LOCATION, {}).get("Location")
        if LOCATION in properties and not location:
            with suppress(BusError):
                location = await self._ask(path, f"{LOCATION}.GetLocation")
        # A multiplexed bearer has an interface that is none of the modem's ports.
        interfaces = []
        for bearer in properties[MODEM].get("Bearers", ()):
            with suppress(BusError):
                interfaces.append(await self._bus.get(SERVICE, bearer, f"{SERVICE}.Bearer.Interface"))
        return read_modem(properties, list(filter(None, interfaces)), location or {})

    async def _ask(self, path: str, method: str, signature: str = "", *arguments: object) -> Any:
        if (path, method) in self._refused:
            raise BusError(f"{method} is not allowed")
        try:
            return await self._bus.call(SERVICE, path, method, signature, *arguments)
        except BusError as error:
            if error.name.endswith(("Unauthorized", "AccessDenied")):
                self._refused.add((path, method))
            raise
