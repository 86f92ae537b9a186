"""A link that has failed must prove itself, for longer each time. No I/O."""

import math
from dataclasses import dataclass

FIRST_PROBATION_S, GROWTH, LONGEST_PROBATION_S = 10.0, 3, 900.0
FORGIVEN_AFTER_S = 600.0  # of good service, once the probation is over


@dataclass(slots=True)
class Trust:
    failures: int = 0
    _is_failing: bool = False
    _trusted_from_s: float = -math.inf

    def failed(self, now_s: float) -> None:
        if not self._is_failing:
            self.failures = 1 if now_s > self._trusted_from_s + FORGIVEN_AFTER_S else self.failures + 1
            self._is_failing = True

    def works(self, now_s: float) -> None:
        if self._is_failing:
            probation_s = FIRST_PROBATION_S * GROWTH ** min(self.failures - 1, 9)
            self._trusted_from_s, self._is_failing = now_s + min(probation_s, LONGEST_PROBATION_S), False

    def probation_left_s(self, now_s: float) -> float:
        return max(0.0, self._trusted_from_s - now_s)
