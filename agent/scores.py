"""How selection's metrics are titled and printed, wherever policies stand side by side."""

from collections.abc import Mapping

from agent.text import columns

Scores = Mapping[str, Mapping[str, float | None]]

#: Each metric's heading and number format.
METRICS = {
    "mbps": ("Mbit/s", ".2f"),
    "p5_mbps": ("5th percentile", ".2f"),
    "starved_s_per_h": ("starved s/h", ".1f"),
    "switches_per_min": ("switches/min", ".2f"),
    "rtt_ms": ("RTT ms", ".0f"),
    "metered_share": ("metered", ".1%"),
    "relayed_share": ("relayed", ".1%"),
    "unknown_share": ("not scored", ".1%"),
}


def shown_metrics(scores: Scores) -> list[str]:
    """Those that were measured, less the shares that are zero throughout."""
    return [
        metric
        for metric in METRICS
        if any(
            score.get(metric) if metric.endswith("_share") else metric in score for score in scores.values()
        )
    ]


def policy_rows(scores: Scores) -> list[list[str]]:
    """The header, then a row per policy."""
    metrics = shown_metrics(scores)
    return [
        ["policy", *(METRICS[metric][0] for metric in metrics)],
        *(
            [policy, *("-" if score[key] is None else format(score[key], METRICS[key][1]) for key in metrics)]
            for policy, score in scores.items()
        ),
    ]


def policy_table(scores: Scores) -> str:
    return columns(policy_rows(scores), figures=True)
