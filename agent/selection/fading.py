"""Links with no PHY rate: their scale is unknown, and their rate comes and goes with unseen fading."""

import numpy as np

from agent.selection.lesson import Lesson
from agent.selection.observation import Bools, Floats

LEVEL_SETTLING = 1.3
#: Good news is believed at once. Bad news is often a pause, so it has to go on for a while.
BAD_NEWS_GAIN, WORST_NEWS = 0.16, -3.0
STALE_BONUS, FRESH_FOR_S = 0.7, 60.0
#: Where the log rate moves by much less than this each second, an old measurement is as good as a new one.
RESTLESS, RESTLESS_GAIN, LARGEST_MOVEMENT = 0.2, 0.1, 0.7
#: Even then, a device that keeps wanting more looks at every link in the end.
NEGLECT_PER_S = 1 / 300


class Fading:
    def __init__(self, devices: int, links: int) -> None:
        #: How far such links lie above an ordinary rate. The first measurements set it.
        self.level, self.level_trials_s = np.zeros(devices), np.zeros(devices)
        self._unmeasured_s = np.zeros((devices, links))  # while the device wanted more
        self._last_rate = np.zeros(devices)
        self._movement = np.full(devices, 2 * RESTLESS)
        self.restless = np.ones(devices)  # from 0, where rates are steady, to 1

    def learn_level(self, lesson: Lesson, step: Floats) -> Floats:
        """Returns the share of the step that the level took."""
        unrated = ~lesson.rated
        gain: Floats = unrated / (1 + self.level_trials_s) ** LEVEL_SETTLING
        self.level += gain * step
        self.level_trials_s += lesson.exact & unrated
        return gain

    def believe(self, lesson: Lesson, news: Floats, trials_s: Floats) -> Floats:
        """How much of the news to take in. A link is judged by the better of its last two seconds."""
        change = np.where(lesson.arrived, 0.0, lesson.rate - self._last_rate)
        self._last_rate = lesson.rate
        movement = np.minimum(np.abs(change), LARGEST_MOVEMENT)
        self._movement += lesson.exact * (RESTLESS_GAIN * (movement - self._movement))
        self.restless = np.minimum(self._movement / RESTLESS, 1.0) ** 2
        news = np.maximum(news - np.minimum(change, 0.0), WORST_NEWS)
        unmeasured_s = self._unmeasured_s.take(lesson.place)
        doubt = (1 - BAD_NEWS_GAIN) * np.exp(unmeasured_s / -FRESH_FOR_S) * np.minimum(trials_s, 1.0)
        self._unmeasured_s += lesson.exact[:, None]
        self._unmeasured_s.put(lesson.place, 0.0)
        return news - doubt * np.minimum(news, 0.0)

    def curiosity(self) -> Floats:
        staleness = np.expm1(self._unmeasured_s.T / -FRESH_FOR_S) * (-STALE_BONUS * self.restless)
        bonus: Floats = staleness.T + NEGLECT_PER_S * self._unmeasured_s
        return bonus

    def forget(self, links: Bools) -> None:
        self._unmeasured_s[links] = 0
