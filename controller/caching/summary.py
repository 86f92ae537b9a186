"""The policies side by side, for a terminal."""

from collections.abc import Mapping

from rich import box
from rich.console import Console
from rich.table import Column, Table

from controller.caching.simulator import Outcome

_HEADINGS = ("origin", "local", "peer", "hand-off", "prefetch", "control")


def print_outcomes(outcomes: Mapping[str, Outcome], title: str) -> None:
    table = Table(
        "policy",
        *(Column(heading, justify="right") for heading in _HEADINGS),
        title=title,
        caption="Shares of the bytes requested in the second half. Less origin is better.",
        box=box.SIMPLE_HEAD,
    )
    for policy, outcome in outcomes.items():
        served = (outcome.origin_share, outcome.local_share, outcome.peer_share)
        moved = (outcome.hand_off_share, outcome.prefetch_share)
        table.add_row(policy, *(f"{share:.1%}" for share in served + moved), f"{outcome.control_share:.2%}")
    Console().print(table)
