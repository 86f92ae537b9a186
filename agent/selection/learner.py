"""The default policy. It predicts what each link would give, and moves when a rival is clearly better.

Its cost lies in the number of numpy calls, not in their size, so steps that no link needs are skipped.
"""

import math

import numpy as np

from agent.selection.experience import Experience
from agent.selection.hints import Broadcasts, Crowds, Estimates
from agent.selection.learning import Appraisal, LearningPolicy
from agent.selection.lesson import Attachment, Lesson
from agent.selection.observation import Bools, Floats, Ints, Observation
from agent.selection.outlook import DOWN, FEATURES, FLOOR_MBPS, Outlook
from agent.selection.policy import Setup
from agent.selection.reasons import Reason
from agent.selection.restraint import Restraint
from models.qtable import TableSize

SIZE = TableSize(len(FEATURES), min_states=12, max_states=20, history=256, exemplars=48)
ONE_STATE = TableSize(len(FEATURES), min_states=1, max_states=1, history=3, exemplars=3)
SETTLED_AFTER_S = 3.0
AIRTIME_WEIGHT = 0.35
ORDINARY_RTT_MS, RTT_GAIN, RTT_LASTS_S = 50.0, 0.5, 300.0
EXPLORING, BETTER_LINK = int(Reason.EXPLORING), int(Reason.BETTER_LINK)


