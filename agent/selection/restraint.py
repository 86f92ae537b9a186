"""Keeps a device from switching too often, or at the same moment as all its neighbours."""

import math

import numpy as np

from agent.selection.observation import Bools, Floats
from agent.selection.policy import Setup

#: How far, in log rate, a rival must lead. A link with no PHY rate is judged less surely.
RATED_MARGIN, UNRATED_MARGIN = 0.2, 0.27
USUAL_COST_S, MARGIN_PER_COST_S = 0.3, 0.5
#: The margin rises steeply as the last minute's switches near this many.
SWITCH_BUDGET, MARGIN_AT_BUDGET = 6.0, 0.08
MINUTE_S, TIE_BREAK = 60.0, 0.01
#: A device waits a random part of a window, which grows with the crowd and with each recent switch.
WINDOW_S, WINDOW_PER_DEVICE_S, WINDOW_PER_SWITCH = 3.0, 0.15, 1.5
#: The limit keeps a false head count from holding a device for long.
LONGEST_WINDOW_S = 30.0
#: An estimate of capacity has to lead for this long, so that a hiccup on the active link moves nobody.
ESTIMATE_PATIENCE_S = 4.0


class Restraint:
    def __init__(self, setup: Setup) -> None:
        self._rng = setup.rng
        self._dislike = (0.5 + setup.profile.handovers) * setup.profile.throughput
        # Between equals, the link that the backend lists first.
        self._order = np.tile(TIE_BREAK * np.log1p(np.arange(setup.links)), (setup.devices, 1))
        self._switches = np.zeros(setup.devices)
        self._urge_s = np.zeros(setup.devices)
        self._lot = self._rng.random(setup.devices)

    def note(self, switched: Bools, elapsed_s: float) -> None:
        self._switches *= math.exp(-elapsed_s / MINUTE_S)
        if count := np.count_nonzero(switched):
            self._switches += switched
            self._urge_s[switched], self._lot[switched] = 0, self._rng.random(count)

    def toll(self, switch_cost_s: Floats) -> Floats:
        """Per link: what a move there costs beyond the margin."""
        return self._dislike * MARGIN_PER_COST_S * np.maximum(switch_cost_s, USUAL_COST_S) + self._order

    def margin(self, rated: Bools) -> Floats:
        """Per device, for its best rival."""
        margin = np.where(rated, RATED_MARGIN, UNRATED_MARGIN) + self._switches**4 * (
            MARGIN_AT_BUDGET / SWITCH_BUDGET**4
        )
        return self._dislike * (margin - MARGIN_PER_COST_S * USUAL_COST_S)

    def feel_urge(self, lead: Floats, elapsed_s: float) -> bool:
        """`lead` is the best rival's, past the margin. Says whether any device wants to move."""
        wants = lead > 0
        self._urge_s = np.where(wants, self._urge_s + elapsed_s + elapsed_s * np.maximum(lead, 0.0), 0.0)
        return bool(np.count_nonzero(wants))

    def is_ready(self, crowd: Floats, shared: Bools, estimated: Bools | bool) -> Bools:
        """On a shared radio, the first to move may leave enough for the rest."""
        window_s = np.where(
            np.isnan(crowd), WINDOW_S, np.minimum(WINDOW_PER_DEVICE_S * crowd, LONGEST_WINDOW_S)
        )
        wait_s = shared * (1 + self._lot * window_s * (1 + WINDOW_PER_SWITCH * self._switches))
        ready: Bools = self._urge_s >= np.maximum(wait_s, ESTIMATE_PATIENCE_S * estimated)
        return ready
