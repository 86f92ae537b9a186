"""Runs a plan's trials, skipping those that an interrupted run had finished."""

import click

from controller.paper_cache import LEARNED, PRODUCT
from controller.paper_cache.journal import Journal
from controller.paper_cache.plan import Plan, Point
from controller.paper_cache.simulated import run_simulated
from controller.paper_cache.trial import Hits, Trial
from controller.sweep import sweep

Results = dict[tuple[Point, str], Hits]


def run_trial(trial: Trial) -> Hits:
    if trial.policy not in LEARNED:
        return run_simulated(trial)
    from controller.paper_cache.learned import run_learned

    return run_learned(trial)


def run_plan(plan: Plan, journal: Journal, *, workers: int | None = None, dask: str | None = None) -> Results:
    rows = plan.trials()
    trials = list(dict.fromkeys(rows.values()))
    done = {trial: hits for trial in trials if (hits := journal.recall(trial))}
    if done:
        click.echo(f"Resuming: {len(done)} of {len(trials)} trials were finished before.", err=True)
    # The slowest go first. The rest keep their order, in which neighbours share a training set.
    pending = sorted(
        (trial for trial in trials if trial not in done),
        key=lambda trial: -trial.cell.users * (trial.policy in PRODUCT),
    )
    finished = sweep(
        run_trial,
        [(trial,) for trial in pending],
        title="Trials",
        workers=workers,
        dask=dask,
        on_result=lambda index, hits: journal.note(pending[index], hits),
    )
    done.update(zip(pending, finished, strict=True))
    for trial in trials:
        journal.forget(trial)
    return {row: done[trial] for row, trial in rows.items()}
