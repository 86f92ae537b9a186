"""Rounds of probes through one link, for one IP version."""

import asyncio
import time
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from itertools import count

from radio_backends.contract import Health
from radio_backends.netlink import evidence
from radio_backends.netlink.allowance import Allowance
from radio_backends.netlink.evidence import FINE, Attempt, RoundTrip, Verdict
from radio_backends.netlink.meter import BUSY_MBPS, HISTORY_S, Meter
from radio_backends.netlink.probes import Handshake, fetch
from radio_backends.netlink.targets import Endpoint, Targets
from radio_backends.netlink.topology import Way

GAP_S, KNOCK_GAP_S = 0.015, 0.25
MOST_PROBES = 48
TARDY_MARGIN_S = 0.02
QUEUE_S = 1.5  # the longest wait behind the device's own transfer, unless that is seen to progress
LOAD_WINDOW_S = 0.15


class Prober:
    def __init__(
        self, way: Way, targets: Targets, meter: Meter, allowance: Allowance, margin_s: float
    ) -> None:
        self.way = way
        self._targets, self._meter, self._allowance, self._margin_s = targets, meter, allowance, margin_s
        self.round_trip: RoundTrip | None = None  # to the best target
        self.loss: float | None = None  # in the last thorough round
        self.answered_s = 0.0
        self.queued: deque[bool] = deque(maxlen=4)  # whether the last probes waited in a queue
        self.thorough = False  # may be set while a round runs
        self._round_trips: dict[Endpoint, RoundTrip] = {}
        self._silent: set[Endpoint] = set()
        self._calm_mbps = 0.0  # what the link last carried with no queue
        self._knows_idle_rtt = False
        self._turn = count()

    @property
    def rtt_s(self) -> float:
        return self.round_trip.usual_s if self.round_trip else 0.0

    def endpoints(self) -> list[Endpoint]:
        """The best first: those that answered last time, the nearest of them."""

        def rank(endpoint: Endpoint) -> tuple[bool, float]:
            known = self._round_trips.get(endpoint)
            return endpoint in self._silent, known.usual_s if known else evidence.SLOW_RTT_S

        return sorted(self._targets.endpoints(self.way.family), key=rank)

    def is_delivering(self) -> bool:
        """Whether the device's own connections prove that the link works."""
        return self._is_heard() and self._meter.tcp_mbps(LOAD_WINDOW_S) >= BUSY_MBPS

    def is_loaded(self) -> bool:
        """Whether the device's own traffic may be filling a queue. Steady chatter on the LAN does not."""
        floor_mbps = BUSY_MBPS + (0 if self.queued and self.queued[-1] else 1.5 * self._calm_mbps)
        return self._meter.received_mbps(LOAD_WINDOW_S) >= floor_mbps or self.is_delivering()

    async def knock(self, patience_s: float, attempts: int) -> float | None:
        """The round trip of a link that is new or has failed, if it answers at all."""
        endpoints, start_s = self._targets.endpoints(self.way.family), time.monotonic()
        with ExitStack() as stack:
            sent: list[Handshake] = []
            while (elapsed_s := time.monotonic() - start_s) < patience_s + self.is_loaded() * QUEUE_S:
                if len(sent) < attempts and elapsed_s >= len(sent) * KNOCK_GAP_S:
                    sent.append(self._send(stack, endpoints[next(self._turn) % len(endpoints)]))
                await asyncio.sleep(max(0.01, elapsed_s / 8))
                for handshake in sent:
                    handshake.poll()
                    if handshake.rtt_s is not None:
                        self._round_trips.clear()
                        self._learn(sent, afresh=True)
                        return handshake.rtt_s
        return None

    async def judge(self, on_doubt: Callable[[], None], *, routine: bool, afresh: bool = False) -> Verdict:
        """Probes until the link is acquitted or condemned. A good link needs one probe; six if thorough."""
        endpoints = self.endpoints()[:3]
        with ExitStack() as stack:
            sent = [self._send(stack, endpoints[0])]
            while True:
                await asyncio.sleep(GAP_S)
                attempts, queued = self._collect(sent)
                tally = evidence.tally(attempts)
                self.thorough |= tally.tardy > 0
                enough = evidence.ACQUIT if self.thorough else evidence.ACQUIT_QUICKLY
                if tally.settled >= evidence.CONDEMN:
                    self.loss = tally.lost_share
                    return evidence.condemned(attempts, heard=self._is_heard())
                has_endured = len(sent) >= MOST_PROBES and not tally.is_open
                is_excused = (queued and self.is_loaded()) or (
                    tally.tardy > 0 and not tally.answered and self.is_delivering()
                )
                if is_excused or has_endured or tally.settled <= enough:
                    self._learn(
                        sent, afresh=afresh or (has_endured and not self.is_loaded()), routine=routine
                    )
                    self.loss = tally.lost_share if self.thorough else self.loss
                    return FINE
                if tally.tardy >= 3:
                    on_doubt()
                is_trickling = not tally.answered and self._is_heard()
                # A queue under light traffic may mean a throttled link. Pressing on it shows: it overflows.
                is_pressing = any(each.is_tardy and (each.answered or is_trickling) for each in attempts)
                if enough < tally.hoped and (
                    is_pressing or tally.hoped < evidence.CONDEMN + evidence.FOR_LOSS
                ):
                    gap_s = GAP_S / 2 if tally.tardy else GAP_S
                    due = max(1, min(4, round((time.monotonic() - sent[-1].sent_s) / gap_s)))
                    for _ in range(min(due, MOST_PROBES - len(sent))):
                        sent.append(self._send(stack, endpoints[len(sent) % len(endpoints)]))

    def _collect(self, sent: Sequence[Handshake]) -> tuple[list[Attempt], bool]:
        """How the probes stand, and whether any has waited in a queue."""
        waited = []
        for handshake in sent:
            handshake.poll()
            if handshake.rtt_s is not None:
                handshake.close()
                waited.append(self._waited(handshake))
        if self.is_loaded() and (len(waited) < 3 or any(waited)):
            return [self._attempt(each, extra_s=QUEUE_S) for each in sent], any(waited)
        # Someone else's download makes a standing queue, which is no failure. One that keeps growing is.
        first_s = next((each.rtt_s for each in sent if each.rtt_s is not None), None)
        if first_s is None and self._is_heard():
            return [self._attempt(each, least_s=self.rtt_s + 3 * self._margin_s) for each in sent], False
        standing_s = min(1.2 * (first_s or 0) + TARDY_MARGIN_S, evidence.SLOW_RTT_S)
        return [self._attempt(each, least_s=standing_s) for each in sent], any(waited)

    async def look_for_portal(self) -> Verdict | None:
        """Asks a target for its page. None if that shows nothing."""
        endpoints = [each for each in self._targets.endpoints(self.way.family) if each.target.request]
        if not endpoints:
            return FINE
        endpoint = endpoints[next(self._turn) % len(endpoints)]
        assert endpoint.target.request
        patience_s = 0.7 + 2 * self._usual(endpoint).usual_s
        with ExitStack() as stack:
            handshake = self._send(stack, endpoint)
            if not await handshake.answered(patience_s):
                return None
            page, cost_bytes = await fetch(handshake, endpoint.target.request, patience_s)
            self._allowance.spend(cost_bytes)
            if page and self._targets.is_intercepted(endpoint.target, page):
                problem = "captive portal" + (f"; log in at {page.location}" if page.location else "")
                return Verdict(Health.DOWN, problem, page.location or "")
            self._learn([handshake], routine=True)
            return FINE if page else None

    def _send(self, stack: ExitStack, endpoint: Endpoint) -> Handshake:
        handshake = Handshake(self.way, endpoint)
        stack.callback(handshake.close)
        stack.callback(lambda: self._allowance.spend(handshake.cost_bytes))
        return handshake

    def _usual(self, endpoint: Endpoint) -> RoundTrip:
        best = self.round_trip or RoundTrip.of([evidence.SLOW_RTT_S / 2])
        return self._round_trips.get(endpoint) or RoundTrip(best.usual_s, best.spread_s + 0.05)

    def _attempt(self, handshake: Handshake, extra_s: float = 0, least_s: float = 0) -> Attempt:
        usual = self._usual(handshake.endpoint)
        expected_s, deadline_s = usual.limit_s(TARDY_MARGIN_S), max(usual.limit_s(self._margin_s), least_s)
        answered = handshake.rtt_s is not None
        return Attempt(
            handshake.endpoint, handshake.took_s, answered, expected_s + extra_s, deadline_s + extra_s
        )

    def _is_heard(self) -> bool:
        return time.monotonic() - self._meter.heard_s(self.way.family) < self._margin_s

    def _waited(self, handshake: Handshake) -> bool:
        usual = self._usual(handshake.endpoint)
        limit_s = usual.usual_s + 2 * usual.spread_s
        if not self._knows_idle_rtt:
            limit_s = min(limit_s, 1.2 * self._meter.least_rtt_s)
        return (handshake.rtt_s or 0) > limit_s + 0.0005

    def _learn(self, sent: Sequence[Handshake], *, afresh: bool = False, routine: bool = False) -> None:
        """Round trips under load or under suspicion may lower the usual one, but never raise it."""
        rtts_s: dict[Endpoint, list[float]] = {}
        for handshake in sent:
            if handshake.rtt_s is not None:
                rtts_s.setdefault(handshake.endpoint, []).append(handshake.rtt_s)
                last = handshake
        if not rtts_s:
            return
        self.answered_s, is_loaded = time.monotonic(), self.is_loaded()
        self._silent = (self._silent | {each.endpoint for each in sent}) - set(rtts_s)
        self.queued.append(self._waited(last))
        if not self.queued[-1]:
            self._calm_mbps = self._meter.received_mbps(1.0)
        # A roam's pause, or a dip in a slow transfer, is not idleness: the queue may be standing.
        self._knows_idle_rtt |= (routine or afresh) and self._meter.throughput_mbps(HISTORY_S) < BUSY_MBPS / 2
        for endpoint, samples_s in rtts_s.items():
            if afresh or endpoint not in self._round_trips:
                self._round_trips[endpoint] = RoundTrip.of(samples_s)
                continue
            known = self._round_trips[endpoint]
            for rtt_s in samples_s:
                if (
                    routine and not is_loaded and rtt_s < known.limit_s(TARDY_MARGIN_S)
                ) or rtt_s < known.usual_s:
                    known.add(rtt_s)
        current = set(self._targets.endpoints(self.way.family)) | set(rtts_s)  # names move to new addresses
        self._round_trips = {key: known for key, known in self._round_trips.items() if key in current}
        self._silent &= current
        self.round_trip = min(self._round_trips.values(), key=lambda known: known.usual_s)
