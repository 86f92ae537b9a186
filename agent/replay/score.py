"""What a policy's choices would have carried."""

from collections.abc import Sequence

import numpy as np

from agent.selection.observation import Bools, Floats, Ints
from radio_backends.replay import SWITCH_COST_S, Recording

STARVED_BELOW_MBPS = 1.0
Score = dict[str, float | None]


def switches(links: Ints) -> Bools:
    return np.not_equal(np.diff(links, axis=0, prepend=links[:1]), 0)


def carried_mbps(recording: Recording, links: Ints) -> Floats:
    """By second and order, like `links`. NaN where nobody measured the chosen link."""
    return np.take_along_axis(recording.throughput_mbps, links, axis=1) * (
        1 - SWITCH_COST_S * switches(links)
    )


def score(runs: Sequence[tuple[Recording, Ints]]) -> Score:
    """Pools the seconds of all runs. Those of unknown throughput are left out, and counted."""
    columns = [
        (
            carried_mbps(recording, links),
            switches(links),
            np.array(recording.metered)[links],
            1 / links.shape[1],
        )
        for recording, links in runs
    ]
    mbps, switched, metered, weight = (
        np.concatenate([np.broadcast_to(run[part], run[0].shape).ravel() for run in columns])
        for part in range(4)
    )
    known = ~np.isnan(mbps)
    counts: Score = {
        "switches_per_min": 60 * float(np.average(switched, weights=weight)),
        "unknown_share": float(np.average(~known, weights=weight)),
    }
    if not known.any():
        return dict.fromkeys(["mbps", "p5_mbps", "starved_s_per_h", "metered_share"]) | counts
    mbps, metered, weight = mbps[known], metered[known], weight[known]
    mean_mbps = float(np.average(mbps, weights=weight))
    return {
        "mbps": mean_mbps,
        "p5_mbps": float(np.percentile(mbps, 5, weights=weight, method="inverted_cdf")),
        "starved_s_per_h": 3600 * float(np.average(mbps < STARVED_BELOW_MBPS, weights=weight)),
        "metered_share": float(np.average(mbps * metered, weights=weight)) / mean_mbps if mean_mbps else 0.0,
    } | counts
