"""Links with no PHY rate: their scale is unknown, and their rate comes and goes with unseen fading."""

import numpy as np

from agent.selection.lesson import Lesson
from agent.selection.observation import Floats

LEVEL_SETTLING = 0.6
#: Where the log rate moves by much less than this each second, an old measurement is as good as a new one.
RESTLESS, RESTLESS_GAIN, LEAST_RESTLESS = 0.23, 0.032, 0.013
FIRST_MOVEMENT, LARGEST_MOVEMENT = 0.2, 1.0
#: Below this restlessness, a surprise becomes part of what lasts, by this share a second.
STEADY, SETTLING_GAIN = 0.1, 0.02
#: For restless links: how long a surprise lasts, and the variance of one second's measurement.
SURPRISE_S, NOISE = 8.5, 0.2
#: Good news is believed at once. Bad news is often a pause, so it counts for more the longer it goes on,
#: and on arrival, when there is nothing else to go by.
WORST_NEWS, WORSE_ON_ARRIVAL, WORSE_PER_SQUARE_S = 0.42, 0.32, 0.013
#: A link whose rate swings widely is the likelier to be better now than when it was left.
WILDNESS_PER_SURPRISE, WILDNESS_GAIN = 0.3, 0.075


class Fading:
    def __init__(self, devices: int, links: int) -> None:
        #: How far such links lie above an ordinary rate. The first measurements set it.
        self.level, self.level_trials_s = np.zeros(devices), np.zeros(devices)
        self.wildness = np.zeros((devices, links))
        self._last_rate = np.full(devices, np.nan)
        self._movement = np.full(devices, FIRST_MOVEMENT)
        self._restless = np.ones(devices)  # from nearly 0, where rates are steady, to about 1
        self.passing_per_s = self._restless / SURPRISE_S
        self._falling_s = np.zeros(devices)

    def temper(self, lesson: Lesson, news: Floats, rated_noise: float) -> tuple[Floats, Floats]:
        """Returns the news that the level leaves and that is worth believing, and its noise."""
        unrated = ~lesson.rated
        news = news - self.level * unrated
        step = news * (lesson.counts(news) & unrated) * (self.level_trials_s + 1.0) ** -LEVEL_SETTLING
        self.level += step
        news -= step
        measured = lesson.exact & unrated
        self.level_trials_s += measured
        self._follow_movement(np.where(measured, lesson.rate, np.nan), lesson)

        falling_s = self._falling_s * ~lesson.arrived
        worse = np.where(lesson.arrived, WORSE_ON_ARRIVAL, falling_s * falling_s * WORSE_PER_SQUARE_S)
        worst = -WORST_NEWS - worse
        doubted = (news < worst) & measured
        self._falling_s = (falling_s + 1.0) * doubted
        return np.where(doubted, worst, news), np.where(unrated, self._restless * NOISE, rated_noise)

    def note_surprise(self, lesson: Lesson, surprise: Floats) -> None:
        wildness = self.wildness.take(lesson.place)
        change = np.abs(surprise) * WILDNESS_PER_SURPRISE - wildness
        self.wildness.put(lesson.place, wildness + change * lesson.exact * WILDNESS_GAIN)

    def settling(self, lesson: Lesson) -> Floats:
        """The share of a surprise that has just proved to last, because the rate holds steady."""
        steady = (self._restless < STEADY) & lesson.exact & ~lesson.rated
        return np.where(steady, SETTLING_GAIN, 0.0)

    def _follow_movement(self, rate: Floats, lesson: Lesson) -> None:
        movement = np.minimum(np.abs(rate - self._last_rate), LARGEST_MOVEMENT)
        self._last_rate = rate
        gain = np.maximum(1.0 / (self.level_trials_s + 2.0), RESTLESS_GAIN)
        known = (movement >= 0.0) & ~lesson.arrived
        np.putmask(self._movement, known, self._movement + gain * (movement - self._movement))
        self._restless = np.square(np.minimum(self._movement / RESTLESS, 1.0)) + LEAST_RESTLESS
        self.passing_per_s = self._restless / SURPRISE_S
