"""The safe defaults. The guard says which links a policy may choose, then checks its choice."""

from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from agent.selection.adequacy import Adequacy
from agent.selection.observation import NO_LINK, Bools, Ints, Observation
from agent.selection.policy import Decision, Setup, best
from agent.selection.reasons import Reason
from radio_backends.contract import Health

# As plain numbers, which numpy compares several times faster.
BARRED, DOWN, UP = int(Health.BARRED), int(Health.DOWN), int(Health.UP)
NO_BETTER_LINK, DEMAND_MET, FIRST_LINK = map(
    int, (Reason.NO_BETTER_LINK, Reason.DEMAND_MET, Reason.FIRST_LINK)
)
METERED_NEEDED, UNMETERED_ADEQUATE = int(Reason.METERED_NEEDED), int(Reason.UNMETERED_ADEQUATE)
#: By the health of the link that is left, from BARRED up.
_LEFT_BECAUSE = np.array(
    [Reason.LINK_BARRED, Reason.LINK_DOWN, Reason.LINK_DEGRADED, Reason.UNMETERED_ADEQUATE]
)
Table = TypeVar("Table", Ints, Bools)
#: Less than this is background chatter, whose round trip nobody waits for.
SENDING_MBPS = 0.02


@dataclass(frozen=True, slots=True)
class Limits:
    """Per device and link: what is left after each rule."""

    healthy: Bools
    affordable: Bools
    allowed: Bools
    reason_to_stay: Ints  # per device


class Guard:
    """With `as_defined`, a baseline keeps its own way of handling dead links and met demand."""

    def __init__(self, setup: Setup, *, as_defined: bool = False) -> None:
        self._as_defined = as_defined
        self._rtt_limit_ms = setup.profile.rtt_limit_ms
        self._adequacy = Adequacy(setup)
        # Indexes into flattened [device, link] arrays are the fastest kind that numpy has.
        self._first_place = np.arange(setup.devices) * setup.links
        self._no_better_link = np.full(setup.devices, NO_BETTER_LINK)

    def limits(self, seen: Observation) -> Limits:
        place, linked = self._first_place + seen.active, seen.active != NO_LINK
        reason = self._no_better_link
        if self._as_defined:
            healthy = seen.health != BARRED
        else:
            best_health = self._best(seen.health)
            healthy = seen.health >= np.maximum(best_health, DOWN)[:, None]
            satisfied, all_down = self._satisfied(seen, place), best_health <= DOWN
            reason = np.where(satisfied, DEMAND_MET, reason)

        affordable = healthy
        if np.count_nonzero(seen.metered):
            paying = seen.metered.take(place) & linked
            affordable = healthy & self._affordable(seen, healthy, place, linked, paying)
            reason = np.where(paying, METERED_NEEDED, reason)
        if self._as_defined:
            return Limits(healthy, affordable, affordable, reason)

        stays = satisfied & affordable.take(place) & linked
        if np.count_nonzero(all_down):
            reason[all_down] = Reason.ALL_PROBES_FAIL
            stays |= all_down & (healthy.take(place) | ~linked)
        allowed = (
            np.where(stays[:, None], seen.in_use(), affordable) if np.count_nonzero(stays) else affordable
        )
        return Limits(healthy, affordable, allowed, reason)

    def check(self, seen: Observation, limits: Limits, wanted: Ints, reason: Reason | Ints) -> Decision:
        """`wanted` where that is allowed; else the active link; else the most promising allowed one."""
        allowed, active = limits.allowed, seen.active
        moves = wanted != active
        permitted = may_stay = allowed.take(self._first_place + active) & (active != NO_LINK)
        reasons = limits.reason_to_stay.copy()
        if np.count_nonzero(moves):
            permitted = allowed.take(self._first_place + wanted) & (wanted != NO_LINK)
            np.putmask(reasons, moves, reason)
        if np.count_nonzero(may_stay) < len(active):
            np.putmask(reasons, ~may_stay, self._why_left(seen, limits))
        if np.count_nonzero(permitted) == len(active):
            return Decision(wanted.copy(), reasons)

        fallback = best(np.fmin(seen.capacity_mbps, seen.phy_mbps), allowed)
        link = np.where(permitted, wanted, np.where(may_stay, active, fallback))
        overruled = np.where(
            limits.reason_to_stay == NO_BETTER_LINK, Reason.NOT_ALLOWED, limits.reason_to_stay
        )
        np.putmask(reasons, may_stay & ~permitted, overruled)
        stranded = ~self._best(allowed)
        link[stranded], reasons[stranded] = NO_LINK, Reason.NO_LINK
        return Decision(link, reasons)

    def _best(self, figures: Table) -> Table:
        """The maximum of each row, several times faster than `max` for rows this short."""
        largest: Table = figures.take(self._first_place + figures.argmax(axis=1))
        return largest

    def _satisfied(self, seen: Observation, place: Ints) -> Bools:
        if self._rtt_limit_ms == np.inf:
            return ~seen.backlogged
        lagging = seen.rtt_ms.take(place) > self._rtt_limit_ms
        return ~(seen.backlogged | (lagging & (seen.throughput_mbps > SENDING_MBPS)))

    def _affordable(
        self, seen: Observation, healthy: Bools, place: Ints, linked: Bools, paying: Bools
    ) -> Bools:
        in_use = seen.in_use()
        adequate = self._adequacy.judge(seen, in_use)
        active_will_do = adequate.take(place) & linked
        if np.count_nonzero(active_will_do & ~paying) == len(place):
            return ~seen.metered
        free = healthy & ~seen.metered
        # Where no link is well, one that is as poor as a free one is no reason to start paying.
        free_will_do = self._best(adequate & free) | (self._best(free) & (self._best(seen.health) < UP))
        paid_ok = ~free_will_do[:, None] & (in_use | ~active_will_do[:, None])
        # From a metered link that works, a free one that has just failed is no way out.
        free_ok = adequate | ~(active_will_do & paying)[:, None]
        return np.where(seen.metered, paid_ok, free_ok)

    def _why_left(self, seen: Observation, limits: Limits) -> Ints:
        place = self._first_place + seen.active
        reasons = _LEFT_BECAUSE.take(seen.health.take(place) - BARRED)
        reasons[limits.healthy.take(place)] = UNMETERED_ADEQUATE
        reasons[seen.active == NO_LINK] = FIRST_LINK
        return reasons
