"""One move between access points, and the way back if it fails."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress

from radio_backends.errors import BackendError
from radio_backends.wifi.elements import ENTERPRISE_SUITES
from radio_backends.wifi.nl80211 import AccessPoint
from radio_backends.wifi.supplicant import SavedNetwork, Supplicant

POLL_S = 0.02
GIVEN_UP_POLLS = 3  # some drivers report a disconnection on the way to the next access point
# Short of the seconds after which wpa_supplicant takes a silent handshake for a wrong passphrase.
ROAM_PATIENCE_S = 1.3
SLOW_PATIENCE_S = 8.0  # for an authentication server, or an owner that cannot be hurried
SCAN_FRESH_S = 3.0  # wpa_supplicant chooses without a new scan for 5 s after the last

Place = tuple[AccessPoint, SavedNetwork]


async def move(
    supplicant: Supplicant,
    origin: Place,
    target: Place,
    usual_cost_s: float,
    scan_for: Callable[[AccessPoint], Awaitable[None]],
) -> None:
    """Raises `BackendError` if the target does not take us, after going back to the origin."""
    (home, home_network), (point, network) = origin, target
    same_network = network.key == home_network.key
    slow = not supplicant.is_direct or point.elements.security & ENTERPRISE_SUITES
    patience_s = SLOW_PATIENCE_S if slow else max(ROAM_PATIENCE_S, 2 * usual_cost_s)

    start_s = time.monotonic()
    await (supplicant.roam(point.bssid) if same_network else supplicant.join(network, point.bssid))
    may_search = not (same_network or supplicant.is_direct)
    joined = await _arrival(supplicant, home.bssid, patience_s, may_search=may_search)
    if not same_network and joined not in (None, home.bssid, point.bssid):  # its owner's or firmware's choice
        with suppress(BackendError):
            await supplicant.roam(point.bssid)
            joined = await _arrival(supplicant, joined, patience_s, may_search=False)
    if joined == point.bssid:
        return
    if joined != home.bssid:
        with suppress(BackendError):
            if time.monotonic() - start_s > SCAN_FRESH_S:
                await scan_for(home)
            await (
                _roam_back(supplicant, origin) if same_network else supplicant.join(home_network, home.bssid)
            )
            await _arrival(supplicant, joined, SLOW_PATIENCE_S, may_search=True)
    raise BackendError(f"{point.bssid} did not let this device in")


async def _roam_back(supplicant: Supplicant, origin: Place) -> None:
    """Left to itself, wpa_supplicant answers a second refusal with a full scan, which takes seconds."""
    home, network = origin
    if not (await supplicant.joined() or await supplicant.is_searching()):  # it would ignore a roam
        return await supplicant.break_off(network, home.bssid)
    try:
        await supplicant.roam(home.bssid)
    except BackendError:  # after a failed association it has no current network to roam in
        await supplicant.reassociate()


async def _arrival(
    supplicant: Supplicant, before: str | None, patience_s: float, *, may_search: bool
) -> str | None:
    """Where the radio comes to rest once it has left `before`. None if it is nowhere."""
    searches = 0
    with suppress(TimeoutError):
        async with asyncio.timeout(patience_s):
            while (joined := await supplicant.joined()) in (before, None):
                before = joined
                searches = (
                    searches + 1 if not (joined or may_search) and await supplicant.is_searching() else 0
                )
                if searches >= GIVEN_UP_POLLS:
                    return None
                await asyncio.sleep(POLL_S)
            return joined
    return before
