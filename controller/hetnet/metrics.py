"""What a second brought each device, and the figures that sum up a run."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from agent.selection.observation import Bools, Floats, Ints

STARVED_BELOW = 0.1  # of demand


@dataclass(frozen=True, slots=True)
class Outcome:
    """One entry per device."""

    link: Ints
    demand_mbps: Floats
    throughput_mbps: Floats
    backlogged: Bools  # the link held it back; the pause of a handover alone does not count
    switched: Bools
    online: Bools  # the link reached the internet
    rtt_ms: Floats  # NaN unless online
    metered: Bools
    relayed: Bools


class Metrics:
    """Running sums per device. Throughput and delay are averaged over the seconds with demand."""

    def __init__(self, devices: int) -> None:
        self.seconds = 0
        self._sums = np.zeros((8, devices))

    def add(self, outcome: Outcome) -> None:
        busy, mbps = outcome.demand_mbps > 0, outcome.throughput_mbps
        timed = busy & outcome.online
        self.seconds += 1
        self._sums += np.array(
            [
                mbps,
                busy,
                mbps < STARVED_BELOW * outcome.demand_mbps,
                outcome.switched,
                np.where(timed, outcome.rtt_ms, 0),
                timed,
                mbps * outcome.metered,
                mbps * outcome.relayed,
            ]
        )

    def device_mbps(self, devices: ArrayLike | None = None) -> Floats:
        """The mean throughput of each device that ever had demand."""
        mbit, busy_s = self._of(devices)[:2]
        mbps: Floats = mbit[busy_s > 0] / busy_s[busy_s > 0]
        return mbps

    def summary(self, devices: ArrayLike | None = None) -> dict[str, float]:
        """For all devices, or those that the indexes or mask pick. Zeros while there is nothing to count."""
        sums, mbps = self._of(devices), self.device_mbps(devices)
        mbit, _, starved_s, switches, rtt_ms, timed_s, metered_mbit, relayed_mbit = sums.sum(axis=1).tolist()
        device_s = max(self.seconds * sums.shape[1], 1)
        return {
            "mbps": float(mbps.mean()) if mbps.size else 0.0,
            "p5_mbps": float(np.percentile(mbps, 5)) if mbps.size else 0.0,
            "starved_s_per_h": 3600 * starved_s / device_s,
            "switches_per_min": 60 * switches / device_s,
            "rtt_ms": rtt_ms / max(timed_s, 1),
            "metered_share": metered_mbit / mbit if mbit else 0.0,
            "relayed_share": relayed_mbit / mbit if mbit else 0.0,
        }

    def _of(self, devices: ArrayLike | None) -> Floats:
        if devices is None:
            return self._sums
        picked = np.asarray(devices)
        return self._sums[:, picked if picked.dtype == bool else picked.astype(int)]
