"""Request files: `time_s,device,item,bytes`."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from agent.formats.table import Table, read_table
from models.demand.requests import Requests

MAX_ITEM_BYTES = 1e13


def read_requests(path: Path) -> Requests:
    """Rows of the same time keep the file's order. A file without sizes has items of one byte."""
    table = read_table(path, required=["time_s", "device", "item"], optional=["bytes"])
    time_s = table.times("time_s")
    order = np.argsort(time_s, kind="stable")
    sizes = table.numbers("bytes", whole=True, may_be_empty=True, at_least=0, at_most=MAX_ITEM_BYTES)
    if np.isnan(sizes).all():
        sizes[:] = 1
    elif np.isnan(sizes).any():
        table.fail(int(np.isnan(sizes).argmax()), "bytes is empty; give every row a size, or none")
    # Numbered in time order, so that the order of the rows changes nothing.
    _, first, items = np.unique(table.labels("item")[1][order], return_index=True, return_inverse=True)
    (devices,) = device_numbers(table, "device")
    return Requests(
        time_s[order], devices[order], first.argsort().argsort()[items], sizes[order].astype(np.int64)
    )


def device_numbers(table: Table, *columns: str) -> list[NDArray[np.int64]]:
    """Numbers stay as they are. Names are numbered in alphabetical order."""
    labelled = [table.labels(column) for column in columns]
    names = sorted({name for labels, _ in labelled for name in labels})
    if all(
        name[0].isdecimal() and name.strip("0123456789., ") == "" and name.count(".") < 3 for name in names
    ):
        return [table.numbers(column, whole=True, at_least=0).astype(np.int64) for column in columns]
    number = {name: index for index, name in enumerate(names)}
    return [np.array([number[name] for name in labels])[codes] for labels, codes in labelled]
