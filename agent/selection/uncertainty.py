"""How sure a device is of each link: the covariances of a Kalman filter with two parts.

A link's rate departs from what its radio promises by a part that passes and a part that lasts. One second's
traffic cannot tell them apart, nor can several in a row; visits far apart can.
"""

import math

import numpy as np

from agent.selection.observation import Bools, Floats, Ints

#: The variances of the two parts, in log rate, before anything is measured.
RATED_PRIOR, UNRATED_PRIOR = (0.1, 0.14), (0.72, 0.3)
#: Even what lasts is in doubt again after this long.
CERTAINTY_LASTS_S = 8000.0


class Uncertainty:
    """Per device and link: the prior covariance, and how much of it measurements have explained."""

    def __init__(self, devices: int, links: int) -> None:
        self._table = np.zeros((5, devices, links))
        self._passing_prior, self._lasting_prior, self._passing, self._lasting, self._shared = self._table
        self.reset(np.ones((devices, links), bool), rated=False)

    def spread(self) -> Floats:
        """The standard deviation of the sum of the parts."""
        prior = self._passing_prior + self._lasting_prior
        spread: Floats = np.sqrt(prior - self._passing - self._lasting - self._shared - self._shared)
        return spread

    def measure(self, places: Ints, noise: Floats | float, exact: Bools) -> Floats:
        """[part, place]: the share of the news that each part takes. A lower bound settles nothing."""
        known = self._table.reshape(5, -1).take(places, 1)
        with_sum = known[:2] - known[2:4] - known[4]
        gain: Floats = with_sum / (with_sum[0] + with_sum[1] + noise)
        with_sum *= exact
        self._passing.put(places, known[2] + gain[0] * with_sum[0])
        self._lasting.put(places, known[3] + gain[1] * with_sum[1])
        self._shared.put(places, known[4] + gain[0] * with_sum[1])
        return gain

    def fade(self, passing_left: Floats | float, elapsed_s: float) -> None:
        lasting_left = math.exp(-elapsed_s / CERTAINTY_LASTS_S)
        self._passing *= passing_left * passing_left
        self._lasting *= lasting_left * lasting_left
        self._shared *= passing_left * lasting_left

    def reset(self, links: Bools, *, rated: bool) -> None:
        self._table[:, links] = np.array([*(RATED_PRIOR if rated else UNRATED_PRIOR), 0, 0, 0])[:, None]
