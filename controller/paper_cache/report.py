"""The paper's six figures, each under both readings, on one page with the tables."""

from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from agent.report_page import Page, colour, new_figure
from controller.paper_cache import MAIN_POLICIES, summary
from controller.paper_cache.claims import PAPER_D2D_HITS, PAPER_OFFLOAD
from controller.paper_cache.experiment import Results
from controller.paper_cache.plan import D2D_POINT, OFFLOAD_POINT, SWEEPS, Plan, Point, swept

_AXES = {"cache": "cache size (files)", "users": "users", "samples": "training samples (steps)"}
_PAPER = {(OFFLOAD_POINT, "offload"): PAPER_OFFLOAD, (D2D_POINT, "d2d_hits"): PAPER_D2D_HITS}
_FIRST_FIGURE = 4


def write_report(plan: Plan, results: Results, path: Path) -> None:
    page = Page("Deep learning for device-to-device caching, reproduced", summary.method(plan))
    page.text(summary.READINGS)
    page.text(summary.FAIRNESS)
    page.heading("The paper's two figures, under the fitted reading")
    page.table(*summary.headline_table(plan, results))
    page.heading("Its claims")
    page.table(*summary.claims_table(results))
    page.heading("Its plots")
    if plan.quick:
        page.text("A quick run fills in only three points of the sweeps.")
    plots = [(axis, metric) for axis in SWEEPS for metric in summary.METRICS]
    for number, (axis, metric) in enumerate(plots, _FIRST_FIGURE):
        page.figure(
            _figure(results, axis, metric),
            f"The paper's figure {number}: {summary.METRICS[metric]} by {_AXES[axis]}.",
        )
    for title, table in summary.sweep_tables(plan, results).items():
        page.heading(title)
        page.table(*table)
    page.write(path)


def _figure(results: Results, axis: str, metric: str) -> Figure:
    figure, grid = new_figure(1, 2, sharey=True)
    for axes, reading in zip(grid[0], ("fitted", "written"), strict=True):
        _bars(axes, results, swept(reading, axis), metric)
        axes.set_xticks(range(len(SWEEPS[axis])), [f"{value:,}" for value in SWEEPS[axis]])
        axes.set(
            title=f"{reading} reading", xlabel=_AXES[axis], xlim=(-0.5, len(SWEEPS[axis]) - 0.5), ylim=(0, 1)
        )
    grid[0, 0].set_ylabel(summary.METRICS[metric])
    if grid[0, 0].containers:
        figure.legend(*grid[0, 0].get_legend_handles_labels(), loc="outside right center", frameon=False)
    return figure


def _bars(axes: Axes, results: Results, points: list[Point], metric: str) -> None:
    width = 0.85 / len(MAIN_POLICIES)
    for index, policy in enumerate(MAIN_POLICIES):
        offset = (index - (len(MAIN_POLICIES) - 1) / 2) * width
        bars = {
            place + offset: getattr(results[point, policy], metric)
            for place, point in enumerate(points)
            if (point, policy) in results
        }
        if bars:
            axes.bar(list(bars), list(bars.values()), width, color=colour(index), label=policy)
    for place, point in enumerate(points):
        if all(point != run for run, _ in results):
            axes.text(place, 0.03, "not run", ha="center", color="grey")
        if figure := _PAPER.get((point, metric)):
            axes.hlines(figure, place - 0.46, place + 0.46, "black", "dashed", label="the paper's best")
