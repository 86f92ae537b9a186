"""Many runs, summed up as a table, JSON or CSV."""

import csv
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from agent.console import printable
from agent.errors import UserError
from agent.formats.cells import text_cell
from agent.scores import METRICS, shown_metrics
from agent.selection.registry import check_policy
from controller.compare.run import CENTRAL, Run, run_policy
from controller.hetnet.scenario import Scenario
from controller.intervals import Estimate, estimate
from controller.sweep import sweep


@dataclass(frozen=True)
class Comparison:
    name: str
    scenario: Scenario
    profile: str
    seeds: list[int]
    runs: dict[str, list[Run]]  # by policy, in the order of the seeds

    def estimate(self, policy: str, metric: str) -> Estimate:
        return estimate([run.metrics[metric] for run in self.runs[policy]])

    def difference(self, policy: str, metric: str) -> Estimate:
        """From the first policy, seed by seed. The luck of the world cancels, so the interval is tight."""
        pairs = zip(self.runs[policy], next(iter(self.runs.values())), strict=True)
        return estimate([run.metrics[metric] - first.metrics[metric] for run, first in pairs])

    @property
    def metrics(self) -> list[str]:
        return list(self._all_runs()[0].metrics)

    @property
    def faults(self) -> dict[str, str]:
        return {policy: run.fault for policy, runs in self.runs.items() for run in runs if run.fault}

    @property
    def method(self) -> str:
        devices, seeds = self.scenario.devices.count, len(self.seeds)
        worlds = f"means of {seeds} seeds ± 95% interval" if seeds > 1 else "one seed, so no intervals"
        return f"{devices:,} devices for {self.scenario.duration_s:,} s, profile {self.profile}; {worlds}"

    def table(self, *, differences: bool = False) -> tuple[list[str], list[list[str]]]:
        """A header and rows, without the shares that are zero throughout."""
        metrics = shown_metrics(self._each(self.estimate, "mean"))
        figure, sign = (self.difference, "+") if differences else (self.estimate, "")
        rows = [
            [policy, *(format(figure(policy, metric), sign + METRICS[metric][1]) for metric in metrics)]
            for policy in list(self.runs)[differences:]
        ]
        return ["policy", *(METRICS[metric][0] for metric in metrics)], rows

    def as_json(self) -> dict[str, Any]:
        return {
            "scenario": self.name,
            "profile": self.profile,
            "seeds": self.seeds,
            "devices": self.scenario.devices.count,
            "duration_s": self.scenario.duration_s,
            "policies": self._each(self.estimate, "mean"),
            "ci95": self._each(self.estimate, "ci95"),
            "differences": {
                "from": next(iter(self.runs)),
                "policies": self._each(self.difference, "mean"),
                "ci95": self._each(self.difference, "ci95"),
            },
            "runs": [{"policy": run.policy, "seed": run.seed, **run.metrics} for run in self._all_runs()],
            "faults": self.faults,
        }

    def write_csv(self, path: Path) -> None:
        with path.open("w", encoding="utf-8", newline="") as file:
            writer = csv.writer(file)
            writer.writerow(["scenario", "profile", "policy", "seed", *self.metrics])
            for run in self._all_runs():
                names = (text_cell(printable(name)) for name in (self.name, self.profile, run.policy))
                writer.writerow([*names, run.seed, *run.metrics.values()])

    def _each(self, figure: Callable[[str, str], Estimate], part: str) -> dict[str, dict[str, float | None]]:
        return {name: {key: getattr(figure(name, key), part) for key in self.metrics} for name in self.runs}

    def _all_runs(self) -> list[Run]:
        return [run for runs in self.runs.values() for run in runs]


def compare(
    name: str,
    scenario: Scenario,
    policies: Sequence[str],
    seeds: list[int],
    *,
    profile: str = "balanced",
    record: bool = False,
    workers: int | None = None,
    dask: str | None = None,
) -> Comparison:
    """Runs each policy on each seed's world. With `record`, the first seed's runs can be drawn."""
    for policy in policies:
        if policy.lower() == "clairvoyant":
            raise UserError(f"clairvoyant is the bound of 'rat-agent replay'; here it is {CENTRAL}")
        if policy != CENTRAL:
            check_policy(policy)
    runs: dict[str, list[Run]] = {policy: [] for policy in policies}
    jobs = [
        (scenario, policy, seed, profile, record and seed == seeds[0])
        for policy in sorted(runs, key=lambda policy: policy != CENTRAL)  # the slowest first
        for seed in seeds
    ]
    for run in sweep(run_policy, jobs, title="Simulating", workers=workers, dask=dask):
        runs[run.policy].append(run)
    return Comparison(name, scenario, profile, seeds, runs)
