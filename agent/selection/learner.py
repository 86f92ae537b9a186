"""The default policy. It predicts what each link would give, and moves when a rival is clearly better."""

import numpy as np

from agent.selection.experience import Experience, Lesson
from agent.selection.hints import Broadcasts, Estimates
from agent.selection.learning import Appraisal, LearningPolicy
from agent.selection.observation import NO_LINK, Bools, Floats, Ints, Observation
from agent.selection.outlook import FEATURES, FLOOR_MBPS, Outlook, log_rate
from agent.selection.policy import Setup
from agent.selection.reasons import Reason
from agent.selection.restraint import Restraint
from models.qtable import TableSize
from radio_backends.contract import Health

SIZE = TableSize(len(FEATURES), min_states=12, max_states=20, history=256, exemplars=56)
ONE_STATE = TableSize(len(FEATURES), min_states=1, max_states=1, history=3, exemplars=3)
#: Events call for decisions at any moment, but a lesson takes about a second of traffic.
SHORTEST_LESSON_S, SETTLED_AFTER_S = 0.75, 3.0
ORDINARY_RTT_MS, RTT_GAIN, RTT_LASTS_S = 50.0, 0.5, 300.0
DOWN, EXPLORING, BETTER_LINK = int(Health.DOWN), int(Reason.EXPLORING), int(Reason.BETTER_LINK)


