"""When one link is probed for one IP version, and what the last probes said."""

import asyncio
import math
import time
from collections.abc import Coroutine
from typing import Any, Protocol

from radio_backends.contract import Health
from radio_backends.netlink.allowance import DAY_S, Allowance
from radio_backends.netlink.evidence import FINE, SILENT, SLOW_RTT_S, Verdict, too_slow
from radio_backends.netlink.meter import BUSY_MBPS, SIGN_LIFE_S, Meter
from radio_backends.netlink.prober import KNOCK_GAP_S, Prober
from radio_backends.netlink.train import send_train

MANY_SIGNS = 4
ARP_BYTES = 200  # after a pause, the device and its gateway look each other up
BUSY_PROBE_S, BUSY_PAGE_S = 1.0, 5.0
TRAFFIC_PER_PROBE_BYTES, TRAFFIC_PER_PAGE_BYTES = 30_000, 100_000
FIRST_PATIENCE_S, PATIENCE_S, LONG_PATIENCE_S = 0.7, 0.9, 4.0
TOO_THIN = Verdict(Health.DEGRADED, f"slow: carries under {BUSY_MBPS:g} Mbit/s")


class Court(Protocol):
    """The other links' part in a verdict."""

    def spawn(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]: ...
    def doubt(self, watch: "Watch") -> None: ...
    async def hear(self, watch: "Watch", verdict: Verdict) -> None: ...
    def publish(self) -> None: ...


