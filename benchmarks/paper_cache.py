"""`placement` against the caching paper's two figures. With --full, also the time of a whole quick run.

python -m benchmarks.paper_cache [--full]
"""

import argparse
import tempfile
import time
from pathlib import Path

from benchmarks.figures import Figures
from controller.paper_cache import MAIN_POLICIES
from controller.paper_cache.claims import PAPER_D2D_HITS, PAPER_OFFLOAD
from controller.paper_cache.experiment import run_plan, run_trial
from controller.paper_cache.journal import Journal
from controller.paper_cache.plan import D2D_POINT, OFFLOAD_POINT, Plan
from controller.sweep import sweep


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--full", action="store_true", help="run every policy, as --quick does")
    full = parser.parse_args().full
    figures = Figures("The caching paper's cell, fitted reading")
    plan = Plan(quick=True, policies=MAIN_POLICIES if full else ("lru", "placement"))
    started_s = time.monotonic()
    if full:
        with tempfile.TemporaryDirectory() as folder:
            results = run_plan(plan, Journal(Path(folder)))
    else:
        trials = {row: trial for row, trial in plan.trials().items() if row[0] in (OFFLOAD_POINT, D2D_POINT)}
        results = dict(zip(trials, sweep(run_trial, [(trial,) for trial in trials.values()]), strict=True))
    for what, point, metric, target in (
        ("offload, 500 users, cache 100", OFFLOAD_POINT, "offload", PAPER_OFFLOAD),
        ("D2D hits, 1,000 users, cache 50", D2D_POINT, "d2d_hits", PAPER_D2D_HITS),
    ):
        placed, lru = (getattr(results[point, policy], metric) for policy in ("placement", "lru"))
        figures.show(f"placement: {what}", placed, at_least=target, beside=f"lru {lru:.3f}")
    if full:
        figures.show("reproduce cache --quick", time.monotonic() - started_s, "s", at_most=300)
    figures.finish()


if __name__ == "__main__":
    main()
