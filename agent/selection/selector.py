"""A policy inside its guard: the one decision path of the simulator, replay and the daemon."""

import numpy as np

from agent.selection.guard import Guard, Limits
from agent.selection.learning import LearningPolicy
from agent.selection.observation import Observation
from agent.selection.policy import Decision, PolicyError, Setup
from agent.selection.reasons import Reason
from agent.selection.registry import BASELINES, make_policy


class Selector:
    """A `live` one steers a real device: no policy is spared any rule, and refits are left to the caller."""

    #: What the guard allowed at the last decision.
    limits: Limits

    def __init__(self, name: str, setup: Setup, *, live: bool = False) -> None:
        self.policy = make_policy(name, setup, live=live)
        #: The last fault of a user's policy.
        self.fault: str | None = None
        self._guard = Guard(setup, as_defined=name in BASELINES and not live)
        self._live = live

    def decide(self, seen: Observation) -> Decision:
        policy = self.policy
        if not self._live and isinstance(policy, LearningPolicy) and (refit := policy.table.refit_job()):
            policy.table.adopt(refit())
        self.limits = self._guard.limits(seen)
        try:
            wanted = policy.decide(seen, self.limits.allowed)
        except PolicyError as error:
            self.fault = str(error)
            kept = self._guard.check(seen, self.limits, seen.active, Reason.POLICY_FAILED)
            return Decision(kept.link, np.where(kept.link == seen.active, Reason.POLICY_FAILED, kept.reason))
        return self._guard.check(seen, self.limits, wanted, policy.reason)
