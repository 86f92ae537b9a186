"""What a device's own traffic has taught it.

    expected log rate = level + strength + Q[link, state] + surprise

Q is what lasts: how a link in a state differs from what its radio promises. A surprise is recent, and fades.
"""

from dataclasses import dataclass

import numpy as np

from agent.selection.observation import Bools, Floats, Ints
from agent.selection.outlook import ORDINARY, Outlook
from models.qtable import QTable

STATE_GAIN, LINK_GAIN, DISCOUNT = 0.04, 0.008, 0.2
PRIOR_WORTH_S, LEVEL_SETTLING = 1.3, 1.6
#: Seconds in a row say much the same, so the first after a return weighs more.
ARRIVAL_GAIN = 0.1
#: One dreadful second is often a pause, so it counts for no more than this.
WORST_ERROR, WORST_SURPRISE = -1.3, -2.2
#: With a PHY rate the radio is accounted for, so a surprise comes from load or backhaul, and those last.
RATED_SURPRISE_S, RATED_BAD_NEWS_GAIN = 300.0, 0.7
#: Without one it is mostly fading, which passes.
UNRATED_SURPRISE_S, UNRATED_BAD_NEWS_GAIN = 15.0, 0.12
OUTAGE_SURPRISE = -3.0

UNTRIED_BONUS, TRIALS_LAST_S = 0.75, 1000.0
STALE_BONUS, FRESH_FOR_S = 1.0, 28.0
#: Where the log rate moves by much less than this each second, an old measurement is as good as a new one.
RESTLESS = 0.15
#: Even then, a device that keeps wanting more looks at every link in the end.
NEGLECT_PER_S = 1 / 400


@dataclass(frozen=True, slots=True)
class Lesson:
    """What each device's active link did in the last second."""

    place: Ints  # of the link, in a flattened [device, link] array
    rate: Floats  # on the log scale
    exact: Bools  # the device wanted more, so this is all that the link had
    at_least: Bools  # it carried this, and may have had more
    arrived: Bools  # this was the first second on the link

    # As they were when the link was chosen.
    rated: Bools
    strength: Floats
    state: Ints

    def counts(self, error: Floats) -> Bools:
        return self.exact | (self.at_least & (error > 0))


class Experience:
    def __init__(self, table: QTable, *, learns_q: bool) -> None:
        devices, links, states = table.q.shape
        self._table, self._learns_q = table, learns_q
        self._first_state = states * np.arange(devices * links).reshape(devices, links)
        #: A signal says nothing of scale: the first measurements set the level of links with no PHY rate.
        self.level, self.level_trials_s = np.full(devices, ORDINARY), np.zeros(devices)
        self.trials_s = np.zeros((devices, links))
        self.freshness = np.zeros((devices, links))
        self._surprise = np.zeros((devices, links))
        self._neglect = np.zeros((devices, links))
        self._last_rate = np.zeros(devices)
        self._restlessness = np.full(devices, 0.5)

    def expected(self, outlook: Outlook, state: Ints) -> Floats:
        level = np.where(outlook.rated, ORDINARY, self.level[:, None])
        return level + outlook.strength + self.q(state) + self._surprise

    def q(self, state: Ints) -> Floats:
        return self._table.q.take(self._first_state + state)

    def curiosity(self, outlook: Outlook) -> Floats:
        """Optimism about links that were never tried, or not of late. It takes the place of ε."""
        restless = np.minimum(self._restlessness / RESTLESS, 1)[:, None] ** 2
        stale = STALE_BONUS * restless * (1 - self.freshness) + self._neglect
        bonus: Floats = stale * ~outlook.rated + UNTRIED_BONUS / (1 + self.trials_s) ** 1.5
        return bonus

    def learn(self, lesson: Lesson, next_state: Ints) -> None:
        self._learn_lasting(lesson, next_state)
        self._learn_recent(lesson)
        self._neglect += NEGLECT_PER_S * lesson.exact[:, None]
        self._neglect.put(lesson.place, 0)

    def fade(self, elapsed_s: float, outlook: Outlook) -> None:
        self._surprise *= np.where(
            outlook.rated, np.exp(-elapsed_s / RATED_SURPRISE_S), np.exp(-elapsed_s / UNRATED_SURPRISE_S)
        )
        self.freshness *= np.exp(-elapsed_s / FRESH_FOR_S)
        self.trials_s *= np.exp(-elapsed_s / TRIALS_LAST_S)

    def note_outage(self, places: Ints) -> None:
        """A station looks well again once the device has left it, so its outage has to be remembered."""
        self._surprise.put(places, OUTAGE_SURPRISE)

    def forget(self, links: Bools) -> None:
        for memory in (self._table.q, self.trials_s, self._surprise, self.freshness, self._neglect):
            memory[links] = 0

    def _error(self, lesson: Lesson) -> Floats:
        q = self._table.q.take(self._first_state.take(lesson.place) + lesson.state)
        return lesson.rate - np.where(lesson.rated, ORDINARY, self.level) - lesson.strength - q

    def _learn_lasting(self, lesson: Lesson, next_state: Ints) -> None:
        """A temporal-difference step, of which a share goes to the link's other states."""
        q, first = self._table.q, self._first_state.take(lesson.place)
        error = self._error(lesson)
        counts = lesson.counts(error)
        ahead = q.take(first + next_state) - q.take(first + lesson.state)
        step = counts * ((1 - DISCOUNT) * np.maximum(error, WORST_ERROR) + DISCOUNT * ahead)

        trials_s = self.trials_s.take(lesson.place)
        level_gain = ~lesson.rated / (1 + self.level_trials_s) ** LEVEL_SETTLING
        self.level += level_gain * step
        self.level_trials_s += lesson.exact & ~lesson.rated
        self.trials_s.put(lesson.place, trials_s + lesson.exact)
        if self._learns_q:
            link_gain = np.maximum(1 / (PRIOR_WORTH_S + trials_s), ARRIVAL_GAIN * lesson.arrived)
            link_gain = (LINK_GAIN + link_gain) * (1 - level_gain)
            q.reshape(-1, q.shape[2])[lesson.place] += (link_gain * step)[:, None]
            q.reshape(-1)[first + lesson.state] += STATE_GAIN * step
            self._table.updates += int(np.count_nonzero(counts))

    def _learn_recent(self, lesson: Lesson) -> None:
        surprise, freshness = self._surprise.take(lesson.place), self.freshness.take(lesson.place)
        change = (lesson.rate - self._last_rate) * ~lesson.arrived
        self._last_rate = lesson.rate
        news = self._error(lesson) - surprise
        # A fading link is judged by the better of its last two seconds.
        news = np.where(lesson.rated, news, np.maximum(news - np.minimum(change, 0), WORST_SURPRISE))
        counts = lesson.counts(news)
        doubt = np.where(lesson.rated, 1 - RATED_BAD_NEWS_GAIN, 1 - UNRATED_BAD_NEWS_GAIN) * (news < 0)
        self._surprise.put(lesson.place, surprise + counts * (1 - doubt * freshness) * news)
        self.freshness.put(lesson.place, freshness + counts * (1 - freshness) / 2)
        self._restlessness += lesson.exact * 0.1 * (np.minimum(np.abs(change), 1) - self._restlessness)
