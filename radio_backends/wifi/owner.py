"""Finds the program that owns a radio, and a way to ask it for a roam."""

from radio_backends.errors import BackendError
from radio_backends.system_bus import SystemBus
from radio_backends.wifi import control_socket
from radio_backends.wifi.supplicant import Supplicant
from radio_backends.wifi.supplicant_bus import BusSupplicant, NetworkManagerSupplicant, managed_device


async def find_supplicant(interface: str, bus: SystemBus) -> Supplicant:
    causes = []
    for supplicant in (
        control_socket.ControlSocket(control_socket.FOLDER / interface),
        BusSupplicant(bus, interface),
    ):
        try:
            await supplicant.networks()
        except BackendError as error:
            causes.append(str(error))
            continue
        device = await managed_device(bus, interface)
        return NetworkManagerSupplicant(bus, device, supplicant) if device else supplicant
    raise BackendError(f"no wpa_supplicant offers control of {interface} ({'; '.join(causes)})")
