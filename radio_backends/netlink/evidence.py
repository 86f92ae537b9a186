"""What a round of probes says about a link. No I/O."""

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from itertools import takewhile
from typing import NamedTuple

from radio_backends.contract import Health

# A sequential test between a bad link and a good one, which loses 1% of packets each way.
BAD_LOSS, GOOD_LOSS = 0.3, 0.02
FOR_LOSS, FOR_ANSWER = math.log(BAD_LOSS / GOOD_LOSS), math.log((1 - BAD_LOSS) / (1 - GOOD_LOSS))
CONDEMN = 11.0  # a good link reaches this in one round of e^11 = 60,000
ACQUIT_QUICKLY, ACQUIT = FOR_ANSWER / 2, -2.0  # one answer in a row, or six
SLOW_RTT_S = 1.0  # a geostationary satellite takes 0.6 s


@dataclass(frozen=True, slots=True)
class Verdict:
    health: Health
    problem: str | None = None
    portal: str | None = None  # where to log in; empty if the portal does not say


FINE = Verdict(Health.UP)
SILENT = Verdict(Health.DOWN, "no answer to probes")


@dataclass(slots=True)
class RoundTrip:
    """The usual round trip to one target and its spread, kept as TCP keeps them (RFC 6298)."""

    usual_s: float
    spread_s: float

    @classmethod
    def of(cls, rtts_s: Sequence[float]) -> "RoundTrip":
        usual_s = sorted(rtts_s)[len(rtts_s) // 2]
        spread_s = sum(abs(rtt_s - usual_s) for rtt_s in rtts_s) / len(rtts_s)
        return cls(usual_s, max(spread_s, usual_s / 4 / len(rtts_s)))

    def add(self, rtt_s: float) -> None:
        self.spread_s += (abs(rtt_s - self.usual_s) - self.spread_s) / 4
        self.usual_s += (rtt_s - self.usual_s) / 8

    def limit_s(self, margin_s: float) -> float:
        return self.usual_s + max(4 * self.spread_s, margin_s)


class Attempt(NamedTuple):
    target: Hashable
    took_s: float  # so far, if it is unanswered
    answered: bool
    expected_s: float  # past this it is probably lost
    deadline_s: float  # past this it counts as lost

    @property
    def is_lost(self) -> bool:
        return self.took_s > self.deadline_s

    @property
    def is_tardy(self) -> bool:
        return self.took_s > self.expected_s

    @property
    def score(self) -> float:
        """What it adds, or probably will. An answer from out of a queue speaks for neither side."""
        if self.is_lost or (self.is_tardy and not self.answered):
            return FOR_LOSS
        return 0.0 if self.is_tardy else FOR_ANSWER


@dataclass(frozen=True, slots=True)
class Tally:
    settled: float  # the score of the attempts up to the first open one
    hoped: float  # the score if each open attempt ends as it probably will
    is_open: bool
    tardy: int
    answered: int
    lost_share: float


def tally(attempts: Sequence[Attempt]) -> Tally:
    # A target that is silent while another answers has died, which says nothing about the link.
    alive = {attempt.target for attempt in attempts if attempt.answered}
    counted = [attempt for attempt in attempts if attempt.target in alive or not alive]
    closed = list(takewhile(lambda attempt: attempt.answered or attempt.is_lost, counted))
    lost = sum(attempt.is_lost for attempt in counted)
    return Tally(
        sum(attempt.score for attempt in closed),
        sum(attempt.score for attempt in counted),
        len(closed) < len(counted),
        sum(attempt.is_tardy for attempt in counted),
        sum(attempt.answered for attempt in counted),
        lost / max(sum(attempt.answered or attempt.is_lost for attempt in counted), 1),
    )


def condemned(attempts: Sequence[Attempt], *, heard: bool) -> Verdict:
    """Why a link failed its round. `heard`: meanwhile some connection got an answer over it."""
    late_s = [each.took_s for each in attempts if each.answered and each.is_lost]
    if len(late_s) >= 2:
        return too_slow(max(late_s))
    if any(attempt.answered for attempt in attempts):
        return Verdict(Health.DEGRADED, f"loses {tally(attempts).lost_share:.0%} of its probes")
    return Verdict(Health.DEGRADED, "carries a trickle, but no probe") if heard else SILENT


def too_slow(rtt_s: float) -> Verdict:
    return Verdict(Health.DEGRADED, f"slow: an answer takes {rtt_s * 1000:.0f} ms")
