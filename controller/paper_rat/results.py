"""The experiment's figures, beside the paper's."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from agent.selection.observation import Floats
from controller.hetnet.metrics import STARVED_BELOW
from controller.intervals import Estimate, estimate
from controller.paper_rat import experiment
from controller.paper_rat.experiment import BEST, CLIENTS, REQUIRED_MBPS, SPLIT, SQUARE_M, History
from controller.sweep import sweep

LEARNER = "paper-q"
POLICIES = (LEARNER, "max-sinr", "random", SPLIT, BEST)
MEASURED_SHARE = 3 / 13
PAPER_STATES = 48
FITTED = (
    "The paper gives no geometry, so it is fitted to the paper's two gains: cells "
    f"{experiment.CELLS_APART_M:g} m apart, {experiment.LOSS_AT_1M_DB:g} dB of loss at 1 m, "
    f"{experiment.PEAK_MBPS:g} Mbit/s at the top CQI, shadowing that keeps {experiment.SHADOWING_KEPT:g} of "
    f"itself each step, and all three clients walking {experiment.STRIDE_M:g} m a step in a "
    f"{SQUARE_M['fitted']:g} m square beside one cell. The reading 'spread' changes only the square, which "
    "then covers the ground between both cells."
)


@dataclass(frozen=True)
class Claim:
    text: str
    paper: float
    spec: str
    reached_from: float  # the paper's gains are "about" so much
    rival: str
    metric: str

    @property
    def stated(self) -> str:
        return f"{'about' if self.metric == 'mbps' else 'over'} {self.paper:{self.spec}}"


CLAIMS = {
    "gain_over_max_sinr": Claim("reward over max-SINR", 0.40, "+z.0%", 0.35, "max-sinr", "mbps"),
    "gain_over_random": Claim("reward over random", 0.15, "+z.0%", 0.12, "random", "mbps"),
    "random_handover_ratio": Claim(
        "handovers of random over paper-q", 3, ".1f", 3, "random", "switches_per_min"
    ),
}


@dataclass(frozen=True)
class Results:
    seed: int
    runs: int
    steps: int
    histories: dict[tuple[str, str], History]  # by reading and policy

    @property
    def measured_steps(self) -> int:
        return round(self.steps * MEASURED_SHARE)

    @property
    def method(self) -> str:
        training = self.steps - self.measured_steps
        return (
            f"{self.runs} runs of {training:,} steps of training and {self.measured_steps:,} measured, "
            f"seed {self.seed}; means ± 95% interval"
        )

    def metrics(self, reading: str, policy: str) -> dict[str, Floats]:
        """A value for each run. A step counts as a second."""
        history = self.histories[reading, policy]
        mbps, cell = history.mbps[-self.measured_steps :], history.cell[-self.measured_steps - 1 :]
        return {
            "mbps": mbps.mean(axis=(0, 2)),
            "summed_mbps": CLIENTS * mbps.mean(axis=(0, 2)),
            "p5_mbps": np.percentile(mbps.mean(axis=0), 5, axis=1),
            "starved_s_per_h": 3600 * (mbps < STARVED_BELOW * REQUIRED_MBPS).mean(axis=(0, 2)),
            "switches_per_min": 60 * (cell[1:] != cell[:-1]).mean(axis=(0, 2)),
        }

    def measure(self, reading: str, claim: Claim) -> Estimate:
        ours, theirs = (self.metrics(reading, policy)[claim.metric] for policy in (LEARNER, claim.rival))
        return estimate(ours / theirs - 1 if claim.metric == "mbps" else theirs / np.maximum(ours, 1e-3))

    @property
    def verdict(self) -> str:
        sentences = []
        for reading in SQUARE_M:
            missed = [
                f"the {claim.text} ({self.measure(reading, claim).mean:{claim.spec}} against {claim.stated})"
                for claim in CLAIMS.values()
                if not self._reproduces(reading, claim)
            ]
            outcome = f"does not reproduce {' or '.join(missed)}" if missed else "reaches all three figures"
            sentences.append(f"The {reading} reading {outcome}.")
        if (states := self.histories["fitted", LEARNER].states) is not None:
            found = f"{states.min()} to {states.max()}"
            sentences.append(f"X-means finds {found} states a client, where the paper shows {PAPER_STATES}.")
        return " ".join(sentences)

    def claims_table(self) -> tuple[list[str], list[list[str]]]:
        rows = [
            [
                claim.text,
                claim.stated,
                *(format(self.measure(reading, claim), claim.spec) for reading in SQUARE_M),
            ]
            for claim in CLAIMS.values()
        ]
        return [LEARNER, "paper", *SQUARE_M], rows

    def policies_table(self) -> tuple[list[str], list[list[str]]]:
        shown = {"summed_mbps": "summed Mbit/s", "switches_per_min": "switches/min"}
        columns = [(reading, metric) for reading in SQUARE_M for metric in shown]
        header = [f"{reading}: " * (metric == "summed_mbps") + shown[metric] for reading, metric in columns]
        return ["policy", *header], [
            [
                policy,
                *(f"{estimate(self.metrics(reading, policy)[metric]):.1f}" for reading, metric in columns),
            ]
            for policy in POLICIES
        ]

    def as_json(self) -> dict[str, Any]:
        run = {"seed": self.seed, "runs": self.runs, "steps": self.steps, "fitted": FITTED}
        return self._reading_as_json("fitted") | run | {"spread": self._reading_as_json("spread")}

    def _reading_as_json(self, reading: str) -> dict[str, Any]:
        estimates = {
            policy: {metric: estimate(runs) for metric, runs in self.metrics(reading, policy).items()}
            for policy in POLICIES
        }
        measured = {key: self.measure(reading, claim) for key, claim in CLAIMS.items()}
        return {
            "policies": {name: {key: e.mean for key, e in row.items()} for name, row in estimates.items()},
            "ci95": {name: {key: e.ci95 for key, e in row.items()} for name, row in estimates.items()},
            "claims": {
                key: {
                    "paper": claim.paper,
                    "measured": measured[key].mean,
                    "ci95": measured[key].ci95,
                    "reproduced": self._reproduces(reading, claim),
                }
                for key, claim in CLAIMS.items()
            },
        }

    def _reproduces(self, reading: str, claim: Claim) -> bool:
        return self.measure(reading, claim).mean >= claim.reached_from


def reproduce(
    seed: int, runs: int, steps: int, *, workers: int | None = None, dask: str | None = None
) -> Results:
    cases = [(reading, policy) for policy in POLICIES for reading in SQUARE_M]
    jobs = [(policy, reading, seed, runs, steps) for reading, policy in cases]
    histories = sweep(experiment.run_experiment, jobs, title="Simulating", workers=workers, dask=dask)
    return Results(seed, runs, steps, dict(zip(cases, histories, strict=True)))
