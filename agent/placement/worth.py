"""The rule: a copy is worth the demand that can reach it, and can reach no other copy."""

import numpy as np
from numpy.typing import NDArray

Matrix = NDArray[np.float64]


def worth(demand: Matrix, holders: Matrix, contact: Matrix, log_apart: Matrix) -> Matrix:
    """Σ_j p_ij · λ_j(f) · Π_k (1 − p_jk), per byte, for each item f on each device i.

    `demand` is λ and `holders` marks the other copies k, both [items, devices].
    `contact` is p, symmetric, and `log_apart` is ln(1 − p).
    """
    unmet: Matrix = demand * np.exp(holders @ log_apart)
    return unmet @ contact
