"""The policies side by side, for a terminal."""

from collections.abc import Mapping

import click

from controller.caching.simulator import Outcome
from controller.terminal import print_table

_HEADER = ("policy", "origin", "local", "peer", "hand-off", "prefetch", "control")


def print_outcomes(outcomes: Mapping[str, Outcome], title: str) -> None:
    click.echo(title)
    print_table(_HEADER, [[policy, *_shares(outcome)] for policy, outcome in outcomes.items()])
    click.echo("Shares of the bytes requested in the second half. Less origin is better.")


def _shares(outcome: Outcome) -> list[str]:
    served = (outcome.origin_share, outcome.local_share, outcome.peer_share)
    moved = (outcome.hand_off_share, outcome.prefetch_share)
    return [*(f"{share:.1%}" for share in served + moved), f"{outcome.control_share:.2%}"]
