"""wpa_supplicant on D-Bus, alone or under NetworkManager."""

from collections.abc import Collection, Mapping
from contextlib import suppress
from typing import Any

from radio_backends.errors import BackendError
from radio_backends.system_bus import BusError, SystemBus
from radio_backends.wifi.supplicant import IDLE_STATES, SavedNetwork, Supplicant

WPA, WPA_ROOT = "fi.w1.wpa_supplicant1", "/fi/w1/wpa_supplicant1"
NM, NM_ROOT = "org.freedesktop.NetworkManager", "/org/freedesktop/NetworkManager"
NO_OBJECT = "/"
METERED_YES = 1
# Each begins at its channel 0.
BANDS_MHZ = {"bg": range(2407, 2500), "a": range(5000, 5925), "6GHz": range(5950, 7200)}


class BusSupplicant(Supplicant):
    """Knows the current network only, since the property that describes the others holds their keys too."""

    name = "wpa_supplicant on D-Bus"

    def __init__(self, bus: SystemBus, interface: str) -> None:
        self._bus, self._interface = bus, interface

    async def networks(self) -> list[SavedNetwork]:
        path = await self._path()
        if 'name="Roam"' not in await self._bus.call(
            WPA, path, "org.freedesktop.DBus.Introspectable.Introspect"
        ):
            raise BackendError("wpa_supplicant before 2.10 cannot roam over D-Bus")
        if (bss := await self._bus.get(WPA, path, f"{WPA}.Interface.CurrentBSS")) == NO_OBJECT:
            return []
        ssid, protected = [await self._bus.get(WPA, bss, f"{WPA}.BSS.{name}") for name in ("SSID", "Privacy")]
        return [SavedNetwork("current", bytes(ssid), protected, current=True)]

    async def joined(self) -> str | None:
        path = await self._path()
        # In this order: a roam that starts between the two must not pass for a finished one.
        bss = await self._bus.get(WPA, path, f"{WPA}.Interface.CurrentBSS")
        if bss == NO_OBJECT or await self._bus.get(WPA, path, f"{WPA}.Interface.State") != "completed":
            return None
        return bytes(await self._bus.get(WPA, bss, f"{WPA}.BSS.BSSID")).hex(":")

    async def is_searching(self) -> bool:
        return await self._bus.get(WPA, await self._path(), f"{WPA}.Interface.State") in IDLE_STATES

    async def reassociate(self) -> None:
        await self._bus.call(WPA, await self._path(), f"{WPA}.Interface.Reassociate")

    async def roam(self, bssid: str) -> None:
        await self._bus.call(WPA, await self._path(), f"{WPA}.Interface.Roam", "s", bssid)

    async def join(self, network: SavedNetwork, bssid: str) -> None:
        raise BackendError("changing networks needs wpa_supplicant's control socket")

    async def _path(self) -> str:
        path: str = await self._bus.call(WPA, WPA_ROOT, f"{WPA}.GetInterface", "s", self._interface)
        return path


class NetworkManagerSupplicant(Supplicant):
    """NetworkManager keeps the profiles, and follows when its wpa_supplicant roams within one."""

    name = "NetworkManager"

    def __init__(self, bus: SystemBus, device: str, supplicant: Supplicant) -> None:
        self._bus, self._device, self._supplicant = bus, device, supplicant

    async def networks(self) -> list[SavedNetwork]:
        active = await self._bus.get(NM, self._device, f"{NM}.Device.ActiveConnection")
        current = active != NO_OBJECT and await self._bus.get(
            NM, active, f"{NM}.Connection.Active.Connection"
        )
        networks = []
        for path in await self._bus.get(NM, self._device, f"{NM}.Device.AvailableConnections"):
            with suppress(BusError):  # another user's, or just deleted
                # Secrets have a method of their own, which we never call.
                settings = await self._bus.call(NM, path, f"{NM}.Settings.Connection.GetSettings")
                if network := saved_network(path, settings, current=path == current):
                    networks.append(network)
        return networks

    async def joined(self) -> str | None:
        return await self._supplicant.joined()

    async def is_searching(self) -> bool:
        return await self._supplicant.is_searching()

    async def reassociate(self) -> None:
        await self._supplicant.reassociate()

    async def roam(self, bssid: str) -> None:
        await self._supplicant.roam(bssid)

    async def join(self, network: SavedNetwork, bssid: str) -> None:
        await self._bus.call(
            NM, NM_ROOT, f"{NM}.ActivateConnection", "ooo", network.key, self._device, NO_OBJECT
        )


async def managed_device(bus: SystemBus, interface: str) -> str | None:
    """NetworkManager's object for `interface`, if it is in charge of it."""
    with suppress(BusError):
        device: str = await bus.call(NM, NM_ROOT, f"{NM}.GetDeviceByIpIface", "s", interface)
        if await bus.get(NM, device, f"{NM}.Device.Managed"):
            return device
    return None


def saved_network(path: str, settings: Mapping[str, Mapping[str, Any]], current: bool) -> SavedNetwork | None:
    connection, wifi = settings["connection"], settings.get("802-11-wireless", {})
    wanted = current or connection.get("autoconnect", True)
    if not wanted or "ssid" not in wifi or wifi.get("mode", "infrastructure") != "infrastructure":
        return None
    return SavedNetwork(
        path,
        bytes(wifi["ssid"]),
        protected="802-11-wireless-security" in settings,
        current=current,
        metered=connection.get("metered") == METERED_YES,
        only_bssids=(bytes(wifi["bssid"]).hex(":"),) if wifi.get("bssid") else (),
        only_mhz=_channels_mhz(wifi.get("band", ""), wifi.get("channel", 0)),
    )


def _channels_mhz(band: str, channel: int) -> Collection[int]:
    span = BANDS_MHZ.get(band, range(0))
    return (span.start + 5 * channel,) if span and channel else span
