"""What `rat-agent doctor` says about Wi-Fi and modems. A machine with neither hears nothing."""

from contextlib import aclosing, closing

from radio_backends.contract import Finding
from radio_backends.errors import BackendError
from radio_backends.modem.client import ModemClient
from radio_backends.system_bus import BusError, SystemBus
from radio_backends.wifi.constants import Iftype
from radio_backends.wifi.nl80211 import Nl80211
from radio_backends.wifi.owner import find_supplicant


async def radio_findings() -> list[Finding]:
    try:
        with closing(Nl80211()) as kernel:
            radios = [each.name for each in kernel.interfaces() if each.mode == Iftype.STATION]
    except OSError:
        radios = []
    with closing(SystemBus()) as bus:
        return [await _roaming(name, bus) for name in radios] + await _modems()


async def _roaming(interface: str, bus: SystemBus) -> Finding:
    check = f"roaming on {interface}"
    try:
        supplicant = await find_supplicant(interface, bus)
        networks = await supplicant.networks()
    except BackendError as error:
        return Finding(
            check,
            False,
            f"the agent steers between interfaces only: {error}",
            "run as root or in the group netdev, with a control socket in /run/wpa_supplicant, "
            "or wpa_supplicant 2.10 on D-Bus; iwd takes no such requests from the agent",
        )
    return Finding(check, True, f"through {supplicant.name}; saved networks: {len(networks)}")


async def _modems() -> list[Finding]:
    try:
        async with aclosing(ModemClient()) as client:
            modems = await client.modems()
    except BusError:
        return []
    return [
        Finding(
            f"modem {', '.join(sorted(modem.interfaces)) or 'without an interface'}",
            True,
            ", ".join(f"{name} {value}" for name, value in modem.details().items()) or "no readings yet",
        )
        for modem in modems
    ]
