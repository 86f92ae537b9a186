"""Figures and tables as plain text, for verbs that must answer at once."""

from collections.abc import Iterable, Sequence

from agent.console import printable


def byte_count(count: float) -> str:
    for unit in ("B", "kB", "MB", "GB"):
        if count < 999.5:
            return f"{count:.3g} {unit}"
        count /= 1000
    return f"{count:.3g} TB"


def duration(seconds: float) -> str:
    for unit, length_s in (("d", 86400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * length_s:
            return f"{seconds / length_s:.0f} {unit}"
    return f"{seconds:.0f} s"


def figure(value: float | None, unit: str = "") -> str:
    if value is None:
        return "-"
    return f"{value:.{0 if abs(value) >= 100 else 1}f} {unit}".rstrip()


def columns(rows: Iterable[Sequence[object]], *, figures: bool = False) -> str:
    """With `figures`, all but the first column are set to the right."""
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    justify = str.rjust if figures else str.ljust
    return "\n".join(
        "  ".join([first.ljust(widths[0]), *map(justify, rest, widths[1:])]).rstrip()
        for first, *rest in cells
    )
