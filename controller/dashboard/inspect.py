"""The report that a simulated device would send, for those that the controller runs itself."""

from dataclasses import asdict, fields, replace
from typing import Any

import numpy as np

from agent.selection.learning import LearningPolicy
from agent.selection.reasons import Reason
from agent.selection.verdicts import verdicts
from agent.table_view import table_view
from controller.dashboard.recorder import Recorder
from controller.dashboard.reports import MAX_LINKS, Report
from controller.live.samples import sample_of
from controller.live.simulation import LiveSimulation


def report_of(simulation: LiveSimulation, recorder: Recorder, device: int) -> Report:
    run, names = simulation.run, simulation.world.link_names
    sample = sample_of(run.world, run.seen, device)
    links = {names.index(link.name): link for link in sample.links}
    chosen, reason = int(run.decision.link[device]), Reason(run.decision.reason[device])
    learner = run.selector.policy if isinstance(run.selector.policy, LearningPolicy) else None
    appraisal = _row(learner.appraise(run.seen), device) if learner else None
    judged = verdicts(
        links, chosen, reason, _row(run.selector.limits, device), np.zeros(len(names)), appraisal
    )
    return Report.model_validate(
        {
            "version": 1,
            "backend": "simulated",
            "policy": simulation.policy,
            "link": sample.active,
            "reason": reason.label,
            "problem": run.selector.fault,
            "switch_count": recorder.switch_counts[device],
            "links": [
                asdict(link)
                | asdict(verdict)
                | {"rat": link.rat.name.lower(), "health": link.health.name.lower(), "verdict": verdict.why}
                for link, verdict in zip(links.values(), judged, strict=True)
            ][:MAX_LINKS],
            "switches": recorder.switches(device),
            "learned": learner
            and table_view(learner, device, {column: names[column] for column in list(links)[:MAX_LINKS]}),
        }
    )


def _row(batch: Any, device: int) -> Any:
    """A batch of one, as the daemon has."""
    values = {field.name: getattr(batch, field.name) for field in fields(batch)}
    row = np.s_[device : device + 1]
    return replace(batch, **{name: value[row] for name, value in values.items() if np.ndim(value)})
