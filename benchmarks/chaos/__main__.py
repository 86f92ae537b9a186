import sys

import click

from benchmarks.chaos.run import run_chaos
from benchmarks.figures import Figures
from controller.lab.hosts import LabError

OFFLINE_LIMIT_S = 2.0


@click.command()
@click.option("--faults", default=1000, show_default=True)
@click.option("--seed", default=1, show_default=True)
def main(faults: int, seed: int) -> None:
    """Inject faults at random into three real daemons in network namespaces. Needs root."""
    figures = Figures(f"{faults:,} faults, seed {seed}")
    try:
        watch, injected = run_chaos(faults, seed, OFFLINE_LIMIT_S)
    except LabError as error:
        sys.exit(str(error))
    for fault, count in injected.most_common():
        figures.show(fault, count, "times")
    for outcome, count in watch.downloads.items():
        figures.show(f"downloads {outcome}", count)
    figures.show(
        "longest time offline while a link worked", watch.longest_offline_s, "s", at_most=OFFLINE_LIMIT_S
    )
    figures.show("violations", len(watch.violations), at_most=0)
    figures.finish()


main()
