"""What a device's own traffic has taught it.

    expected log rate = ordinary + strength + Q[link, state] + surprise

Q is what lasts: how a link in a state differs from what its radio promises. A surprise is recent, and fades.
"""

import math

import numpy as np

from agent.selection.fading import Fading
from agent.selection.lesson import Lesson
from agent.selection.observation import Bools, Floats, Ints
from agent.selection.outlook import ORDINARY, Outlook
from agent.selection.uncertainty import Uncertainty
from models.qtable import QTable

STATE_GAIN, DISCOUNT = 0.015, 0.1
#: With a PHY rate the radio is accounted for, so a surprise comes from load or backhaul, and those last.
RATED_SURPRISE_S, RATED_NOISE = 130.0, 0.03
OUTAGE_SURPRISE = -2.5
#: A link is hoped to lie this many standard deviations above its expectation.
RATED_OPTIMISM, UNRATED_OPTIMISM = 0.35, 1.13
RATED_UNTRIED_BONUS, UNRATED_UNTRIED_BONUS, TRIALS_LAST_S = 0.1, 0.75, 1000.0
#: A bad Q is doubted once the trials behind it have faded below this, which takes an hour or two.
FORGIVEN_BELOW_S = 0.1


class Experience:
    def __init__(self, table: QTable, outlook: Outlook, *, learns_q: bool) -> None:
        devices, links, states = table.q.shape
        self._table, self._outlook, self._learns_q = table, outlook, learns_q
        self._first_state = states * np.arange(devices * links).reshape(devices, links)
        self.fading = Fading(devices, links)
        self.trials_s = np.zeros((devices, links))
        self._surprise = np.zeros((devices, links))
        self._uncertainty = Uncertainty(devices, links)

    def expected(self, state: Ints) -> Floats:
        outlook = self._outlook
        expected = outlook.strength + self.q(state) + self._surprise + ORDINARY
        if outlook.any_unrated:
            expected += self._by_kind(0.0, self.fading.level[:, None])
        return expected

    def q(self, state: Ints) -> Floats:
        return self._table.q.take(self._first_state + state)

    def curiosity(self, in_use: Ints) -> Floats:
        """How much more there is to hope of each link than of the one in use. It takes the place of ε."""
        bonus = self._uncertainty.spread() * self._by_kind(
            RATED_OPTIMISM, self.fading.wildness + UNRATED_OPTIMISM
        )
        bonus += self._by_kind(RATED_UNTRIED_BONUS, UNRATED_UNTRIED_BONUS) / (self.trials_s + 1.0)
        q = self.q(self._outlook.state)
        shortfall = np.maximum(np.maximum(q.take(in_use), 0.0)[:, None] - q, 0.0)
        bonus += shortfall * np.exp(self.trials_s / -FORGIVEN_BELOW_S)
        return bonus - bonus.take(in_use)[:, None]

    def learn(self, lesson: Lesson) -> None:
        """Shares the news between the surprise and the link's Q, then takes a temporal-difference step."""
        place, table = lesson.place, self._table
        first = self._first_state.take(place)
        cell = first + lesson.state
        q, surprise = table.q.take(cell), self._surprise.take(place)
        news = lesson.rate - lesson.strength - q - surprise - ORDINARY
        noise: Floats | float = RATED_NOISE
        if self._outlook.any_unrated:
            news, noise = self.fading.temper(lesson, news, RATED_NOISE)
        counts = lesson.counts(news)
        news *= counts
        passing, lasting = self._uncertainty.measure(place, noise, lesson.exact) * news
        if self._outlook.any_unrated:
            settled = surprise * self.fading.settling(lesson)
            passing, lasting = passing - settled, lasting + settled
        if self._learns_q:
            ahead = (table.q.take(first + self._outlook.state.take(place)) - q) * counts
            state_step = news * STATE_GAIN + ahead * (STATE_GAIN * DISCOUNT)
            table.learn(place, lasting, cell, state_step, int(np.count_nonzero(counts)))
        else:
            passing += lasting
        surprise += passing
        self._surprise.put(place, surprise)
        if self._outlook.any_unrated:
            self.fading.note_surprise(lesson, surprise)
        self.trials_s.put(place, self.trials_s.take(place) + lesson.exact)

    def fade(self, elapsed_s: float) -> None:
        left = np.exp(self._by_kind(1 / RATED_SURPRISE_S, self.fading.passing_per_s[:, None]) * -elapsed_s)
        self._surprise *= left
        self._uncertainty.fade(left, elapsed_s)
        self.trials_s *= math.exp(-elapsed_s / TRIALS_LAST_S)

    def note_outage(self, places: Ints) -> None:
        """A station looks well again once the device has left it, so its outage has to be remembered."""
        self._surprise.put(places, OUTAGE_SURPRISE)

    def note_rated(self, links: Bools) -> None:
        self._uncertainty.reset(links, rated=True)

    def forget(self, links: Bools) -> None:
        self._uncertainty.reset(links, rated=False)
        for memory in (self._table.q, self.trials_s, self._surprise, self.fading.wildness):
            memory[links] = 0

    def _by_kind(self, rated: float, unrated: Floats | float) -> Floats | float:
        if self._outlook.any_unrated and self._outlook.any_rated:
            return np.where(self._outlook.rated, rated, unrated)
        return unrated if self._outlook.any_unrated else rated
