"""What a link's own traffic shows: how much it carries, and when it seems stuck. No I/O."""

import math
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from radio_backends.netlink.counters import Counters
from radio_backends.netlink.sockets import SYN_SENT, Connection, TcpInfo

BUSY_MBPS = 0.5  # a link that delivers this much is working, however long its queue
SEGMENT_BYTES = 1500
HISTORY_S = 2.0
BURST_GAP_S = 0.2  # a slow transfer that shares a queue arrives in one burst a round trip
SIGN_LIFE_S = 1.0
DELAYED_ACK_S = 0.05
UNANSWERED_PACKETS = 4
MOST_SERVERS = 256


class Moment(NamedTuple):
    """Running totals of the traffic with the internet."""

    at_s: float
    received_bytes: float = 0
    sent_bytes: float = 0
    tcp_bytes: float = 0  # what this device's connections are known to have got through, either way


@dataclass(slots=True)
class _Flow:
    info: TcpInfo
    waiting_since_s: float
    reported: bool = False


class Meter:
    def __init__(self) -> None:
        self.counters: Counters | None = None
        self.total_bytes = 0
        self._heard_s: dict[int, float] = {}  # by the length of the address
        self.strained_s = -math.inf  # when a transfer last lost a segment, or had data queued
        self.least_rtt_s = math.inf  # of the connections that transfer now
        self.signs: deque[float] = deque(maxlen=32)  # when something seemed stuck
        self.collapsed_s = -math.inf  # when a transfer last ended or broke down
        self.slowed_s = -math.inf  # when a server was last slower to accept a connection than before
        self._handshakes_s: dict[bytes, float] = {}  # the quickest of each recent server
        self.is_waiting = False
        self._history: deque[Moment] = deque()
        self._flows: dict[bytes, _Flow] = {}
        self._local: dict[bytes, TcpInfo] = {}
        self._was_busy = False
        self._unanswered: deque[float] = deque(maxlen=UNANSWERED_PACKETS)
        self._one_way_s, self._one_way_pause_s = -math.inf, 0.0

    def update(
        self,
        now_s: float,
        counters: Counters,
        patience_s: float,
        remote: Sequence[Connection] | None = None,
        local: Sequence[Connection] = (),
    ) -> None:
        """`patience_s` is how long an answer may take. Without `remote`, connections were not looked at."""
        change = Counters(*(max(0, a - b) for a, b in zip(counters, self.counters or counters, strict=True)))
        self.counters = counters
        self.total_bytes += change.received_bytes + change.sent_bytes
        tcp, lan = (
            ((0, 0), (0, 0))
            if remote is None
            else (self._follow(now_s, remote, patience_s), self._lan(local))
        )
        counted = (change.received_bytes, change.sent_bytes)
        known = list(map(min, tcp, counted))
        # Under a copy on the LAN, what is left of the counters is mostly its headers.
        received, sent = (
            known if sum(lan) > sum(counted) / 2 else (max(0, counted[i] - lan[i]) for i in (0, 1))
        )
        last = self._history[-1] if self._history else Moment(now_s)
        self._history.append(
            Moment(now_s, last.received_bytes + received, last.sent_bytes + sent, last.tcp_bytes + max(known))
        )
        while len(self._history) > 2 and self._history[1].at_s < now_s - HISTORY_S:
            self._history.popleft()
        busy = max(self.received_mbps(2 * patience_s + 0.1), self.tcp_mbps(2 * patience_s + 0.1)) >= BUSY_MBPS
        if self._was_busy and not busy:
            self.collapsed_s = now_s
        self._was_busy = busy
        self._watch_one_way(now_s, change, patience_s)

    @property
    def sent_packets(self) -> int | None:
        return self.counters.sent_packets if self.counters else None

    def received_mbps(self, window_s: float) -> float:
        return self._mbps("received_bytes", window_s)

    def tcp_mbps(self, window_s: float) -> float:
        return self._mbps("tcp_bytes", window_s)

    def throughput_mbps(self, window_s: float = 1.0) -> float:
        return max(self.received_mbps(window_s), self._mbps("sent_bytes", window_s))

    def is_sustained(self) -> bool:
        """Whether traffic has flowed of late with hardly a pause."""
        if self.throughput_mbps(HISTORY_S) < BUSY_MBPS:
            return False
        flowed_s = [
            after.at_s
            for before, after in pairwise(self._history)
            if max(after.received_bytes - before.received_bytes, after.sent_bytes - before.sent_bytes)
            >= SEGMENT_BYTES
        ]
        start_s, end_s = self._history[0].at_s, self._history[-1].at_s
        gaps_s = (after - before for before, after in pairwise([start_s, *flowed_s, end_s]))
        return sum(gap_s for gap_s in gaps_s if gap_s > BURST_GAP_S) <= 0.2 * (end_s - start_s)

    def heard_s(self, family: int) -> float:
        """When a connection last got anything. One in a tunnel has no address here, and counts for both."""
        return max(self._heard_s.get(size, -math.inf) for size in (0, 4 if family == 4 else 16))

    def signs_since(self, since_s: float) -> int:
        return sum(sign_s > since_s for sign_s in self.signs)

    def _mbps(self, total: str, window_s: float) -> float:
        if len(self._history) < 2:
            return 0.0
        last = self._history[-1]
        first = next((each for each in reversed(self._history) if each.at_s <= last.at_s - window_s), None)
        first = first or self._history[0]
        return float(getattr(last, total) - getattr(first, total)) * 8e-6 / max(last.at_s - first.at_s, 1e-3)

    def _follow(self, now_s: float, connections: Sequence[Connection], patience_s: float) -> tuple[int, int]:
        """Notes stalls, and gives an upper bound of the bytes that got through each way."""
        flows, received, delivered, least_rtt_s = {}, 0, 0, math.inf
        for connection in connections:
            if not (info := connection.info):
                continue
            flow = flows[connection.identity] = self._flows.get(connection.identity) or _Flow(info, now_s)
            before, flow.info = flow.info, info
            got = max(0, info.received_segments - before.received_segments)
            sent = max(0, info.delivered_segments - before.delivered_segments)
            if got + sent > 2:
                received, delivered = received + got, delivered + sent
                least_rtt_s = min(least_rtt_s, info.least_rtt_us / 1e6)
                if info.unsent_bytes or info.reordered_segments > before.reordered_segments:
                    self.strained_s = now_s
            limit_s = patience_s
            if info.state != SYN_SENT:
                quiet_s = min(info.since_data_ms, info.since_acknowledgement_ms) / 1e3
                size = len(connection.local)
                self._heard_s[size] = max(self._heard_s.get(size, -math.inf), now_s - quiet_s)
                if before is info or before.state == SYN_SENT:
                    self._time_handshake(now_s, connection.peer, info.least_rtt_us / 1e6, patience_s)
                limit_s = max(patience_s, 1.5 * info.rtt_us / 1e6 + DELAYED_ACK_S)
            if sent or not info.unacknowledged_segments or not before.unacknowledged_segments:
                flow.waiting_since_s, flow.reported = now_s, False
            elif not flow.reported and now_s - flow.waiting_since_s >= limit_s:
                flow.reported = True
                self.signs.append(now_s)
        self._flows, self.least_rtt_s = flows, least_rtt_s
        self.is_waiting = any(
            flow.info.unacknowledged_segments and not flow.reported for flow in flows.values()
        )
        return received * SEGMENT_BYTES, delivered * SEGMENT_BYTES

    def _time_handshake(self, now_s: float, server: bytes, took_s: float, patience_s: float) -> None:
        quickest_s = self._handshakes_s.pop(server, None)
        if took_s > (patience_s if quickest_s is None else 1.5 * quickest_s + 0.02) and not self._was_busy:
            self.slowed_s = now_s
        self._handshakes_s[server] = took_s if quickest_s is None else min(quickest_s, took_s)
        if len(self._handshakes_s) > MOST_SERVERS:
            del self._handshakes_s[next(iter(self._handshakes_s))]

    def _lan(self, connections: Sequence[Connection]) -> tuple[int, int]:
        earlier, self._local = self._local, {each.identity: each.info for each in connections if each.info}
        pairs = [(earlier[identity], info) for identity, info in self._local.items() if identity in earlier]
        return (
            sum(after.received_bytes - before.received_bytes for before, after in pairs),
            sum(after.acknowledged_bytes - before.acknowledged_bytes for before, after in pairs),
        )

    def _watch_one_way(self, now_s: float, change: Counters, patience_s: float) -> None:
        """For UDP and forwarded traffic, only the counters show that packets leave and none return."""
        if change.received_packets:
            self._unanswered.clear()
            return
        self._unanswered.extend([now_s] * min(change.sent_packets, UNANSWERED_PACKETS))
        if len(self._unanswered) == UNANSWERED_PACKETS and now_s - self._unanswered[0] > patience_s:
            since_s = now_s - self._one_way_s
            if since_s > self._one_way_pause_s and now_s - self._unanswered[0] < 2:
                self.signs.append(now_s)
                # Some traffic is one-way by nature, so each repeat is heeded later.
                repeats = since_s < self._one_way_pause_s + 10
                self._one_way_s = now_s
                self._one_way_pause_s = min(60, 2 * self._one_way_pause_s) if repeats else 0.25
                self._unanswered.clear()
