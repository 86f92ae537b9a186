"""A replay as one HTML page: the scores, then each link's rate and the choices made."""

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.colors import ListedColormap

from agent.replay.output import RULES, summary, warnings
from agent.replay.session import Results
from agent.report_page import Page, colour, new_figure, plain
from agent.scores import policy_rows
from agent.selection.observation import Floats, Ints
from radio_backends.replay import Recording

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MAX_DRAWN_TRACES, MAX_DRAWN_POINTS, MAX_LEGEND_LINKS = 24, 1800, 16


def write_report(path: Path, results: Results) -> None:
    page = Page("Link selection on recorded traces", f"{summary(results)} {RULES}")
    header, *rows = policy_rows(results.scores())
    page.table(header, rows)
    for warning in warnings(results):
        page.text(f"Note: {warning}.")
    if len(results.recordings) > MAX_DRAWN_TRACES:
        page.text(f"The first {MAX_DRAWN_TRACES} traces are drawn.")
    for index, (file, recording) in enumerate(list(results.recordings.items())[:MAX_DRAWN_TRACES]):
        page.heading(f"{file.absolute().parent.name}/{file.name}")
        choices = {policy: runs[index].links[:, 0] for policy, runs in results.played.items()}
        caption = "Above: what each link would have carried. Below: the link that each policy used."
        page.figure(_draw(recording, choices), caption)
    page.write(path)


def _draw(recording: Recording, choices: dict[str, Ints]) -> "Figure":
    figure, ((rates,), (strips,)) = new_figure(2, height=2.4, sharex=True)
    stride = -(-len(recording.time_s) // MAX_DRAWN_POINTS)
    time_s = (recording.time_s - recording.time_s[0])[::stride]
    colours = [colour(column) for column in range(len(recording.links))]
    for column, mbps in enumerate(_means(recording.throughput_mbps, stride).T):
        rates.plot(time_s, mbps, color=colours[column], linewidth=0.8, label=plain(recording.links[column]))
    rates.set(ylabel="Mbit/s", ylim=(0, None))
    if len(colours) <= MAX_LEGEND_LINKS:
        figure.legend(loc="outside upper center", ncols=8, frameon=False)

    for row, links in enumerate(choices.values()):
        strips.pcolormesh(
            np.append(time_s, time_s[-1] + stride),
            [row - 0.4, row + 0.4],
            links[None, ::stride],
            cmap=ListedColormap(colours),
            clim=(-0.5, len(colours) - 0.5),
            rasterized=True,
        )
    strips.set_yticks(range(len(choices)), [plain(Path(policy).name) for policy in choices])
    strips.set(xlabel="seconds", ylim=(len(choices) - 0.5, -0.5))
    return figure


def _means(mbps: Floats, stride: int) -> Floats:
    """Of each `stride` seconds; NaN where none is known."""
    starts = np.arange(0, len(mbps), stride)
    known = np.add.reduceat(np.isfinite(mbps), starts, dtype=float)
    return np.add.reduceat(np.nan_to_num(mbps), starts) / np.where(known, known, np.nan)
