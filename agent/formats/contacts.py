"""Contact files: `time_s,a,b`, two people who were near each other in that time slot."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from agent.formats.requests import device_numbers
from agent.formats.table import read_table


@dataclass(frozen=True)
class Contacts:
    """Columns of equal length, in time order."""

    time_s: NDArray[np.float64]
    a: NDArray[np.int64]
    b: NDArray[np.int64]


def read_contacts(path: Path) -> Contacts:
    table = read_table(path, required=["time_s", "a", "b"])
    time_s = table.times("time_s")
    order = np.argsort(time_s, kind="stable")
    a, b = device_numbers(table, "a", "b")
    return Contacts(time_s[order], a[order], b[order])
