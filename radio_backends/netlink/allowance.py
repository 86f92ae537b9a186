"""The cap on a link's probe traffic."""

DAY_S = 86400
# Both by whether the link is metered. A failure and the recovery from it cost 10 to 50 kB.
RESERVE_BYTES = {True: 500_000, False: 5_000_000}
BYTES_A_DAY = {True: 1_000_000, False: 10_000_000}
TRAFFIC_SHARE = 0.05


class Allowance:
    """A debt that probes run up, and that time and the device's own traffic pay off."""

    def __init__(self, now_s: float) -> None:
        self.spent_bytes = 0
        self._debt_bytes, self._limit_bytes = 0.0, RESERVE_BYTES[True]
        self._filled_s, self._carried_bytes = now_s, 0

    def fill(self, now_s: float, carried_bytes: int, *, metered: bool) -> None:
        earned = BYTES_A_DAY[metered] * (now_s - self._filled_s) / DAY_S
        earned += TRAFFIC_SHARE * (carried_bytes - self._carried_bytes)
        self._debt_bytes, self._limit_bytes = max(0.0, self._debt_bytes - earned), RESERVE_BYTES[metered]
        self._filled_s, self._carried_bytes = now_s, carried_bytes

    def spend(self, cost_bytes: int) -> None:
        self.spent_bytes += cost_bytes
        self._debt_bytes += cost_bytes * (1 + TRAFFIC_SHARE)  # probes are traffic too, but earn nothing

    def permits(self, *, urgent: bool) -> bool:
        """Half of the reserve is kept for when the device may be offline."""
        return self._debt_bytes < self._limit_bytes * (1 if urgent else 0.5)
