"""Result tables in the terminal."""

from collections.abc import Sequence

import click

from agent.console import printable


def print_table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    """Names to the left and figures to the right. Nothing is cut, whatever the terminal's width."""
    lines = [list(map(printable, line)) for line in (header, *rows)]
    first, *widths = (max(map(len, column)) for column in zip(*lines, strict=True))
    for number, (name, *figures) in enumerate(lines):
        cells = name.ljust(first), *map(str.rjust, figures, widths)
        click.secho("  ".join(cells).rstrip(), bold=number == 0)
