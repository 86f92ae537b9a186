"""Result tables in the terminal."""

from collections.abc import Sequence

import click

from agent.text import columns


def print_table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    """Nothing is cut, whatever the terminal's width."""
    for number, line in enumerate(columns([header, *rows], figures=True).split("\n")):
        click.secho(line, bold=number == 0)
