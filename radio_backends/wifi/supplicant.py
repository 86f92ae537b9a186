"""What we need from the program that owns a radio."""

from abc import ABC, abstractmethod
from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class SavedNetwork:
    """A profile that the user saved and allows to connect by itself. It holds no secret."""

    key: str  # the owner's name for it
    ssid: bytes
    protected: bool
    current: bool = False
    metered: bool = False
    only_bssid: str | None = None
    only_mhz: range | None = None


class Supplicant(ABC):
    """Every method raises `BackendError` if the owner is gone or refuses.

    None changes a setting, even in memory, for the agent may be killed before it could change it back.
    """

    name: str
    joins_at_once = True  # or else it may scan first

    @abstractmethod
    async def networks(self) -> list[SavedNetwork]: ...

    @abstractmethod
    async def joined(self) -> str | None:
        """The access point's BSSID, once the keys are in place."""

    @abstractmethod
    async def is_searching(self) -> bool:
        """Whether it is neither joined nor on its way to an access point."""

    @abstractmethod
    async def reassociate(self) -> None:
        """Makes it choose from its last scan now. It avoids an access point that has just refused it."""

    @abstractmethod
    async def roam(self, bssid: str) -> None:
        """Starts a move within the current network."""

    @abstractmethod
    async def join(self, network: SavedNetwork, bssid: str) -> None:
        """Starts a move to another saved network, if it can to this access point. Scan its channel first."""
