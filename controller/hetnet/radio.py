"""From signal to rate."""

from dataclasses import dataclass

import numpy as np

from agent.selection.observation import Floats
from controller.hetnet.scenario import Stations


@dataclass(frozen=True)
class RateTable:
    """The SNR from which each modulation works, and its share of the peak rate."""

    snr_db: Floats
    shares: Floats

    @classmethod
    def of(cls, snr_db: list[float], efficiency: list[float]) -> "RateTable":
        return cls(np.array(snr_db), np.array([0, *efficiency]) / efficiency[-1])

    def share_at(self, snr_db: Floats) -> Floats:
        return self.shares[self.snr_db.searchsorted(snr_db, side="right")]


# CQI 1 to 15, in bits per symbol (3GPP TS 36.213, table 7.2.3-1).
LTE_RATES = RateTable.of(
    [-6.7, -4.7, -2.3, 0.2, 2.4, 4.3, 5.9, 8.1, 10.3, 11.7, 14.1, 16.3, 18.7, 21.0, 22.7],
    [0.15, 0.23, 0.38, 0.60, 0.88, 1.18, 1.48, 1.91, 2.41, 2.73, 3.32, 3.90, 4.52, 5.12, 5.55],
)
# 802.11n MCS 0 to 7, in Mbit/s per stream.
WIFI_RATES = RateTable.of([5, 8, 11, 14, 18, 22, 24, 26], [6.5, 13, 19.5, 26, 39, 52, 58.5, 65])


def mean_snr_db(stations: Stations, distance_m: Floats) -> Floats:
    snr_db: Floats = stations.snr_at_1m_db - stations.loss_db_per_decade * np.log10(np.maximum(distance_m, 1))
    return snr_db
