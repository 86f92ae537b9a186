"""One policy at one point of a sweep."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from controller.paper_cache.cell import Cell

TRAINING_EPISODE, MEASURED_EPISODE = 0, 1


class Hits(NamedTuple):
    """Shares of all requests: the paper's equations 15 and 4."""

    offload: float
    d2d_hits: float


@dataclass(frozen=True)
class Trial:
    policy: str
    cell: Cell
    cache: int
    warm_up_steps: int
    measured_steps: int
    #: Zero for a policy that is not trained here.
    samples: int = 0
    updates: int = 0

    def requests(self) -> NDArray[np.intp]:
        """The same for every policy."""
        return self.cell.requests(self.warm_up_steps + self.measured_steps, MEASURED_EPISODE)
