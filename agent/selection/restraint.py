"""Keeps a device from switching too often, or at the same moment as all its neighbours."""

import numpy as np

from agent.selection.observation import Bools, Floats, Ints
from agent.selection.policy import Setup

#: How far, in log rate, a rival must lead. A link with no PHY rate is judged less surely.
RATED_MARGIN, UNRATED_MARGIN = 0.21, 0.29
MARGIN_PER_COST_S, TIE_BREAK = 0.5, 0.01
#: Switches are earned at this rate, and can be saved up for when they pay most. In debt the margin soars,
#: but never so high that a device would stay on a link that has collapsed.
SWITCHES_PER_S, FIRST_CREDIT, MOST_CREDIT, MOST_DEBT = 5.7 / 60, 3.0, 30.0, 13.0
MARGIN_AT_NO_CREDIT, DEBT_SCALE = 0.01, 2.5
#: A device waits a random part of a window, which grows with the number of devices on the stations around.
WINDOW_S, WINDOW_PER_DEVICE_S = 3.3, 0.05
#: Where stations do not say what room they have, a second move soon after the first is the sign of a herd.
WINDOW_AFTER_A_MOVE_S, SOON_S = 10.0, 10.0
#: The limit keeps a false head count from holding a device for long.
LONGEST_WINDOW_S = 30.0
#: The more a device stands to gain, the faster its wait passes.
HASTE_PER_LEAD, MOST_HASTE = 5.0, 2.0
#: An estimate of capacity has to lead for this long, so that a hiccup on the active link moves nobody.
ESTIMATE_PATIENCE_S = 6.0


class Restraint:
    def __init__(self, setup: Setup) -> None:
        self._rng = setup.rng
        self._dislike = (0.5 + setup.profile.handovers) * setup.profile.throughput
        # Between equals, the link that the backend lists first.
        self._order = np.tile(TIE_BREAK * np.log1p(np.arange(setup.links)), (setup.devices, 1))
        self._debt = np.full(setup.devices, -FIRST_CREDIT)
        self._urge_s = np.zeros(setup.devices)
        self._lot = self._rng.random(setup.devices)
        self._stayed_s = np.full(setup.devices, np.inf)

    def note(self, switched: Bools, elapsed_s: float) -> None:
        self._debt = np.maximum(self._debt - elapsed_s * SWITCHES_PER_S, -MOST_CREDIT)
        self._stayed_s += elapsed_s
        if count := np.count_nonzero(switched):
            self._debt = np.minimum(self._debt + switched, MOST_DEBT)
            self._urge_s[switched] = self._stayed_s[switched] = 0
            self._lot[switched] = self._rng.random(count)

    def toll(self, switch_cost_s: Floats) -> Floats:
        """Per link: what a move there costs beyond the margin."""
        return self._dislike * MARGIN_PER_COST_S * switch_cost_s + self._order

    def margin(self, rated: Bools) -> Floats:
        """Per device, for its best rival."""
        margin = np.where(rated, RATED_MARGIN, UNRATED_MARGIN)
        scaled: Floats = (margin + np.exp(self._debt / DEBT_SCALE) * MARGIN_AT_NO_CREDIT) * self._dislike
        return scaled

    def calm(self) -> None:
        """No device has anywhere else to go."""
        self._urge_s.fill(0)

    def feel_urge(self, lead: Floats, elapsed_s: float) -> Bools:
        """`lead` is the best rival's, past the margin. Says which devices want to move."""
        wants = lead > 0.0
        haste = np.minimum(np.maximum(lead, 0.0) * HASTE_PER_LEAD, MOST_HASTE)
        self._urge_s = (self._urge_s + (haste + 1.0) * elapsed_s) * wants
        return wants

    def window_s(self, head_counts: Floats | None, in_use: Ints, *, knows_room: bool) -> Floats:
        """Per device: the longest that it may have to wait. One that is alone need not."""
        window_s = np.where(
            self._stayed_s < SOON_S, WINDOW_S if knows_room else WINDOW_AFTER_A_MOVE_S, WINDOW_S
        )
        if head_counts is not None:
            around_s = np.fmax(head_counts, 0.0).sum(axis=1) * WINDOW_PER_DEVICE_S
            window_s = np.maximum(window_s, np.minimum(around_s, LONGEST_WINDOW_S))
            np.putmask(window_s, head_counts.take(in_use) <= 1.0, 0.0)
        return window_s

    def is_ready(self, window_s: Floats, shared: Bools, estimated: Bools | bool) -> Bools:
        """On a shared radio, the first to move may leave enough for the rest."""
        wait_s = (self._lot * window_s + 1.0) * shared
        ready: Bools = self._urge_s >= np.maximum(wait_s, ESTIMATE_PATIENCE_S * estimated)
        return ready
