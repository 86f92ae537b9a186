"""What we need from the program that owns a radio."""

from abc import ABC, abstractmethod
from collections.abc import Collection
from dataclasses import dataclass

from radio_backends.errors import BackendError


@dataclass(frozen=True, slots=True)
class SavedNetwork:
    """A profile that the user saved and allows to connect by itself. It holds no secret."""

    key: str  # the owner's name for it
    ssid: bytes
    protected: bool
    current: bool = False
    metered: bool = False
    only_bssids: tuple[str, ...] = ()  # each may have a mask after a slash
    never_bssids: tuple[str, ...] = ()
    only_mhz: Collection[int] = ()

    def allows(self, bssid: str, mhz: int) -> bool:
        """wpa_supplicant heeds none of these limits in a roam that it is asked for."""
        if self.only_mhz and mhz not in self.only_mhz:
            return False
        return (not self.only_bssids or _among(bssid, self.only_bssids)) and not _among(
            bssid, self.never_bssids
        )


def _among(bssid: str, patterns: tuple[str, ...]) -> bool:
    def number(address: str) -> int:
        return int(address.replace(":", ""), 16)

    masked = (pattern.partition("/") for pattern in patterns)
    return any(
        not (number(bssid) ^ number(start)) & (number(mask) if mask else -1) for start, _, mask in masked
    )


#: States in which wpa_supplicant is neither joined nor on its way to an access point.
IDLE_STATES = ("disconnected", "inactive", "interface_disabled", "scanning")


class Supplicant(ABC):
    """Every method raises `BackendError` if the owner is gone or refuses.

    None leaves a setting changed, even for a moment, for the agent may be killed before it changes it back.
    """

    name: str
    #: It joins without a scan of its own, and can break off an attempt.
    is_direct = False

    @abstractmethod
    async def networks(self) -> list[SavedNetwork]: ...

    @abstractmethod
    async def joined(self) -> str | None:
        """The access point's BSSID, once the keys are in place."""

    @abstractmethod
    async def is_searching(self) -> bool:
        """Whether it is in one of `IDLE_STATES`."""

    @abstractmethod
    async def reassociate(self) -> None:
        """Makes it choose from its last scan now. It avoids an access point that has just refused it."""

    @abstractmethod
    async def roam(self, bssid: str) -> None:
        """Starts a move within the current network."""

    @abstractmethod
    async def join(self, network: SavedNetwork, bssid: str) -> None:
        """Starts a move to another saved network, if it can to this access point. Scan its channel first."""

    async def break_off(self, network: SavedNetwork, bssid: str) -> None:
        """Ends an attempt within the current network, and starts a move to this access point instead."""
        raise BackendError(f"{self.name} takes no request while it is connecting")
