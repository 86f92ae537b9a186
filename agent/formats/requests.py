"""Request files: `time_s,device,item,bytes`."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from agent.formats.table import Table, read_table
from models.demand.requests import Requests

MAX_ITEM_BYTES = 1e13
_SIZE_COLUMNS = ("bytes", "size_bytes")
# As spreadsheets write one, but no IP address.
_NUMBER = re.compile(r"[-+]?[\d, ]+(\.[\d,]+)?")


def read_requests(path: Path) -> Requests:
    return read_named_requests(path)[0]


def read_named_requests(path: Path) -> tuple[Requests, list[str]]:
    """Rows of the same time keep the file's order. A file without sizes has items of one byte."""
    table = read_table(path, required=["time_s", "device", "item"], optional=_SIZE_COLUMNS)
    time_s = table.times("time_s")
    order = np.argsort(time_s, kind="stable")
    columns = [
        table.numbers(name, whole=True, may_be_empty=True, at_least=0, at_most=MAX_ITEM_BYTES)
        for name in _SIZE_COLUMNS
    ]
    sizes = np.fmax(*columns)
    if np.isnan(sizes).all():
        sizes[:] = 1
    elif np.isnan(sizes).any():
        table.fail(int(np.isnan(sizes).argmax()), "bytes is empty; give every row a size, or none")
    # Numbered in time order, so that the order of the rows changes nothing.
    _, first, items = np.unique(table.labels("item")[1][order], return_index=True, return_inverse=True)
    names = client_names(table, "device")
    devices = client_numbers(table, "device", names)
    return Requests(
        time_s[order], devices[order], first.argsort().argsort()[items], sizes[order].astype(np.int64)
    ), names


def client_names(table: Table, *columns: str) -> list[str]:
    """The names in these columns in alphabetical order, or none if the clients are numbers."""
    names = sorted({name for column in columns for name in table.labels(column)[0]})
    # Where most are numbers, the rest are slips, and will be refused as such.
    return [] if 2 * sum(bool(_NUMBER.fullmatch(name)) for name in names) > len(names) else names


def client_numbers(table: Table, column: str, names: Sequence[str]) -> NDArray[np.int64]:
    """Numbers stay as they are. A name becomes its place in `names`."""
    if not names:
        return table.numbers(column, whole=True, at_least=0).astype(np.int64)
    labels, codes = table.labels(column)
    place = {name: index for index, name in enumerate(names)}
    return np.array([place[label] for label in labels])[codes]
