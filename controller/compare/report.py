"""The page that `compare --report` writes."""

import json
import math
from collections.abc import Iterator
from importlib.metadata import version
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Circle

from agent.report_page import Page, colour, new_figure, plain
from agent.scores import METRICS
from controller.compare.comparison import Comparison
from controller.compare.recording import Recording
from controller.compare.run import CENTRAL
from radio_backends.contract import Rat

MAX_STATION_LABELS = 24
COLOUR_BAR_INCHES = 1.0
MEANINGS = (
    "Mbit/s is a device's mean throughput while it has demand, averaged over devices; the 5th percentile is "
    "over those devices. A device is starved in a second that brings it under a tenth of its demand."
)


def write_report(comparison: Comparison, path: Path) -> None:
    scenario, first = comparison.scenario, next(iter(comparison.runs))
    page = Page(f"Link selection in {comparison.name}", scenario.description)
    page.text(f"{comparison.method}. For a given seed, every policy meets the same world.")
    for fault in comparison.faults.values():
        page.text(f"Fault: {fault}. Where it failed, devices kept their link.")
    page.table(*comparison.table())
    page.text(
        MEANINGS + f" {CENTRAL} knows everything, so no device could run it." * (CENTRAL in comparison.runs)
    )
    page.figure(_seeds(comparison), "Each dot is one seed; the bar is the mean, the line its 95% interval.")
    if len(comparison.runs) > 1:
        page.heading(f"Differences from {first}")
        page.text("Taken seed by seed, so that the luck of each world cancels.")
        page.table(*comparison.table(differences=True))
    page.heading("Throughput across devices")
    page.figure(_distribution(comparison), "All devices of all seeds. Further right is better.")
    seed = f"Seed {comparison.seeds[0]}."
    page.heading("Load over time")
    page.figure(
        _load(comparison, "use", "share in use", "Blues"),
        f"{seed} How full each station is: its airtime or its backhaul, whichever is more. "
        "Orange is an outage. In brackets, the backhaul in Mbit/s.",
    )
    page.figure(
        _load(comparison, "devices", "devices", "Purples"),
        f"{seed} Devices on each station, busy or idle, without those that a neighbour relays.",
    )
    page.heading("Map")
    page.figure(
        _maps(comparison),
        f"{seed} Devices with demand, at the same moments in each panel. Triangles are access points, "
        "with their backhaul in Mbit/s; squares are LTE cells. A station beyond the edge is drawn on it."
        + " A dashed ring is a coverage hole."
        * bool(scenario.area.holes),
    )
    page.heading("To repeat this")
    page.text(f"rat-agent {version('rat-agent')}, seeds {', '.join(map(str, comparison.seeds))}.")
    settings = scenario.model_dump(mode="json")
    page.folded("Every setting", "\n".join(f"{key}: {json.dumps(value)}" for key, value in settings.items()))
    page.write(path)


def _seeds(comparison: Comparison) -> Figure:
    names = list(comparison.runs)
    figure, grid = new_figure(1, 4, height=0.9 + 0.3 * len(names), sharey=True)
    for axes, metric in zip(grid.flat, comparison.metrics, strict=False):
        for row, (policy, runs) in enumerate(comparison.runs.items()):
            mean = comparison.estimate(policy, metric)
            axes.barh(row, mean.mean, color=colour(row), alpha=0.35, xerr=mean.ci95, ecolor="#333")
            axes.plot([run.metrics[metric] for run in runs], [row] * len(runs), ".", color=colour(row))
        axes.set(xlabel=METRICS[metric][0], xlim=(0, None))
    grid[0, 0].set_yticks(range(len(names)), map(plain, names))
    grid[0, 0].invert_yaxis()
    return figure


def _distribution(comparison: Comparison) -> Figure:
    figure, grid = new_figure(height=3.8)
    axes, shares = grid[0, 0], np.linspace(0, 1, 401)
    for index, (policy, runs) in enumerate(comparison.runs.items()):
        mbps = np.concatenate([run.device_mbps for run in runs])
        quantiles = np.quantile(mbps, shares, method="inverted_cdf") if mbps.size else shares * np.nan
        style = "--" if policy == CENTRAL else "-"
        axes.plot(quantiles, shares, style, color=colour(index), label=plain(policy), drawstyle="steps-post")
    axes.set(xlabel="a device's mean Mbit/s", ylabel="share of devices below", xlim=(0, None), ylim=(0, 1))
    axes.legend(frameon=False, loc="upper left", bbox_to_anchor=(1, 1))
    return figure


