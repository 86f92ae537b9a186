"""Keeps a device from switching too often, or at the same moment as all its neighbours."""

import numpy as np

from agent.selection.observation import Bools, Floats, Observation
from agent.selection.policy import Setup

#: How far, in log rate, a rival must lead. A link with no PHY rate is judged less surely.
RATED_MARGIN, UNRATED_MARGIN = 0.2, 0.47
USUAL_COST_S, MARGIN_PER_COST_S = 0.3, 0.5
#: The margin rises steeply as the last minute's switches near this many.
SWITCH_BUDGET, MARGIN_AT_BUDGET = 6.0, 0.2
MINUTE_S, TIE_BREAK = 60.0, 0.01
#: A device waits a random part of a window, which grows with the crowd and with each recent switch.
WINDOW_S, WINDOW_PER_DEVICE_S, WINDOW_PER_SWITCH = 3.0, 0.15, 1.5
#: An estimate of capacity has to lead for this long, so that a hiccup on the active link moves nobody.
ESTIMATE_PATIENCE_S = 4.0


class Restraint:
    def __init__(self, setup: Setup) -> None:
        self._rng = setup.rng
        self._dislike = (0.5 + setup.profile.handovers) * setup.profile.throughput
        # Between equals, the link that the backend lists first.
        self._order = TIE_BREAK * np.log1p(np.arange(setup.links))
        self._switches = np.zeros(setup.devices)
        self._urge_s = np.zeros(setup.devices)
        self._lot = self._rng.random(setup.devices)

    def note(self, switched: Bools, elapsed_s: float) -> None:
        self._switches = self._switches * np.exp(-elapsed_s / MINUTE_S) + switched
        if count := np.count_nonzero(switched):
            self._urge_s[switched], self._lot[switched] = 0, self._rng.random(count)

    def margin(self, seen: Observation, rated: Bools) -> Floats:
        extra_cost_s = np.maximum(seen.switch_cost_s - USUAL_COST_S, 0)
        margin = (
            np.where(rated, RATED_MARGIN, UNRATED_MARGIN) + MARGIN_PER_COST_S * extra_cost_s + self._order
        )
        return self._dislike * (margin + MARGIN_AT_BUDGET * (self._switches[:, None] / SWITCH_BUDGET) ** 4)

    def hesitates(
        self, lead: Floats, elapsed_s: float, crowd: Floats, shared: Bools, estimated: Bools
    ) -> Bools:
        """`lead` is the best rival's, past the margin. The first to move may leave enough for the rest."""
        self._urge_s = (lead > 0) * (self._urge_s + elapsed_s * (1 + lead))
        window_s = np.where(np.isnan(crowd), WINDOW_S, WINDOW_PER_DEVICE_S * crowd)
        wait_s = shared * (1 + self._lot * window_s * (1 + WINDOW_PER_SWITCH * self._switches))
        waits: Bools = self._urge_s < np.maximum(wait_s, ESTIMATE_PATIENCE_S * estimated)
        return waits
