"""One self-contained HTML page of text, tables and plots, which loads nothing and runs no script."""

import base64
import io
import os
import warnings
from collections.abc import Iterable, Sequence
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING, Any

from agent.console import printable
from agent.errors import UserError

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# Paul Tol's muted colours, which readers with a colour deficiency can tell apart.
_COLOURS = ("#332288", "#cc6677", "#117733", "#ddaa33", "#66bbee", "#882255", "#44aa99", "#999933", "#aa4499")
_STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; color: #1c1c1c; background: #fff; max-width: 62rem;
       margin: 2rem auto; padding: 0 1rem; overflow-wrap: break-word }
h2 { margin-top: 2.2rem; font-size: 1.25rem }
.wide { overflow-x: auto }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: .3rem .7rem; text-align: right; border-bottom: 1px solid #ddd }
td { white-space: nowrap }
th { border-bottom: 2px solid #888; vertical-align: bottom }
th:first-child, td:first-child { text-align: left; padding-left: 0 }
figure { margin: 1rem 0 }
img { width: 100% }
figcaption { color: #555; font-size: .9rem }
pre { background: #f5f5f5; padding: .8rem; white-space: pre-wrap; font-size: .85rem }
summary { cursor: pointer }
"""


def check_writable(path: Path | None, inputs: Iterable[Path | str | None] = ()) -> None:
    """To be called before long work whose result goes to `path`, which must not replace one of `inputs`."""
    if path is None:
        return
    if any(other and _same_file(Path(other), path) for other in inputs):
        raise UserError(f"{path}: this command already uses that file; choose another name")
    if not path.absolute().parent.is_dir():
        raise UserError(f"{path}: its folder does not exist; create it first")
    if path.is_dir() or not os.access(path if path.exists() else path.absolute().parent, os.W_OK):
        raise UserError(f"{path}: cannot be written; choose another place")


def _same_file(one: Path, other: Path) -> bool:
    return one.samefile(other) if one.exists() and other.exists() else one.resolve() == other.resolve()


def colour(index: int) -> str:
    return _COLOURS[index % len(_COLOURS)]


def plain(text: object) -> str:
    """A user's text as a plot label, in which $ would start mathematics and a leading _ would hide it."""
    label = printable(text).replace("$", r"\$")
    return f" {label}" if label.startswith("_") else label


def new_figure(rows: int = 1, columns: int = 1, height: float = 3.2, **subplots: Any) -> tuple["Figure", Any]:
    """A figure as wide as the page and `height` inches a row, and its axes as a 2-D array."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(10, height * rows), layout="constrained")
    grid = figure.subplots(rows, columns, squeeze=False, **subplots)
    for axes in grid.flat:
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(color="#e8e8e8", linewidth=0.6)
        axes.set_axisbelow(True)
    return figure, grid


class Page:
    def __init__(self, title: str, intro: str = "") -> None:
        self._title = title
        self._parts = [_tag("h1", title)]
        if intro:
            self.text(intro)

    def heading(self, text: str) -> None:
        self._parts.append(_tag("h2", text))

    def text(self, text: str) -> None:
        self._parts.append(_tag("p", text))

    def folded(self, summary: str, text: str) -> None:
        """Preformatted text that opens on a click."""
        lines = escape("\n".join(map(printable, text.splitlines())))
        self._parts.append(f"<details>{_tag('summary', summary)}<pre>{lines}</pre></details>")

    def table(self, header: Sequence[object], rows: Iterable[Sequence[object]]) -> None:
        head = "".join(_tag("th", cell) for cell in header)
        body = "\n".join(f"<tr>{''.join(_tag('td', cell) for cell in row)}</tr>" for row in rows)
        self._parts.append(f'<div class="wide"><table><tr>{head}</tr>\n{body}</table></div>')

    def figure(self, figure: "Figure", caption: str) -> None:
        import matplotlib

        svg = io.BytesIO()
        # The salt and the missing date make equal results give equal pages.
        with matplotlib.rc_context({"svg.hashsalt": "page"}), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing")
            figure.savefig(svg, format="svg", dpi=150, metadata={"Date": None})
        source = f"data:image/svg+xml;base64,{base64.b64encode(svg.getvalue()).decode()}"
        image = f'<img alt="{escape(printable(caption))}" src="{source}">'
        self._parts.append(f"<figure>{image}{_tag('figcaption', caption)}</figure>")

    def write(self, path: Path) -> None:
        head = (
            '<meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">'
            '<meta http-equiv="Content-Security-Policy" '
            "content=\"default-src 'none'; img-src data:; style-src 'unsafe-inline'\">"
            f"{_tag('title', self._title)}<style>{_STYLE}</style>"
        )
        body = "\n".join(self._parts)
        page = f'<!doctype html>\n<html lang="en"><head>{head}</head>\n<body>\n{body}\n</body></html>\n'
        path.write_text(page, encoding="utf-8")


def _tag(name: str, text: object) -> str:
    return f"<{name}>{escape(printable(text))}</{name}>"
