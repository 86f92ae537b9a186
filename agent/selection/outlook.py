"""What the radios say of each link before it is used: its strength, where that is heading, and its state."""

import numpy as np

from agent.selection.observation import Bools, Floats, Ints, Observation
from models.states import States
from radio_backends.contract import Rat

#: Rates are on a log scale, so that one set of constants serves 1 Mbit/s and 1,000.
#: Differences far below this rate are not worth a switch.
FLOOR_MBPS = 0.4
#: Strength 0 stands for this rate.
ORDINARY_MBPS = 20.0
SHARE_OF_PHY = 0.25
#: A cell's signal says less than an access point's: most of its rate depends on load and interference.
WIFI_PER_DB, OTHER_PER_DB, MOST_FROM_SIGNAL = 0.11, 0.05, 2.5
TREND_GAIN = 0.25
FAIR_SINR_DB = 10.0
_FAIR_SIGNAL_DBM = np.array([{Rat.WIFI: -65.0, Rat.CELLULAR: -85.0}.get(rat, -75.0) for rat in Rat])

WIFI = int(Rat.WIFI)
FEATURES = ("strength", "trend")


def log_rate(mbps: Floats | float) -> Floats:
    return np.log(np.add(mbps, FLOOR_MBPS))


ORDINARY = float(log_rate(ORDINARY_MBPS))


class Outlook:
    """Per device and link."""

    def __init__(self, devices: int, links: int) -> None:
        shape = (devices, links)
        self.rated = np.zeros(shape, bool)  # it has a PHY rate
        self.state = np.zeros(shape, np.int64)
        self.features = np.zeros((len(FEATURES), *shape))
        self._mean_strength = np.full(shape, np.nan)

    @property
    def strength(self) -> Floats:
        strength: Floats = self.features[0]
        return strength

    def update(self, seen: Observation) -> None:
        self.rated = seen.phy_mbps > 0
        strength = log_rate(SHARE_OF_PHY * np.abs(seen.phy_mbps)) - ORDINARY
        margin_db = seen.signal_dbm - _FAIR_SIGNAL_DBM[seen.rat]
        np.copyto(margin_db, seen.sinr_db - FAIR_SINR_DB, where=np.isnan(margin_db))
        per_db = np.where(seen.rat == WIFI, WIFI_PER_DB, OTHER_PER_DB)
        by_signal = np.minimum(np.maximum(per_db * margin_db, -MOST_FROM_SIGNAL), MOST_FROM_SIGNAL)
        np.copyto(strength, by_signal, where=~self.rated)

        trend = strength - self._mean_strength
        trend[np.isnan(trend)] = 0
        self._mean_strength = strength - (1 - TREND_GAIN) * trend
        self.features[0], self.features[1] = np.where(np.isnan(strength), 0, strength), trend

    def classify(self, states: States, links: Bools) -> Ints:
        """The states, found anew for these links only: kNN is the dearest step of a decision."""
        state, places = self.state.copy(), np.flatnonzero(links)
        features = self.features.reshape(len(FEATURES), -1).take(places, axis=1).T
        state.put(places, states.classify(places // links.shape[1], features))
        return state