def _recordings(comparison: Comparison) -> dict[str, Recording]:
    return {policy: runs[0].recording for policy, runs in comparison.runs.items() if runs[0].recording}


def _panels(comparison: Comparison, grid: Any) -> Iterator[tuple[Any, Recording]]:
    recordings = _recordings(comparison)
    for axes in grid.flat[len(recordings) :]:
        axes.set_visible(False)
    for index, (policy, recording) in enumerate(recordings.items()):
        axes = grid.flat[index]
        axes.set_title(plain(policy), loc="left", fontsize=11, pad=10)
        axes.grid(False)
        axes.tick_params(labelsize=8, labelbottom=True)
        yield axes, recording


def _load(comparison: Comparison, series: str, label: str, colours: str) -> Figure:
    recordings = list(_recordings(comparison).values())
    stations, minutes = recordings[0].stations, comparison.scenario.duration_s / 60
    labelled = range(0, len(stations), math.ceil(len(stations) / MAX_STATION_LABELS))
    columns = min(2, len(recordings))
    rows = math.ceil(len(recordings) / columns)
    figure, grid = new_figure(
        rows, columns, height=0.6 + 0.14 * len(labelled) + COLOUR_BAR_INCHES / rows, sharey=True
    )
    # One policy that piles everyone on a station must not wash out the others.
    most = max(1, np.nanquantile([getattr(recording, series) for recording in recordings], 0.97))
    palette = matplotlib.colormaps[colours].with_extremes(bad="#ee8833")
    extent = 0, minutes, len(stations) - 0.5, -0.5
    for axes, recording in _panels(comparison, grid):
        values = getattr(recording, series).T
        image = axes.imshow(
            values, palette, vmin=0, vmax=most, aspect="auto", extent=extent, interpolation="none"
        )
        axes.set_yticks(labelled, [f"{stations[n].name} ({stations[n].backhaul_mbps:g})" for n in labelled])
    figure.supxlabel("minutes", fontsize=10)
    beyond: Any = "max" if most > 1 else "neither"
    figure.colorbar(image, ax=grid, label=label, location="top", shrink=0.4, aspect=35, extend=beyond)
    return figure


def _maps(comparison: Comparison) -> Figure:
    area = comparison.scenario.area
    width_m, height_m = area.size_m
    long = width_m > 3 * height_m  # a road: drawn to scale it would be a line
    columns = 1 if long else math.ceil(len(comparison.runs) / math.ceil(len(comparison.runs) / 4))
    height = 1.3 if long else min(5, 0.5 + 9 / columns * height_m / width_m)
    rows = math.ceil(len(comparison.runs) / columns)
    figure, grid = new_figure(rows, columns, height + COLOUR_BAR_INCHES / rows, sharey=True)
    for axes, recording in _panels(comparison, grid):
        x_m, y_m, met = recording.points.T
        dots = axes.scatter(x_m, y_m, 7, met, cmap="plasma_r", vmin=0, vmax=1, linewidths=0, rasterized=True)
        for hole in area.holes:
            axes.add_patch(Circle(hole.at_m, hole.radius_m, fill=False, linestyle="--"))
        for station in recording.stations:
            at_m, wifi = np.clip((station.x_m, station.y_m), 0, area.size_m), station.rat is Rat.WIFI
            axes.plot(*at_m, "^" if wifi else "s", color="black", mec="white", ms=8, clip_on=False)
            if wifi and len(recording.stations) <= MAX_STATION_LABELS:
                box = {"boxstyle": "round,pad=0.12", "fc": "white", "ec": "none", "alpha": 0.85}
                text = f"{station.backhaul_mbps:g}"
                axes.annotate(text, at_m, (5, 4), textcoords="offset points", fontsize=8, bbox=box)
        axes.set(xlim=(0, width_m), ylim=(0, height_m), aspect="auto" if long else "equal")
    figure.supxlabel("metres", fontsize=10)
    figure.colorbar(dots, ax=grid, label="share of demand met", location="top", shrink=0.4, aspect=35)
    return figure
