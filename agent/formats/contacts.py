"""Contact files: `time_s,a,b`, two people who were near each other in that time slot."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from agent.formats.requests import client_names, client_numbers
from agent.formats.table import read_table


@dataclass(frozen=True)
class Contacts:
    """Columns of equal length, in time order."""

    time_s: NDArray[np.float64]
    a: NDArray[np.int64]
    b: NDArray[np.int64]


def read_contacts(path: Path, clients: Sequence[str] = ()) -> Contacts:
    """`clients` are the names that the requests use, if they use names."""
    table = read_table(path, required=["time_s", "a", "b"])
    time_s = table.times("time_s")
    order = np.argsort(time_s, kind="stable")
    names = client_names(table, "a", "b")
    if clients and set(clients).isdisjoint(names):
        table.fail(
            0, f"nobody here is a client in the requests, such as {clients[0]!r:.60}; use the same names"
        )
    everyone = [*clients, *sorted(set(names) - set(clients))] if clients else []
    a, b = (client_numbers(table, column, everyone) for column in "ab")
    return Contacts(time_s[order], a[order], b[order])
