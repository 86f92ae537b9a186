"""What the config says of single networks and access points: `[links."wlan0/SSID or BSSID"]`."""

from collections.abc import Mapping
from dataclasses import replace

from radio_backends.errors import BackendError
from radio_backends.netlink.settings import LinkSettings
from radio_backends.wifi.nl80211 import AccessPoint


class Marks:
    def __init__(self, links: Mapping[str, LinkSettings]) -> None:
        self._metered: dict[str, bool | None] = {}
        for name, settings in links.items():
            interface, within, _ = name.partition("/")
            if within and (others := settings.model_fields_set - {"metered"}):
                raise BackendError(
                    f"links.{name}: {min(others)} is for a whole interface; put it in [links.{interface}]"
                )
            if within:
                self._metered[name.casefold()] = settings.metered

    def applied_to(self, interface: str, point: AccessPoint) -> AccessPoint:
        for name in (point.bssid, point.elements.ssid.decode(errors="backslashreplace")):
            if (metered := self._metered.get(f"{interface}/{name}".casefold())) is not None:
                return replace(point, elements=replace(point.elements, metered=metered))
        return point
