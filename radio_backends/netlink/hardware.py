"""What kind of device an interface is, and whether the system says that it costs money."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from radio_backends.contract import Rat
from radio_backends.netlink.interfaces import Interface
from radio_backends.netlink.topology import ARPHRD_PPP
from radio_backends.system_bus import BusError, SystemBus

ARPHRD_ETHER, ARPHRD_RAWIP = 1, 519
MODEM_NAMES = ("ww", "rmnet", "bnep")
# Modems, and phones that are tethered by USB.
MODEM_DRIVERS = {"qmi_wwan", "cdc_mbim", "huawei_cdc_ncm", "sierra_net", "hso", "mhi_net"} | {
    "rndis_host", "ipheth", "cdc_ncm", "cdc_ether",
}  # fmt: skip
ETHERNET_VENDORS = {"0bda", "0b95", "17e9"}  # Realtek, ASIX and DisplayLink adapters share those drivers
NETWORK_MANAGER = "org.freedesktop.NetworkManager"
METERED, GUESSED_METERED = 1, 3


@dataclass(frozen=True, slots=True)
class Hardware:
    rat: Rat
    serial: str | None = None  # of a USB device, which keeps it when it is plugged in again


def identify(interface: Interface, interfaces: Path = Path("/sys/class/net")) -> Hardware:
    folder = interfaces / interface.name
    kind, driver, serial = "", "", None
    if _read(folder / "ifindex") == str(interface.index):  # /sys may be that of another namespace
        kind = _read(folder / "uevent").partition("DEVTYPE=")[2].partition("\n")[0]
        usb_device = (folder / "device").resolve().parent
        serial = _read(usb_device / "serial") or None
        if _read(usb_device / "idVendor") not in ETHERNET_VENDORS:
            driver = (folder / "device/driver").resolve().name
    if kind == "wlan":
        return Hardware(Rat.WIFI)
    is_modem = (
        kind in ("wwan", "bluetooth") or driver in MODEM_DRIVERS or interface.name.startswith(MODEM_NAMES)
    )
    if is_modem or interface.hardware_type in (ARPHRD_PPP, ARPHRD_RAWIP):
        return Hardware(Rat.CELLULAR, serial)
    return Hardware(Rat.ETHERNET if interface.hardware_type == ARPHRD_ETHER else Rat.OTHER)


def _read(path: Path) -> str:
    try:
        return path.read_text(errors="replace").strip()
    except OSError:
        return ""


async def marked_metered(bus: SystemBus, interface: str) -> bool | None:
    """Whether NetworkManager says so, as it does for a phone's hotspot. None if it says nothing."""
    with suppress(BusError):
        root, find = "/org/freedesktop/NetworkManager", f"{NETWORK_MANAGER}.GetDeviceByIpIface"
        device = await bus.call(NETWORK_MANAGER, root, find, "s", interface)
        return await bus.get(NETWORK_MANAGER, device, f"{NETWORK_MANAGER}.Device.Metered") in (
            METERED,
            GUESSED_METERED,
        )
    return None
