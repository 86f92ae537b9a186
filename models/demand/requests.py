from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Requests:
    """Columns of equal length, in time order. Devices and items are numbers."""

    time_s: NDArray[np.float64]
    device: NDArray[np.int64]
    item: NDArray[np.int64]
    size_bytes: NDArray[np.int64]

    def __len__(self) -> int:
        return len(self.item)

    def __getitem__(self, rows: slice) -> "Requests":
        return Requests(self.time_s[rows], self.device[rows], self.item[rows], self.size_bytes[rows])
