"""What a policy sees: one row per device, one column per link. The daemon is a batch of one."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]

NO_LINK = -1


@dataclass(slots=True)
class Observation:
    """Only what a real device could know at `now_s`. NaN means unknown.

    A column keeps its meaning from one observation to the next, except where `renewed` says otherwise.
    Links that are absent or out of range have `Health.DOWN`.
    """

    now_s: float

    # Per device.
    active: Ints  # the column in use since the last observation, or NO_LINK
    throughput_mbps: Floats  # what it carried; 0 when the device was idle
    backlogged: Bools  # the device wanted more than that

    # Per device and link.
    rat: Ints  # radio_backends.contract.Rat
    health: Ints  # radio_backends.contract.Health
    metered: Bools
    switch_cost_s: Floats
    signal_dbm: Floats
    sinr_db: Floats
    phy_mbps: Floats
    capacity_mbps: Floats
    rtt_ms: Floats

    # Per device and link, from the last valid load message (radio_backends.load.StationLoad).
    load_airtime: Floats
    load_devices: Floats
    load_carried_mbps: Floats
    load_backhaul_use: Floats
    load_offered_mbps: Floats

    renewed: Bools | None = None  # this column now stands for another link: forget the old one

    @classmethod
    def blank(cls, devices: int, links: int) -> "Observation":
        """Idle devices that know of no link. The caller fills in what it knows."""
        shape = (devices, links)

        def unknown() -> Floats:
            return np.full(shape, np.nan)

        return cls(
            now_s=0.0,
            active=np.full(devices, NO_LINK),
            throughput_mbps=np.zeros(devices),
            backlogged=np.zeros(devices, bool),
            rat=np.zeros(shape, np.int64),
            health=np.zeros(shape, np.int64),
            metered=np.zeros(shape, bool),
            switch_cost_s=np.zeros(shape),
            signal_dbm=unknown(),
            sinr_db=unknown(),
            phy_mbps=unknown(),
            capacity_mbps=unknown(),
            rtt_ms=unknown(),
            load_airtime=unknown(),
            load_devices=unknown(),
            load_carried_mbps=unknown(),
            load_backhaul_use=unknown(),
            load_offered_mbps=unknown(),
        )

    def in_use(self) -> Bools:
        """Per device and link: true for the active one."""
        return _one_hot(self.health.shape[1]).take(self.active, 0)


@cache
def _one_hot(links: int) -> Bools:
    """A row for each column, and a last, empty one for NO_LINK."""
    return np.eye(links + 1, links, dtype=bool)
