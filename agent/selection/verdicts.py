"""Why each link is or is not in use, for `explain` and the dashboard."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

from agent.selection.guard import Limits
from agent.selection.learning import Appraisal
from agent.selection.observation import Floats
from agent.selection.reasons import Reason
from radio_backends.contract import Health, Link


@dataclass(frozen=True, slots=True)
class LinkVerdict:
    link: str
    why: str
    state: int | None = None
    q: float | None = None
    value: float | None = None
    expected_mbps: float | None = None


def verdicts(
    links: Mapping[int, Link],
    chosen: int | None,
    reason: Reason,
    limits: Limits,
    avoid_s: Floats,
    appraisal: Appraisal | None,
) -> list[LinkVerdict]:
    def why(column: int, link: Link) -> str:
        if column == chosen:
            return f"chosen: {reason.meaning}"
        if avoid_s[column] > 0:
            return f"a move to it failed; avoided for another {math.ceil(avoid_s[column])} s"
        if link.health != Health.UP and (link.health <= Health.DOWN or not limits.healthy[0, column]):
            return Health(link.health).name.lower() + (f": {link.problem}" if link.problem else "")
        if reason is Reason.PINNED:
            return "another link is pinned"
        if not limits.affordable[0, column]:
            return "metered, and another link is adequate" if link.metered else "too slow when last measured"
        if not limits.allowed[0, column]:
            return "spare: the device's demand is met"
        return "spare: it does not promise enough to pay for a switch"

    def figures(column: int) -> tuple[int, float | None, float | None, float | None] | tuple[()]:
        if appraisal is None:
            return ()
        q, value, mbps = (
            float(of[0, column]) for of in (appraisal.q, appraisal.value, appraisal.expected_mbps)
        )
        return int(appraisal.state[0, column]), _known(q), _known(value), _known(mbps)

    return [LinkVerdict(link.name, why(column, link), *figures(column)) for column, link in links.items()]


def _known(figure: float) -> float | None:
    return figure if math.isfinite(figure) else None