class Learner(LearningPolicy):
    FEATURES = FEATURES

    def __init__(self, setup: Setup, *, states: bool = True, q: bool = True, broadcasts: bool = True) -> None:
        super().__init__(setup, SIZE if states else ONE_STATE)
        shape = (setup.devices, setup.links)
        self._attachment, self._outlook = Attachment(*shape), Outlook(*shape)
        self._experience = Experience(self.table, self._outlook, learns_q=q)
        self._broadcasts, self._hears_broadcasts = Broadcasts(*shape), broadcasts
        self._crowds, self._estimates = Crowds(), Estimates(*shape)
        self._restraint = Restraint(setup)
        self._delay = np.zeros(shape)  # what each link's round trip costs, beyond an ordinary one
        self._decided_s = math.inf

    def decide(self, seen: Observation, allowed: Bools) -> Ints:
        elapsed_s, self._decided_s = max(seen.now_s - self._decided_s, 0.0), seen.now_s
        if seen.renewed is not None and np.count_nonzero(seen.renewed):
            self._forget(seen.renewed)
        in_use = seen.in_use()
        self._attachment.follow(seen, elapsed_s)
        self._restraint.note(self._attachment.switched, elapsed_s)
        if self._hears_broadcasts:
            self._crowds.hear(seen, in_use)
        lesson = self._attachment.lesson(seen, self._outlook)
        self._learn(seen, lesson, allowed | in_use, elapsed_s)
        if self._hears_broadcasts:
            self._broadcasts.hear(seen, in_use, lesson)
        self._estimates.hear(seen, in_use, self._crowds.share, elapsed_s)
        self._time_round_trips(seen.rtt_ms, elapsed_s)
        if not np.count_nonzero(allowed != in_use):
            self._restraint.calm()
            return self._attachment.link
        return self._choose(seen, allowed, elapsed_s)

    def state_in_use(self) -> Ints:
        return self._outlook.state.take(self._attachment.place)

    def appraise(self, seen: Observation) -> Appraisal:
        state = self._outlook.classify(self.states, seen.health >= DOWN)
        own = self._experience.expected(state)
        expected = np.where(seen.in_use(), own, self._as_rivals(own, own))
        mbps = np.where(seen.health > DOWN, np.maximum(np.exp(expected) - FLOOR_MBPS, 0), np.nan)
        value = self.setup.profile.throughput * expected - self._costs()
        return Appraisal(state, self._experience.q(state), value, mbps)

    def lasting(self) -> dict[str, Floats]:
        fading = self._experience.fading
        return {
            "level": fading.level,
            "level_trials_s": fading.level_trials_s,
            "trials_s": self._experience.trials_s,
        }

    def _learn(self, seen: Observation, lesson: Lesson | None, of_interest: Bools, elapsed_s: float) -> None:
        attachment, outlook, experience = self._attachment, self._outlook, self._experience
        if (newly_rated := outlook.update(seen, self._crowds.share)) is not None:
            experience.note_rated(newly_rated)
        outlook.state = outlook.classify(self.states, of_interest)
        if np.count_nonzero(attachment.linked):
            self.table.remember(outlook.features(attachment.place))
        if lesson:
            experience.learn(lesson)
            if self._estimates.known is not None:
                settled = lesson.exact & (attachment.joined_s <= seen.now_s - SETTLED_AFTER_S)
                self._estimates.check(lesson.place[settled], lambda: experience.expected(outlook.state))
        if (outages := attachment.outages(seen)) is not None:
            experience.note_outage(outages)
        experience.fade(elapsed_s)

    def _time_round_trips(self, rtt_ms: Floats, elapsed_s: float) -> None:
        self._delay *= math.exp(-elapsed_s / RTT_LASTS_S)
        (places,) = (rtt_ms >= 0.0).ravel().nonzero()
        if len(places):
            now = np.log(0.5 + rtt_ms.take(places) * (0.5 / ORDINARY_RTT_MS))
            gain = RTT_GAIN * self.setup.profile.latency
            self._delay.put(places, (1 - RTT_GAIN) * self._delay.take(places) + gain * now)

    def _as_rivals(self, own: Floats, hoped: Floats) -> Floats:
        """Hints are for the links that the device is not measuring itself."""
        return self._estimates.revise(self._broadcasts.revise(hoped), own, self._attachment.place)

    def _costs(self) -> Floats:
        """Delay, and what the device takes from the others on a station: more with a slow radio."""
        outlook, costs = self._outlook, self._delay + self._broadcasts.burden
        if outlook.any_rated:
            costs -= AIRTIME_WEIGHT * np.minimum(outlook.strength, 0.0) * outlook.rated
        return costs

    def _choose(self, seen: Observation, allowed: Bools, elapsed_s: float) -> Ints:
        outlook, restraint, attachment = self._outlook, self._restraint, self._attachment
        place, weight = attachment.place, self.setup.profile.throughput
        own = self._experience.expected(outlook.state)
        rivals = weight * self._as_rivals(own, own + self._experience.curiosity(place))
        costs = self._costs()
        rivals -= costs + restraint.toll(seen.switch_cost_s)
        rivals[~allowed] = -np.inf
        rivals.put(place[attachment.linked], -np.inf)
        best = rivals.argmax(axis=1)
        there = attachment.first_place + best

        here = weight * own.take(place) - costs.take(place)
        lead = rivals.take(there) - here - restraint.margin(outlook.rated.take(there))
        must_move = ~(allowed.take(place) & attachment.linked)
        wants = restraint.feel_urge(lead, elapsed_s)
        if not np.count_nonzero(wants | must_move):
            return attachment.link

        estimated = self._estimates.known is not None and self._estimates.known.take(there)
        head_counts = seen.load_devices if self._hears_broadcasts else None
        knows_room = self._broadcasts.any_heard and self._crowds.share is None
        window_s = restraint.window_s(head_counts, place, knows_room=knows_room)
        ready = wants & restraint.is_ready(window_s, outlook.rated.take(place), estimated)
        known = (self._experience.trials_s.take(there) > 0.5) | estimated
        self.reason = np.where(known, BETTER_LINK, EXPLORING)
        return np.where(ready | must_move, best, attachment.link)

    def _forget(self, links: Bools) -> None:
        for part in (self._outlook, self._experience, self._broadcasts, self._crowds, self._estimates):
            part.forget(links)
        self._delay[links] = 0
