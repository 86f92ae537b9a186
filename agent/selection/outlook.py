"""What the radios say of each link before it is used: its strength, where that is heading, and its state."""

import math

import numpy as np

from agent.selection.observation import Bools, Floats, Ints, Observation
from models.states import States
from radio_backends.contract import Health, Rat

FEATURES = ("strength", "trend")
#: Rates are on a log scale, so that one set of constants serves 1 Mbit/s and 1,000.
#: Differences far below this rate are not worth a switch.
FLOOR_MBPS = 0.4
#: The log rate that a strength of 0 stands for.
ORDINARY = math.log(20 + FLOOR_MBPS)
SHARE_OF_PHY = 0.25
#: A cell's signal says less than an access point's: most of its rate depends on load and interference.
PER_DB = np.array([0.105 if rat is Rat.WIFI else 0.04 for rat in Rat])
#: Wi-Fi reaches its top rate a few dB above a fair signal.
MOST_FROM_SIGNAL = np.array([0.55 if rat is Rat.WIFI else 2.5 for rat in Rat])
LEAST_FROM_SIGNAL = -3.0
FAIR_SIGNAL_DBM = np.array([{Rat.WIFI: -65.0, Rat.CELLULAR: -85.0}.get(rat, -75.0) for rat in Rat])
FAIR_SINR_DB = 10.0
TREND_GAIN = 0.25
DOWN = int(Health.DOWN)


def log_rate(mbps: Floats) -> Floats:
    return np.log(mbps + FLOOR_MBPS)


class Outlook:
    """Per device and link."""

    def __init__(self, devices: int, links: int) -> None:
        shape = (devices, links)
        self.rated = np.zeros(shape, bool)  # it has, or had, a PHY rate
        self.any_rated = self.any_unrated = False
        self.state = np.zeros(shape, np.int64)
        self.strength, self._trend = np.zeros(shape), np.zeros(shape)
        self._mean_strength = np.full(shape, np.nan)
        self._device = np.arange(devices).repeat(links)

    def update(self, seen: Observation, share: Floats | None) -> Bools | None:
        """Returns the links that have just shown a PHY rate for the first time, if any."""
        newly_rated = (seen.phy_mbps > 0.0) > self.rated
        if any_new := np.count_nonzero(newly_rated):
            self.rated |= newly_rated
            self.any_rated = True
        self.any_unrated = bool(np.count_nonzero((seen.health > DOWN) > self.rated))
        strength = _by_signal(seen) if self.any_unrated or not self.any_rated else None
        if self.any_rated or strength is None:
            by_phy = log_rate(SHARE_OF_PHY * seen.phy_mbps) - ORDINARY
            strength = by_phy if strength is None else np.where(self.rated, by_phy, strength)

        trend = strength - self._mean_strength
        np.putmask(trend, np.isnan(trend), 0.0)
        self._mean_strength = strength - (1 - TREND_GAIN) * trend
        np.putmask(strength, np.isnan(strength), 0.0)
        self.strength, self._trend = strength if share is None else strength + share, trend
        return newly_rated if any_new else None

    def features(self, places: Ints) -> Floats:
        return np.array([self.strength.take(places), self._trend.take(places)]).T

    def classify(self, states: States, links: Bools) -> Ints:
        """The states, found anew for these links only: kNN is the dearest step of a decision."""
        state, (places,) = self.state.copy(), links.ravel().nonzero()
        state.put(places, states.classify(self._device.take(places), self.features(places)))
        return state

    def forget(self, links: Bools) -> None:
        self.rated[links], self._mean_strength[links] = False, np.nan


def _by_signal(seen: Observation) -> Floats:
    margin_db = seen.signal_dbm - FAIR_SIGNAL_DBM.take(seen.rat)
    np.putmask(margin_db, np.isnan(margin_db), seen.sinr_db - FAIR_SINR_DB)
    strength = np.minimum(margin_db * PER_DB.take(seen.rat), MOST_FROM_SIGNAL.take(seen.rat))
    bounded: Floats = np.maximum(strength, LEAST_FROM_SIGNAL)
    return bounded