class Learner(LearningPolicy):
    FEATURES = FEATURES

    def __init__(self, setup: Setup, *, states: bool = True, q: bool = True, broadcasts: bool = True) -> None:
        super().__init__(setup, SIZE if states else ONE_STATE)
        shape = (setup.devices, setup.links)
        self._outlook = Outlook(*shape)
        self._experience = Experience(self.table, learns_q=q)
        self._broadcasts, self._hears_broadcasts = Broadcasts(*shape), broadcasts
        self._estimates = Estimates(*shape)
        self._restraint = Restraint(setup)
        self._rtt_ms = np.full(shape, ORDINARY_RTT_MS)

        self._place = self._first_link = np.arange(setup.devices) * setup.links
        self._last_link = np.full(setup.devices, NO_LINK)
        self._last_costs_s = np.zeros(shape)
        self._joined_s, self._join_cost_s = np.zeros(setup.devices), np.zeros(setup.devices)
        self._decided_s: float | None = None
        self._taught_s = -np.inf

    def decide(self, seen: Observation, allowed: Bools) -> Ints:
        elapsed_s = 0.0 if self._decided_s is None else max(seen.now_s - self._decided_s, 0.0)
        self._decided_s, in_use = seen.now_s, seen.in_use()
        if seen.renewed is not None and seen.renewed.any():
            self._forget(seen.renewed)
        self._follow_link(seen, elapsed_s)
        self._take_in(seen, in_use, allowed, elapsed_s)
        return self._choose(seen, in_use, allowed, elapsed_s)

    def state_in_use(self) -> Ints:
        return self._outlook.state.take(self._place)

    def appraise(self, seen: Observation) -> Appraisal:
        state = self._outlook.classify(self.states, seen.health >= DOWN)
        expected = self._expected(seen.in_use(), state, curiosity=0.0)
        mbps = np.where(seen.health > DOWN, np.maximum(np.exp(expected) - FLOOR_MBPS, 0), np.nan)
        return Appraisal(state, self._experience.q(state), self._value(expected), mbps)

    def lasting(self) -> dict[str, Floats]:
        known = self._experience
        return {"level": known.level, "level_trials_s": known.level_trials_s, "trials_s": known.trials_s}

    def _follow_link(self, seen: Observation, elapsed_s: float) -> None:
        """The link that was really used gets the credit, whatever was chosen."""
        self._place = self._first_link + np.maximum(seen.active, 0)
        moved = seen.active != self._last_link
        self._joined_s[moved] = seen.now_s - elapsed_s
        np.copyto(self._join_cost_s, self._last_costs_s.take(self._place), where=moved)
        self._restraint.note(moved & (self._last_link >= 0), elapsed_s)
        self._last_link, self._last_costs_s = seen.active.copy(), seen.switch_cost_s.copy()

    def _take_in(self, seen: Observation, in_use: Bools, allowed: Bools, elapsed_s: float) -> None:
        outlook, experience, place = self._outlook, self._experience, self._place
        outage = (seen.health.take(place) == DOWN) & (seen.phy_mbps.take(place) > 0) & (seen.active >= 0)
        lesson = self._lesson(seen, ~outage)
        outlook.update(seen)
        outlook.state = outlook.classify(self.states, allowed | in_use)
        if (seen.active >= 0).any():
            self.table.remember(outlook.features.reshape(len(FEATURES), -1).take(place, axis=1).T)
        if lesson:
            experience.learn(lesson, outlook.state.take(place))
            self._broadcasts.check(lesson)
            if self._estimates.known is not None:
                settled = seen.now_s - self._joined_s >= SETTLED_AFTER_S
                self._estimates.check(lesson, experience.expected(outlook, outlook.state), settled)
        experience.note_outage(place[outage])
        experience.fade(elapsed_s, outlook)
        if self._hears_broadcasts:
            self._broadcasts.hear(seen, in_use)
        self._estimates.hear(seen, in_use, elapsed_s)
        self._rtt_ms += (1 - np.exp(-elapsed_s / RTT_LASTS_S)) * (ORDINARY_RTT_MS - self._rtt_ms)
        np.add(
            self._rtt_ms, RTT_GAIN * (seen.rtt_ms - self._rtt_ms), out=self._rtt_ms, where=seen.rtt_ms >= 0
        )

    def _lesson(self, seen: Observation, usable: Bools) -> Lesson | None:
        if seen.now_s - self._taught_s < SHORTEST_LESSON_S:
            return None
        self._taught_s = seen.now_s
        outlook, place, on_link_s = self._outlook, self._place, seen.now_s - self._joined_s
        usable = usable & (seen.active >= 0) & (on_link_s >= SHORTEST_LESSON_S)
        arrived = on_link_s < 2 * SHORTEST_LESSON_S
        served = np.maximum(1 - arrived * self._join_cost_s, 0.5)
        return Lesson(
            place=place,
            rate=log_rate(seen.throughput_mbps / served),
            exact=usable & seen.backlogged,
            at_least=usable & (seen.throughput_mbps > 0),
            arrived=arrived,
            rated=outlook.rated.take(place),
            strength=outlook.strength.take(place),
            state=outlook.state.take(place),
        )

    def _expected(self, in_use: Bools, state: Ints, curiosity: Floats | float) -> Floats:
        """Hints are for the links that the device is not measuring itself."""
        own = self._experience.expected(self._outlook, state)
        rivals = self._estimates.revise(self._broadcasts.revise(own + curiosity), own, in_use)
        return np.where(in_use, own, rivals)

    def _value(self, expected: Floats) -> Floats:
        profile = self.setup.profile
        delay: Floats = np.log1p(self._rtt_ms / ORDINARY_RTT_MS)
        return profile.throughput * expected - profile.latency * delay

    def _choose(self, seen: Observation, in_use: Bools, allowed: Bools, elapsed_s: float) -> Ints:
        outlook, place = self._outlook, self._place
        value = self._value(self._expected(in_use, outlook.state, self._experience.curiosity(outlook)))
        score = np.where(allowed, value - ~in_use * self._restraint.margin(seen, outlook.rated), -np.inf)
        best = score.argmax(axis=1)
        best_place = self._first_link + best
        may_stay = allowed.take(place) & (seen.active >= 0)
        lead = np.where(may_stay, score.take(best_place) - value.take(place), 0)

        known = self._estimates.known
        estimated = np.zeros_like(may_stay) if known is None else known.take(best_place)
        crowd = seen.load_devices.take(place) if self._hears_broadcasts else np.full(len(place), np.nan)
        waits = self._restraint.hesitates(lead, elapsed_s, crowd, outlook.rated.take(place), estimated)
        untried = (self._experience.trials_s.take(best_place) < 1) & ~estimated
        self.reason = np.where(untried, EXPLORING, BETTER_LINK)
        return np.where(may_stay & waits, seen.active, best)

    def _forget(self, links: Bools) -> None:
        self._experience.forget(links)
        self._broadcasts.forget(links)
        self._estimates.forget(links)
        self._rtt_ms[links] = ORDINARY_RTT_MS
