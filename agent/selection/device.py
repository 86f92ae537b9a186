"""One real device's selection: a backend's samples in, a named link out. A batch of one."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from agent.selection.columns import MAX_NETWORKS, Columns
from agent.selection.guard import BARRED
from agent.selection.learning import LearningPolicy
from agent.selection.observation import NO_LINK, Observation
from agent.selection.policy import Setup
from agent.selection.profiles import PROFILES
from agent.selection.reasons import Reason
from agent.selection.samples import observe
from agent.selection.selector import Selector
from agent.selection.settings import SelectionSettings
from agent.selection.snapshot import Snapshot, restore_snapshot, take_snapshot
from agent.selection.verdicts import LinkVerdict, verdicts
from models.qtable import Refit
from radio_backends.contract import Health, Link, Sample
from radio_backends.load import StationLoad

FIRST_BACK_OFF_S, LAST_BACK_OFF_S = 5.0, 600.0


@dataclass(frozen=True, slots=True)
class Choice:
    link: str | None
    reason: Reason
    state: int | None = None
    detail: str | None = None


class DeviceSelector:
    def __init__(self, settings: SelectionSettings, rng: np.random.Generator) -> None:
        setup = Setup(1, MAX_NETWORKS, rng, PROFILES[settings.profile], settings.adequate_mbps)
        self._policy_name = settings.policy
        self._selector = Selector(settings.policy, setup, live=True)
        policy = self._selector.policy
        self.learner = policy if isinstance(policy, LearningPolicy) else None
        self._columns = Columns()
        self._links: dict[int, Link] = {}
        self._seen = Observation.blank(1, MAX_NETWORKS)
        self._choice = Choice(None, Reason.NO_LINK)
        self._back_off_s = np.zeros(MAX_NETWORKS)
        self._avoid_until_s = np.full(MAX_NETWORKS, -np.inf)
        self.pinned: str | None = None

    def decide(self, sample: Sample, loads: Mapping[str, StationLoad], now_s: float) -> Choice:
        self._links, renewed = self._columns.assign(sample)
        seen = self._seen = observe(sample, self._links, loads, now_s)
        if renewed:
            seen.renewed = np.isin(np.arange(MAX_NETWORKS), renewed)[None]
        for column in {*renewed, int(seen.active[0])} - {NO_LINK}:
            self._back_off_s[column], self._avoid_until_s[column] = 0, -np.inf
        np.putmask(seen.health, self._avoid_until_s > now_s, BARRED)

        decision = self._selector.decide(seen)
        link, reason = self._links.get(int(decision.link[0])), Reason(decision.reason[0])
        if self.pinned and (pinned := self._column_of(self.pinned)) is not None and self._pin_holds(pinned):
            link, reason = self._links[pinned], Reason.PINNED
        self._choice = Choice(
            link.name if link else None,
            reason,
            int(self.learner.state_in_use()[0]) if self.learner and sample.active else None,
            self._selector.fault if reason is Reason.POLICY_FAILED else None,
        )
        return self._choice

    def pin(self, name: str | None) -> None:
        """Use this link whenever it works. `None` hands the choice back to the policy."""
        self.pinned = name

    def refused(self, name: str) -> None:
        """The backend could not move to this link: avoid it, for longer each time."""
        if (column := self._column_of(name)) is not None:
            wait_s = min(max(2 * self._back_off_s[column], FIRST_BACK_OFF_S), LAST_BACK_OFF_S)
            self._back_off_s[column], self._avoid_until_s[column] = wait_s, self._seen.now_s + wait_s

    def explain(self) -> list[LinkVerdict]:
        if not self._links:
            return []
        appraisal = self.learner.appraise(self._seen) if self.learner else None
        chosen, avoid_s = self._column_of(self._choice.link), self._avoid_until_s - self._seen.now_s
        return verdicts(self._links, chosen, self._choice.reason, self._selector.limits, avoid_s, appraisal)

    def link_names(self) -> dict[int, str]:
        """The links of the last sample, by column."""
        return {column: link.name for column, link in self._links.items()}

    def counters(self) -> dict[str, int]:
        if not self.learner:
            return {"states": 0, "q_updates": 0}
        return {"states": int(self.learner.states.counts[0]), "q_updates": self.learner.table.updates}

    def refit_job(self, now_s: float) -> Callable[[], Refit] | None:
        """Work for a thread, if a refit is due. Its result goes to `adopt`."""
        return self.learner.table.refit_job() if self.learner else None

    def adopt(self, refit: Refit) -> None:
        if self.learner:
            self.learner.table.adopt(refit)

    def snapshot(self) -> Snapshot:
        return take_snapshot(self._policy_name, self.learner, self._columns)

    def restore(self, snapshot: Snapshot) -> None:
        """Call before the first decision. Raises `ValueError`, and changes nothing, if it is damaged."""
        restore_snapshot(snapshot, self._policy_name, self.learner, self._columns)

    def _column_of(self, name: str | None) -> int | None:
        return next((column for column, link in self._links.items() if link.name == name), None)

    def _pin_holds(self, column: int) -> bool:
        health = self._seen.health[0]
        # Pinning is how a user reaches a portal to log in.
        if health[column] == Health.DOWN and (self._links[column].problem or "").startswith("captive portal"):
            return True
        return bool(health[column] > Health.DOWN or health[column] == health.max() == Health.DOWN)
