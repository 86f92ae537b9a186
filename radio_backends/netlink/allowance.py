"""The cap on a link's probe traffic."""

DAY_S = 86400
RESERVE_BYTES = 300_000  # enough for some dozens of failures in a row
BYTES_A_DAY = {True: 1_000_000, False: 10_000_000}  # by whether the link is metered
TRAFFIC_SHARE = 0.05


class Allowance:
    """A bucket that time and the device's own traffic fill, and probes drain."""

    def __init__(self, now_s: float) -> None:
        self.spent_bytes = 0
        self._left_bytes = float(RESERVE_BYTES)
        self._filled_s, self._carried_bytes = now_s, 0

    def fill(self, now_s: float, carried_bytes: int, *, metered: bool) -> None:
        earned = BYTES_A_DAY[metered] * (now_s - self._filled_s) / DAY_S
        earned += TRAFFIC_SHARE * (carried_bytes - self._carried_bytes)
        self._left_bytes = min(RESERVE_BYTES, self._left_bytes + earned)
        self._filled_s, self._carried_bytes = now_s, carried_bytes

    def spend(self, cost_bytes: int) -> None:
        self.spent_bytes += cost_bytes
        self._left_bytes -= cost_bytes * (1 + TRAFFIC_SHARE)  # probes are traffic too, but earn nothing

    def permits(self, *, urgent: bool) -> bool:
        """Half of the bucket is kept for when the device may be offline."""
        return self._left_bytes > (0 if urgent else RESERVE_BYTES / 2)
