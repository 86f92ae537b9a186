from pathlib import Path

import click

from agent.console import json_option, listed, print_json, printable
from agent.selection.profiles import PROFILES
from controller.options import report_option, seeds_option, sweep_options


@click.command()
@click.argument("scenario")
@seeds_option("1-5")
@click.option(
    "--policy",
    "policies",
    multiple=True,
    metavar="NAME",
    help="A built-in policy or FILE.py:CLASS; repeat it or use commas. "
    "Default: learner, paper-q, max-sinr, random, wifi-first, failover and central.",
)
@click.option(
    "--profile",
    type=click.Choice(list(PROFILES), case_sensitive=False),
    default="balanced",
    show_default=True,
    help="How devices weigh throughput, latency and handovers.",
)
@click.option("--devices", type=click.IntRange(1), help="Override the scenario's number of devices.")
@click.option("--seconds", type=click.IntRange(1), help="Override the scenario's length, in simulated time.")
@json_option
@click.option(
    "--csv",
    "csv_file",
    type=click.Path(path_type=Path, dir_okay=False),
    metavar="OUT.csv",
    help="Write a row for each policy and seed.",
)
@report_option
@sweep_options
def command(
    scenario: str,
    seeds: list[int],
    policies: tuple[str, ...],
    profile: str,
    devices: int | None,
    seconds: int | None,
    as_json: bool,
    csv_file: Path | None,
    report: Path | None,
    workers: int | None,
    dask: str | None,
) -> None:
    """Run link-selection policies side by side on identical worlds.

    SCENARIO is a TOML file or a built-in name, such as hetnet or healthy. 'rat-controller scenarios' lists
    them, and prints one to start from.
    """
    from agent.report_page import check_writable
    from agent.selection.registry import POLICIES
    from controller.compare.comparison import compare
    from controller.compare.run import CENTRAL
    from controller.hetnet.scenario import load_scenario
    from controller.terminal import print_table

    world = load_scenario(scenario, devices=devices, duration_s=seconds)
    check_writable(csv_file, inputs=[scenario])
    check_writable(report, inputs=[scenario, csv_file])
    names = listed(policies) or [*POLICIES, CENTRAL]
    comparison = compare(
        scenario, world, names, seeds, profile=profile, record=bool(report), workers=workers, dask=dask
    )
    if as_json:
        print_json(comparison.as_json())
    else:
        click.echo(printable(f"{scenario}: {comparison.method}"))
        print_table(*comparison.table())
    for fault in comparison.faults.values():
        click.echo(printable(f"warning: {fault}; where it failed, devices kept their link"), err=True)
    if csv_file:
        comparison.write_csv(csv_file)
    if report:
        from controller.compare.report import write_report

        write_report(comparison, report)
