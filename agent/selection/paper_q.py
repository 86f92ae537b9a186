"""The learner of Pérez, Jayaweera and Lane, "Machine Learning Aided Cognitive RAT Selection", as written."""

import numpy as np

from agent.selection.learning import Appraisal, LearningPolicy
from agent.selection.observation import Bools, Floats, Ints, Observation
from agent.selection.policy import Setup, best
from agent.selection.reasons import Reason
from agent.selection.rules import any_of, reachable, sinr_or_signal
from models.qtable import TableSize

LEARNING_RATE, DISCOUNT = 0.3, 0.7
EXPLORE_BEFORE_CONVERGENCE, EXPLORE_AFTER = 0.35, 0.1
#: The paper's δ. It has converged once Q changes by less than this, on average over `SETTLING_STEPS`.
CONVERGED_BELOW, SETTLING_STEPS = 0.01, 100
#: The paper leaves g, h and c open. Here they are linear, and g has its scale of 0.001 per Mbit/s.
PER_MBPS, PER_RTT_MS, PER_HANDOVER = 1e-3, 2e-5, 2e-3


class PaperQ(LearningPolicy):
    FEATURES = ("link", "sinr_db", "airtime")

    def __init__(self, setup: Setup) -> None:
        super().__init__(
            setup, TableSize(len(self.FEATURES), min_states=1, max_states=48, history=600, exemplars=300)
        )
        self._rows = np.arange(setup.devices)
        self._features = np.zeros((setup.devices, len(self.FEATURES)))
        self._state = np.zeros(setup.devices, np.int64)
        self._states_known: object = self.states
        self._last_link = np.full(setup.devices, -1)
        self._q_change = np.full(setup.devices, 10 * CONVERGED_BELOW)

    def decide(self, seen: Observation, allowed: Bools) -> Ints:
        if seen.renewed is not None:
            self.table.q[seen.renewed] = 0
        if self._states_known is not self.states:
            self._states_known, self._state = self.states, self.states.classify(self._rows, self._features)
        active = self._rows, seen.active
        self._features = np.nan_to_num(
            np.stack([seen.active, sinr_or_signal(seen)[active], seen.load_airtime[active]], axis=1)
        )
        self.table.remember(self._features)
        state = self.states.classify(self._rows, self._features)
        self._learn(seen, self.table.q[self._rows, :, state].max(axis=1))
        self._state, self._last_link = state, seen.active.copy()

        among, rng = reachable(seen, allowed), self.setup.rng
        epsilon = np.where(self._q_change < CONVERGED_BELOW, EXPLORE_AFTER, EXPLORE_BEFORE_CONVERGENCE)
        explores = rng.random(len(state)) < epsilon
        self.reason = np.where(explores, Reason.EXPLORING, Reason.BETTER_LINK)
        tie_break = 1e-12 * np.fmax(sinr_or_signal(seen), -1000)
        greedy = best(self.table.q[self._rows, :, state] + tie_break, among)
        return np.where(among.any(axis=1), np.where(explores, any_of(among, rng), greedy), seen.active)

    def _learn(self, seen: Observation, best_next_q: Floats) -> None:
        acted = (self._last_link >= 0) & (seen.active >= 0)
        taken = self._rows, seen.active, self._state
        change = acted * LEARNING_RATE * (self._reward(seen) + DISCOUNT * best_next_q - self.table.q[taken])
        self.table.q[taken] += change
        self.table.updates += int(acted.sum())
        self._q_change += (np.abs(change) - self._q_change) / SETTLING_STEPS

    def _reward(self, seen: Observation) -> Floats:
        profile = self.setup.profile
        reward: Floats = np.maximum(
            profile.throughput * PER_MBPS * seen.throughput_mbps
            - profile.latency * PER_RTT_MS * np.fmax(seen.rtt_ms[self._rows, seen.active], 0)
            - profile.handovers * PER_HANDOVER * (seen.active != self._last_link),
            0,
        )
        return reward

    def state_in_use(self) -> Ints:
        return self._state

    def appraise(self, seen: Observation) -> Appraisal:
        state = self.states.classify(self._rows, self._features)
        q = self.table.q[self._rows, :, state]
        return Appraisal(np.broadcast_to(state[:, None], q.shape), q, q, np.full(q.shape, np.nan))
