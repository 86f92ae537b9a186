"""The default policy: it predicts what each link would give, and learns from its errors."""

import numpy as np

from agent.selection.learning import Appraisal, LearningPolicy
from agent.selection.observation import Bools, Floats, Ints, Observation
from agent.selection.policy import Setup, best
from agent.selection.reasons import Reason
from models.qtable import TableSize


class Learner(LearningPolicy):
    FEATURES = ("log_prior_mbps", "log_demand_mbps")

    def __init__(self, setup: Setup, *, states: bool = True, q: bool = True, broadcasts: bool = True) -> None:
        super().__init__(setup, TableSize(2, max_states=16 if states else 1, history=256, exemplars=48))
        self._rows = np.arange(setup.devices)
        self._recent = np.zeros((setup.devices, setup.links))
        self._lasting = np.zeros((setup.devices, setup.links))
        self._last_s: float | None = None
        self._q_rate = 0.03 * q
        self.reason = Reason.BETTER_LINK

    def decide(self, seen: Observation, allowed: Bools) -> Ints:
        elapsed_s = 0.0 if self._last_s is None else seen.now_s - self._last_s
        self._last_s = seen.now_s
        self._recent *= np.exp(-elapsed_s / 300)
        view, active = self.appraise(seen), (self._rows, seen.active)
        self._state = view.state[active]
        self.table.remember(self._features[active])
        error = (np.log1p(seen.throughput_mbps) - view.value[active]) * min(elapsed_s, 1)
        error *= (seen.active >= 0) & (seen.backlogged | (seen.throughput_mbps > 0))
        level = self._features[:, 0, 1]
        self._recent[active] += 0.3 * error / level
        self._lasting[active] += 0.02 * error / level
        self.table.q[(*active, self._state)] += self._q_rate * error
        self.table.updates += int(np.count_nonzero(error))
        margin = 0.15 + 0.2 * level[:, None] * seen.switch_cost_s
        return best(view.value - margin * ~seen.in_use(), allowed)

    def state_in_use(self) -> Ints:
        return self._state

    def appraise(self, seen: Observation) -> Appraisal:
        prior = np.nan_to_num(np.fmin(seen.capacity_mbps, 0.3 * seen.phy_mbps), nan=30)
        rate = seen.throughput_mbps
        demand = np.where(seen.backlogged, np.maximum(2 * rate, 4), np.where(rate > 0, rate, 8))[:, None]
        level = np.log1p(np.broadcast_to(demand, prior.shape))
        self._features = np.stack([np.log1p(prior), level], axis=2)
        devices = np.repeat(self._rows, prior.shape[1])
        state = self.states.classify(devices, self._features.reshape(-1, 2)).reshape(prior.shape)
        q: Floats = np.take_along_axis(self.table.q, state[:, :, None], axis=2)[:, :, 0]
        value = np.log1p(np.minimum(demand, prior)) + (self._recent + self._lasting) * level + q
        return Appraisal(state, q, value, np.expm1(value))
