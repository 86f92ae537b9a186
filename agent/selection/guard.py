"""The safe defaults. The guard says which links a policy may choose, then checks its choice."""

from dataclasses import dataclass

import numpy as np

from agent.selection.adequacy import Adequacy
from agent.selection.observation import NO_LINK, Bools, Ints, Observation
from agent.selection.policy import Decision, Setup, best
from agent.selection.reasons import Reason
from radio_backends.contract import Health

# As plain numbers, which numpy compares several times faster.
BARRED, DOWN, UP = int(Health.BARRED), int(Health.DOWN), int(Health.UP)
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
        self._rows = np.arange(setup.devices)

    def limits(self, seen: Observation) -> Limits:
        in_use = seen.in_use()
        best_health = seen.health.max(axis=1)
        healthy = seen.health >= (DOWN if self._as_defined else np.maximum(best_health, DOWN)[:, None])
        reason = np.full(len(self._rows), int(Reason.NO_BETTER_LINK))

        affordable = healthy
        if seen.metered.any():
            affordable = healthy & self._affordable(seen, in_use, healthy)
            reason[(in_use & seen.metered).any(axis=1)] = Reason.METERED_NEEDED
        if self._as_defined:
            return Limits(healthy, affordable, affordable, reason)

        may_stay = (in_use & affordable).any(axis=1)
        satisfied, all_down = self._satisfied(seen), best_health <= DOWN
        reason[satisfied & (reason != int(Reason.METERED_NEEDED))] = Reason.DEMAND_MET
        reason[all_down] = Reason.ALL_PROBES_FAIL
        stays = np.where(all_down, (in_use & healthy).any(axis=1) | (seen.active < 0), satisfied & may_stay)
        return Limits(healthy, affordable, np.where(stays[:, None], in_use, affordable), reason)

    def check(self, seen: Observation, limits: Limits, wanted: Ints, reason: Reason | Ints) -> Decision:
        """`wanted` where that is allowed; else the active link; else the most promising allowed one."""
        allowed, active = limits.allowed, seen.active
        permitted = allowed[self._rows, wanted] & (wanted >= 0)
        reasons = np.where(wanted == active, limits.reason_to_stay, reason)
        may_stay = allowed[self._rows, active] & (active >= 0)
        if permitted.all() and may_stay.all():
            return Decision(wanted, reasons)

        fallback = best(np.fmin(seen.capacity_mbps, seen.phy_mbps), allowed)
        link = np.where(permitted, wanted, np.where(may_stay, active, fallback))
        overruled = np.where(
            limits.reason_to_stay == int(Reason.NO_BETTER_LINK), Reason.NOT_ALLOWED, limits.reason_to_stay
        )
        reasons = np.where(may_stay, np.where(permitted, reasons, overruled), self._why_left(seen, limits))
        stranded = ~allowed.any(axis=1)
        link[stranded], reasons[stranded] = NO_LINK, Reason.NO_LINK
        return Decision(link, reasons)

    def _satisfied(self, seen: Observation) -> Bools:
        if self._rtt_limit_ms == np.inf:
            return ~seen.backlogged
        lagging = seen.rtt_ms[self._rows, seen.active] > self._rtt_limit_ms
        return ~(seen.backlogged | (lagging & (seen.throughput_mbps > SENDING_MBPS)))

    def _affordable(self, seen: Observation, in_use: Bools, healthy: Bools) -> Bools:
        adequate = self._adequacy.judge(seen, in_use)
        free = healthy & ~seen.metered
        free_will_do = (adequate & free).any(axis=1, keepdims=True)
        # Links of equally poor health are no reason to start paying.
        free_will_do |= free.any(axis=1, keepdims=True) & (seen.health.max(axis=1, keepdims=True) < UP)
        active_will_do = (adequate & in_use).any(axis=1, keepdims=True)
        paid_ok = ~free_will_do & (in_use | ~active_will_do)
        # From a metered link that works, a free one that has just failed is no way out.
        free_ok = adequate | ~(active_will_do & (in_use & seen.metered).any(axis=1, keepdims=True))
        return np.where(seen.metered, paid_ok, free_ok)

    def _why_left(self, seen: Observation, limits: Limits) -> Ints:
        health = seen.health[self._rows, seen.active]
        causes = {
            Reason.FIRST_LINK: seen.active < 0,
            Reason.LINK_BARRED: health == BARRED,
            Reason.LINK_DOWN: health == DOWN,
            Reason.LINK_DEGRADED: ~limits.healthy[self._rows, seen.active],
        }
        reasons = np.full(len(self._rows), int(Reason.UNMETERED_ADEQUATE))
        for reason, applies in reversed(causes.items()):
            reasons[applies] = reason
        return reasons
