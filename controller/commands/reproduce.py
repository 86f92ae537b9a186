from pathlib import Path

import click

from agent.console import json_option, print_json
from controller.options import report_option, sweep_options
from controller.paper_cache.command import command as cache


@click.group()
def command() -> None:
    """Run a paper's experiment, and show its figures beside the paper's."""


@command.command("rat")
@click.option("--seed", type=click.IntRange(0), default=1, show_default=True, help="Fixes every result.")
@click.option("--runs", type=click.IntRange(1, 200), default=10, show_default=True, help="Independent runs.")
@click.option(
    "--steps",
    type=click.IntRange(100, 100_000),
    default=13_000,
    show_default=True,
    help="Steps of a run, of which the last 3 in 13 are measured.",
)
@json_option
@report_option
@sweep_options
def rat(
    seed: int,
    runs: int,
    steps: int,
    as_json: bool,
    report: Path | None,
    workers: int | None,
    dask: str | None,
) -> None:
    """Cognitive RAT selection (Pérez, Jayaweera and Lane): three clients on two LTE cells.

    --report draws the paper's plots: the clusters, the rewards and the smoothed cell loads.
    """
    from agent.report_page import check_writable
    from controller.paper_rat.results import FITTED, reproduce
    from controller.terminal import print_table

    check_writable(report)
    results = reproduce(seed, runs, steps, workers=workers, dask=dask)
    if as_json:
        print_json(results.as_json())
    else:
        click.echo(f"{results.method}\n")
        for table in results.claims_table(), results.policies_table():
            print_table(*table)
            click.echo()
        click.echo(click.wrap_text(f"{FITTED}\n\n{results.verdict}", preserve_paragraphs=True))
        if not report:
            click.echo("\nAdd --report OUT.html for the plots.")
    if report:
        from controller.paper_rat.report import write_report

        write_report(results, report)


command.add_command(cache)
