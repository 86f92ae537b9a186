"""One move between access points, and the way back if it fails."""

import asyncio
from contextlib import suppress

from radio_backends.errors import BackendError
from radio_backends.wifi.elements import ENTERPRISE_SUITES
from radio_backends.wifi.nl80211 import AccessPoint
from radio_backends.wifi.supplicant import SavedNetwork, Supplicant

POLL_S = 0.02
GIVEN_UP_POLLS = 3  # some drivers report a disconnection on the way to the next access point
# Short of the seconds after which wpa_supplicant takes a silent handshake for a wrong passphrase.
ROAM_PATIENCE_S = 1.3
SLOW_PATIENCE_S = 8.0  # for another network, or an authentication server


async def move(
    supplicant: Supplicant,
    origin: tuple[AccessPoint, SavedNetwork],
    target: tuple[AccessPoint, SavedNetwork],
    usual_cost_s: float,
) -> None:
    """Raises `BackendError` if the target does not take us, after going back to the origin."""
    (home, home_network), (point, network) = origin, target
    same_network = network.key == home_network.key
    slow = not same_network or point.elements.security & ENTERPRISE_SUITES
    patience_s = SLOW_PATIENCE_S if slow else max(ROAM_PATIENCE_S, 2 * usual_cost_s)
    if same_network:
        joined = await _roam(supplicant, point.bssid, patience_s)
    else:
        joined = await _join(supplicant, network)
        if joined and joined != point.bssid:  # its owner chose another access point of that network
            joined = await _roam(supplicant, point.bssid, patience_s)
    if joined == point.bssid:
        return
    if joined != home.bssid:
        with suppress(BackendError):
            await (
                _return(supplicant, home.bssid, patience_s)
                if same_network
                else _join(supplicant, home_network)
            )
    raise BackendError(f"{point.bssid} did not let this device in")


async def _roam(supplicant: Supplicant, bssid: str, patience_s: float) -> str | None:
    before = await supplicant.joined()
    await supplicant.roam(bssid)
    return await _arrival(supplicant, before, patience_s, may_search=False)


async def _return(supplicant: Supplicant, bssid: str, patience_s: float) -> None:
    """Left to itself, wpa_supplicant answers a second refusal with a full scan, which takes seconds."""
    before = await supplicant.joined()
    try:
        await supplicant.roam(bssid)
    except BackendError:  # after a failed association it has no current network to roam in
        await supplicant.reassociate()
    await _arrival(supplicant, before, patience_s, may_search=True)


async def _join(supplicant: Supplicant, network: SavedNetwork) -> str | None:
    before = await supplicant.joined()
    async with supplicant.joining(network):
        return await _arrival(supplicant, before, SLOW_PATIENCE_S, may_search=True)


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
