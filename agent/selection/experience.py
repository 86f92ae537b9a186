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
from models.qtable import QTable

STATE_GAIN, LINK_GAIN, DISCOUNT = 0.025, 0.011, 0.1
#: A short visit must not condemn a link, least of all one whose fading cannot be seen.
RATED_PRIOR_WORTH_S, UNRATED_PRIOR_WORTH_S = 1.2, 4.0
#: Seconds in a row say much the same, so the first after a return weighs more.
ARRIVAL_GAIN = 0.07
#: Throughput is decided by a link's good seconds, so a dreadful one counts for no more than this.
#: The limit gives way to a surprise, which takes several seconds to build.
WORST_ERROR = -0.7
#: With a PHY rate the radio is accounted for, so a surprise comes from load or backhaul, and those last.
#: With none it is fading, which passes, unless rates have been steady.
RATED_SURPRISE_S, UNRATED_SURPRISE_S = 300.0, 5.0
RATED_BAD_NEWS_GAIN = 0.7
OUTAGE_SURPRISE = -3.0
UNTRIED_BONUS, TRIALS_LAST_S = 1.1, 1000.0


class Experience:
    def __init__(self, table: QTable, outlook: Outlook, *, learns_q: bool) -> None:
        devices, links, states = table.q.shape
        self._table, self._outlook, self._learns_q = table, outlook, learns_q
        self._first_state = states * np.arange(devices * links).reshape(devices, links)
        self.fading = Fading(devices, links)
        self.trials_s = np.zeros((devices, links))
        self._surprise = np.zeros((devices, links))

    def expected(self, state: Ints) -> Floats:
        outlook = self._outlook
        expected = outlook.strength + self.q(state) + self._surprise + ORDINARY
        if outlook.any_unrated:
            expected += self._if_unrated(self.fading.level[:, None])
        return expected

    def q(self, state: Ints) -> Floats:
        return self._table.q.take(self._first_state + state)

    def curiosity(self) -> Floats:
        """Optimism about links that were never tried, or not of late. It takes the place of ε."""
        trials_s = self.trials_s + 1.0
        bonus: Floats = UNTRIED_BONUS / (trials_s * np.sqrt(trials_s))
        if self._outlook.any_unrated:
            bonus += self._if_unrated(self.fading.curiosity())
        return bonus

    def learn(self, lesson: Lesson) -> None:
        """A temporal-difference step for Q; what is still unexplained is the surprise."""
        outlook, place = self._outlook, lesson.place
        first = self._first_state.take(place)
        cell = first + lesson.state
        q, next_q = self._table.q.take(cell), self._table.q.take(first + outlook.state.take(place))
        error = lesson.rate - lesson.strength - q - ORDINARY
        if outlook.any_unrated:
            error -= self.fading.level * ~lesson.rated
        counts = lesson.counts(error)
        surprise = self._surprise.take(place)
        worst = np.minimum(WORST_ERROR, surprise)
        step = counts * ((1 - DISCOUNT) * np.maximum(error, worst) + DISCOUNT * (next_q - q))

        trials_s = self.trials_s.take(place)
        self.trials_s.put(place, trials_s + lesson.exact)
        explained = step * self.fading.learn_level(lesson, step) if outlook.any_unrated else 0.0
        if self._learns_q:
            # The link's other states share in the step, most of all while it is new.
            evidence_s = trials_s + np.where(lesson.rated, RATED_PRIOR_WORTH_S, UNRATED_PRIOR_WORTH_S)
            link_gain = LINK_GAIN + np.maximum(1 / evidence_s, ARRIVAL_GAIN * lesson.arrived)
            link_step, state_step = link_gain * (step - explained), STATE_GAIN * step
            self._table.learn(place, link_step, cell, state_step, int(np.count_nonzero(counts)))
            explained = explained + link_step + state_step
        self._be_surprised(lesson, error - explained, surprise, trials_s)

    def fade(self, elapsed_s: float) -> None:
        self._surprise *= math.exp(-elapsed_s / RATED_SURPRISE_S)
        if self._outlook.any_unrated:
            per_s = self.fading.restless / UNRATED_SURPRISE_S
            self._surprise *= np.exp(self._if_unrated(-elapsed_s * per_s[:, None]))
        self.trials_s *= math.exp(-elapsed_s / TRIALS_LAST_S)

    def note_outage(self, places: Ints) -> None:
        """A station looks well again once the device has left it, so its outage has to be remembered."""
        self._surprise.put(places, OUTAGE_SURPRISE)

    def forget(self, links: Bools) -> None:
        self.fading.forget(links)
        for memory in (self._table.q, self.trials_s, self._surprise):
            memory[links] = 0

    def _be_surprised(self, lesson: Lesson, error: Floats, surprise: Floats, trials_s: Floats) -> None:
        believed = news = error - surprise
        if self._outlook.any_rated:
            believed = np.where(lesson.arrived, news, np.maximum(news, RATED_BAD_NEWS_GAIN * news))
        if self._outlook.any_unrated:
            believed = np.where(lesson.rated, believed, self.fading.believe(lesson, news, trials_s))
        self._surprise.put(lesson.place, surprise + lesson.counts(believed) * believed)

    def _if_unrated(self, figures: Floats) -> Floats:
        return figures * ~self._outlook.rated if self._outlook.any_rated else figures
