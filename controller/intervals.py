"""Means over independent runs, with their 95% intervals."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import stdtrit


@dataclass(frozen=True, slots=True)
class Estimate:
    mean: float
    ci95: float | None  # half the width of Student's interval; None for a single run

    def __format__(self, spec: str) -> str:
        half = "" if self.ci95 is None else f" ±{self.ci95:{spec.lstrip('+z')}}"
        return f"{self.mean:{spec}}{half}"


def estimate(runs: ArrayLike) -> Estimate:
    values = np.asarray(runs, float)
    if len(values) < 2:
        return Estimate(float(values.mean()), None)
    error = values.std(ddof=1) / np.sqrt(len(values))
    return Estimate(float(values.mean()), float(stdtrit(len(values) - 1, 0.975) * error))
