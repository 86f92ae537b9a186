"""When a scan is worth its cost, and of which channels. No I/O.

A radio that scans is deaf to its access point: for about 60 ms a channel, and for seconds in a full scan.
"""

import math
from collections.abc import Iterable
from enum import IntEnum

from radio_backends.contract import Health, Link

WEAK_DBM = -70
# A transfer that gets either of these flows well.
GOOD_SHARE_OF_PHY, GOOD_MBPS = 0.1, 10.0
# Where most access points are, and where a probe needs no wait for radar.
USUAL_MHZ = (2412, 2437, 2462, 5180, 5220, 5745, 5200, 5240, 5785, 5765, 5805, 5825)
FIRST_REST_S, LAST_REST_S, LAST_REST_WHILE_DEAD_S = 10.0, 600.0, 60.0
EVERY_CHANNEL: tuple[int, ...] = ()


class Need(IntEnum):
    NONE = 0
    BETTER = 1  # the link works, but badly
    ANY = 2  # the link is dead, so there is no traffic to stall


def need_of(link: Link, backlogged: bool) -> Need:
    if link.health is Health.DOWN:
        return Need.ANY
    mbps = link.throughput_mbps or 0.0
    flows_well = mbps >= min(GOOD_MBPS, GOOD_SHARE_OF_PHY * (link.phy_mbps or GOOD_MBPS))
    weak = link.signal_dbm is not None and link.signal_dbm < WEAK_DBM
    if link.health is Health.DEGRADED or ((weak or backlogged) and not flows_well):
        return Need.BETTER
    return Need.NONE


class ScanPlan:
    """Rounds of one channel at a time, with ever longer rests for as long as the trouble lasts."""

    def __init__(self) -> None:
        self._checks: list[tuple[int, ...]] = []  # of the channels on which a saved network has been heard
        self._searches: list[tuple[int, ...]] = []
        self._last_need = Need.NONE
        self._rest_s, self._scanned_s = 0.0, -math.inf

    def is_due(self, now_s: float) -> bool:
        """Whether a link that works badly would have its known channels checked now."""
        return bool(self._checks) or now_s - self._scanned_s >= self._rest_s

    def next_scan(
        self, need: Need, known_mhz: Iterable[int], has_rival: bool, now_s: float
    ) -> tuple[int, ...] | None:
        """`has_rival`: a promising access point is known, so there is no need to search for one."""
        rested_s = now_s - self._scanned_s
        just_died, self._last_need = need is Need.ANY and self._last_need is not Need.ANY, need
        if just_died or rested_s > 2 * LAST_REST_S:
            self._checks, self._searches, self._rest_s = [], [], 0.0
        if need is Need.NONE:
            return None
        if has_rival or (self._searches == [EVERY_CHANNEL] and need is not Need.ANY):
            self._searches = []
        if not (self._checks or self._searches):
            if rested_s < (min(self._rest_s, LAST_REST_WHILE_DEAD_S) if need is Need.ANY else self._rest_s):
                return None
            known = list(dict.fromkeys(known_mhz))
            self._checks = [(mhz,) for mhz in known]
            self._searches = [*((mhz,) for mhz in USUAL_MHZ if mhz not in known), EVERY_CHANNEL]
            self._rest_s = min(max(2 * self._rest_s, FIRST_REST_S), LAST_REST_S)
        self._scanned_s = now_s
        return (self._checks or self._searches).pop(0)
