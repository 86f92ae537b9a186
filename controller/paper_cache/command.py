"""`rat-controller reproduce cache`"""

from pathlib import Path

import click

from agent.console import json_option, print_json, printable
from controller.options import report_option, sweep_options
from controller.paper_cache import LEARNED, MAIN_POLICIES, POLICIES
from models.training import require_torch

DEFAULT_REPORT = Path("reproduce-cache.html")


@click.command("cache")
@click.option(
    "--quick", is_flag=True, help="Only the paper's two quoted points and its base case as written."
)
@click.option(
    "--policy", "policies", type=click.Choice(POLICIES), multiple=True, help="Only this one; repeat for more."
)
@click.option("--drift", is_flag=True, help="Connection costs drift at each step, by the paper's equation 1.")
@click.option("--changing-popularity", is_flag=True, help="Files swap ranks, each about once in 500 steps.")
@click.option(
    "--seed", type=click.IntRange(0, 2**32), default=1, show_default=True, help="Fixes every result."
)
@json_option
@report_option
@sweep_options
def command(
    quick: bool,
    policies: tuple[str, ...],
    drift: bool,
    changing_popularity: bool,
    seed: int,
    as_json: bool,
    report: Path | None,
    workers: int | None,
    dask: str | None,
) -> None:
    """Deep learning for D2D caching (Bajpai, Chakraborty and Gupta): its eight policies, and placement.

    The full sweeps take about 15 minutes on two cores, --quick about 3. If interrupted, the same command
    goes on where it stopped. The six figures go to --report or, without --json, to reproduce-cache.html.
    """
    from agent.paths import default_state_dir
    from agent.report_page import check_writable
    from controller.paper_cache import summary
    from controller.paper_cache.experiment import run_plan
    from controller.paper_cache.journal import Journal
    from controller.paper_cache.plan import Plan
    from controller.terminal import print_table

    chosen = tuple(dict.fromkeys(policies)) or (MAIN_POLICIES if quick else POLICIES)
    if set(chosen) & set(LEARNED):
        require_torch(", or run only --policy lru --policy lfu --policy placement")
    report = report or (None if as_json else DEFAULT_REPORT)
    check_writable(report)
    plan = Plan(quick, chosen, seed, drift, changing_popularity)
    results = run_plan(plan, Journal(default_state_dir() / "reproduce-cache"), workers=workers, dask=dask)
    if as_json:
        print_json(summary.as_json(plan, results))
    else:
        for title, table in summary.sweep_tables(plan, results).items():
            click.echo(title)
            print_table(*table)
            click.echo()
        for table in summary.headline_table(plan, results), summary.claims_table(results):
            print_table(*table)
            click.echo()
        notes = (summary.method(plan), summary.READINGS, summary.FAIRNESS, f"Figures: {printable(report)}")
        click.echo(click.wrap_text("\n\n".join(notes), preserve_paragraphs=True))
    if report:
        from controller.paper_cache.report import write_report

        write_report(plan, results, report)