class Watch:
    def __init__(self, prober: Prober, meter: Meter, allowance: Allowance, court: Court) -> None:
        self.prober = prober
        self._meter, self._allowance, self._court = meter, allowance, court
        self.verdict: Verdict | None = None  # None until it has been probed
        self.started_s = self.failed_s = self._ended_s = -math.inf
        self.metered, self.probation_s = False, 0.0
        self._exam: asyncio.Task[None] | None = None
        self._paging: asyncio.Task[None] | None = None
        self._wants_page = self._is_offline = False
        self._failures = 0  # in a row
        self._was_degraded = False
        self._false_alarms = 0  # in quick succession
        self._examined_bytes = self._paged_bytes = 0
        self._paged_s, self._page_cost_bytes = -math.inf, 1000

    @property
    def is_fine(self) -> bool:
        return self.verdict == FINE

    def tick(self, now_s: float, idle_bytes_a_day: float, *, is_offline: bool) -> None:
        """`is_offline`: the link in use has failed, so any link that returns is needed at once."""
        if is_offline and not self._is_offline and self.verdict == SILENT:
            self.stop()  # a leisurely round may take seconds to see that the link is back
        self._is_offline = is_offline
        many_signs = self._meter.signs_since(now_s - SIGN_LIFE_S) >= MANY_SIGNS
        is_grave = (
            many_signs
            or self._meter.signs_since(now_s - 0.3) >= 2
            or self._meter.collapsed_s > self.started_s
        )
        if self._exam:
            self.prober.thorough |= is_grave
        elif self.verdict is None:
            self.start(thorough=True)
        elif not self.is_fine:
            if now_s - self._ended_s >= self._retry_s(now_s, is_offline=is_offline):
                self.start(thorough=True, urgent=is_offline)
        elif self._is_suspect(now_s, many_signs=many_signs):
            self._false_alarms = self._false_alarms + 1 if now_s - self._ended_s < 5 else 0
            self.start(thorough=is_grave, urgent=many_signs)
        elif now_s - self._ended_s >= BUSY_PROBE_S and self._allowance.permits(urgent=False):
            self._keep_routine(now_s, (self._page_cost_bytes + ARP_BYTES) * DAY_S / idle_bytes_a_day)

    def start(self, *, thorough: bool, urgent: bool = True, routine: bool = False) -> None:
        if not self._exam and self._allowance.permits(urgent=urgent) and self.prober.endpoints():
            self.started_s, self.prober.thorough = time.monotonic(), thorough
            self._exam = self._court.spawn(self._examine(routine=routine))

    async def verdict_since(self, since_s: float, *, with_page: bool) -> Verdict | None:
        """A verdict from probes sent after `since_s`, unless none may be sent."""
        self._wants_page |= with_page
        if self.verdict == SILENT and not await self._answers_at_once():
            return self.verdict
        for _ in range(2):  # one that is under way may have begun too early
            if self.started_s < since_s or self._wants_page:
                self.start(thorough=True)
            if self._exam:
                await asyncio.wait([self._exam])
        return self.verdict

    async def _answers_at_once(self) -> bool:
        """A full round on a silent link takes seconds, in which the device may be offline."""
        if not (self._allowance.permits(urgent=True) and self.prober.endpoints()):
            return False
        return await self.prober.knock(KNOCK_GAP_S + 0.1 + 2 * self.prober.rtt_s, attempts=2) is not None

    def stop(self) -> None:
        for task in filter(None, (self._exam, self._paging)):
            task.cancel()
        self._exam = self._paging = None

    def _is_suspect(self, now_s: float, *, many_signs: bool) -> bool:
        # Stalls while other connections thrive are mostly the fault of servers, and heeded less and less.
        is_heard = now_s - self._meter.heard_s(self.prober.way.family) < 0.1
        pause_s = min(3.0, 0.05 * 1.5 ** min(self._false_alarms, 20)) if is_heard else 0.0
        since_s = max(self.started_s, now_s - SIGN_LIFE_S)
        has_stalled = self._meter.signs_since(since_s) > 0 and (many_signs or not is_heard)
        has_changed = max(self._meter.collapsed_s, self._meter.slowed_s) > since_s
        return now_s - self._ended_s >= pause_s and (has_stalled or has_changed)

    def _retry_s(self, now_s: float, *, is_offline: bool) -> float:
        assert self.verdict
        if self.verdict.health is Health.DEGRADED:  # these rounds are long
            return (
                0.5
                if is_offline and self._meter.signs_since(self._ended_s)
                else min(600, self._backed_off_s())
            )
        if self.verdict.portal is not None:
            return min(3.0 if is_offline else 600, self._backed_off_s())
        if is_offline or self._failures == 1:
            return 0.1
        return min(60.0, max(1.0, (now_s - self.failed_s) / 10))

    def _backed_off_s(self) -> float:
        return float(1.5 ** min(self._failures - 1, 20))

    def _keep_routine(self, now_s: float, idle_period_s: float) -> None:
        """The more the device sends, the more often it can afford to look."""
        total_bytes, since_page_s = self._meter.total_bytes, now_s - self._paged_s
        is_earned = since_page_s >= BUSY_PAGE_S and total_bytes - self._paged_bytes >= TRAFFIC_PER_PAGE_BYTES
        # A link on probation carries nothing, so only probes can show that it still flaps.
        is_on_trial = 0 < self.probation_s < 10 * (now_s - self._ended_s)
        if (is_earned or since_page_s >= idle_period_s) and not self._paging:
            self._paging = self._court.spawn(self._page_by_routine())
        elif is_on_trial or total_bytes - self._examined_bytes >= TRAFFIC_PER_PROBE_BYTES:
            self.start(thorough=False, routine=True)

    async def _page_by_routine(self) -> None:
        spent_bytes = self._allowance.spent_bytes
        verdict = await self._page()
        self._paging = None
        if verdict != FINE or self._allowance.spent_bytes == spent_bytes:  # or no target has a page
            self._wants_page = verdict is not None and verdict != FINE
            self.start(thorough=False, routine=True)

    async def _page(self) -> Verdict | None:
        self._paged_s, self._paged_bytes = time.monotonic(), self._meter.total_bytes
        spent_bytes = self._allowance.spent_bytes
        verdict = await self.prober.look_for_portal()
        self._page_cost_bytes = min(3000, max(600, self._allowance.spent_bytes - spent_bytes))
        return verdict

    async def _examine(self, *, routine: bool) -> None:
        if self.is_fine:
            verdict = await self.prober.judge(lambda: self._court.doubt(self), routine=routine)
        else:
            verdict = await self._try_anew()
        if verdict == FINE and (self._wants_page or not self.is_fine):
            was_portal = self.verdict and self.verdict.portal is not None
            verdict = await self._page() or (self.verdict if self.verdict and was_portal else FINE)
        self._wants_page = False
        await self._court.hear(self, verdict)
        self._ended_s, self._examined_bytes = time.monotonic(), self._meter.total_bytes
        self._failures = 0 if verdict == FINE else self._failures + 1
        self._was_degraded = verdict != FINE and (self._was_degraded or verdict.health is Health.DEGRADED)
        self.failed_s = self._ended_s if self._failures == 1 else self.failed_s
        earlier, self.verdict, self._exam = self.verdict, verdict, None
        if verdict != earlier:
            self._court.publish()

    async def _try_anew(self) -> Verdict:
        """Assumes nothing about the round trip, which may be what changed."""
        known = self.prober.round_trip
        patience_s = FIRST_PATIENCE_S if self.verdict is None else PATIENCE_S
        attempts = 1 if self.verdict == SILENT and self._failures > 2 else 3
        if self._failures % 16 == 2 and self.verdict == SILENT:
            patience_s = LONG_PATIENCE_S
            # Waiting for a very slow answer must not hide the link's return.
            attempts = round(patience_s / KNOCK_GAP_S) if self._is_offline else attempts
        rtt_s = await self.prober.knock(max(patience_s, 2 * known.usual_s if known else 0), attempts)
        if rtt_s is None:
            return FINE if self.prober.is_delivering() else SILENT
        if self.verdict and self.verdict.portal is not None:
            return FINE  # but for its page
        if rtt_s > SLOW_RTT_S and not self.prober.is_loaded():
            return too_slow(rtt_s)
        verdict = await self.prober.judge(lambda: None, routine=False, afresh=True)
        if verdict == FINE and self._was_degraded and not self.metered and await self._is_thin():
            return TOO_THIN
        return verdict

    async def _is_thin(self) -> bool:
        """A throttled link answers small probes well as soon as the traffic has left it."""
        target, patience_s = self.prober.endpoints()[0].address, 0.3 + self.prober.rtt_s
        train = await asyncio.to_thread(send_train, self.prober.way, target, 12, 2.0, patience_s)
        self._allowance.spend(train.cost_bytes)
        return not self.prober.is_loaded() and train.is_slower_than(BUSY_MBPS)
