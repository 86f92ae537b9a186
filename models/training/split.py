"""Examples are split by time, so that no model is judged on a past that it has seen."""

import numpy as np
from numpy.typing import NDArray

from models.demand.examples import Examples
from models.errors import ModelError


def select(examples: Examples, rows: NDArray[np.bool_] | slice) -> Examples:
    return Examples(
        examples.features[rows], examples.targets[rows], examples.weights[rows], examples.position[rows]
    )


def split_by_time(examples: Examples, later_share: float) -> tuple[Examples, Examples]:
    """Rows of one moment stay together: they share the requests that they are asked to predict."""
    later = examples.position > np.quantile(examples.position, 1 - later_share, method="lower")
    if not later.any():
        raise ModelError("the requests cover too few moments to split by time: give a longer history")
    return select(examples, ~later), select(examples, later)
