"""Turns one column's cells into names, numbers or times. A column is read one way throughout."""

import itertools
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import UTC, datetime

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

EMPTY = frozenset({"", "na", "n/a", "#n/a", "nan", "null", "none", "-"})
_FORMULA_STARTS = ("=", "+", "-", "@", "'")
_NUMBER = {
    mark: re.compile(rf"[+-]?(\d*|[1-9]\d{{0,2}}([{group}'’\s]\d{{3}})+)([{mark}]\d*)?([eE][+-]?\d+)?")
    for mark, group in (".,", ",.")
}
_DATES = (
    "%Y/%m/%d",
    "%Y-%m-%d",
    "%d.%m.%Y",
    "%d.%m.%y",
    "%d %b %Y",
    "%d %B %Y",
    "%d-%b-%Y",
    "%d-%b-%y",
    "%b %d, %Y",
    "%B %d, %Y",
    "%d/%m/%Y",
    "%m/%d/%Y",
    "%d/%m/%y",
    "%m/%d/%y",
    "%d-%m-%Y",
    "%m-%d-%Y",
)
_CLOCKS = ("%H:%M:%S", "%H:%M:%S.%f", "%I:%M:%S %p", "%H:%M", "%I:%M %p")


class BadCell(Exception):
    def __init__(self, index: int, cause: str) -> None:
        self.index, self.cause = index, cause


def refuse(wrong: NDArray[np.bool_], cause: str) -> None:
    if wrong.any():
        raise BadCell(int(wrong.argmax()), cause)


def text_cell(name: str) -> str:
    """A cell that a spreadsheet shows as text and never runs, and that `label` reads back unchanged."""
    return f"'{name}" if name.startswith(_FORMULA_STARTS) or name != name.strip() else name


def label(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and text_cell(cell[1:]) == cell else cell.strip()


def numbers(cells: list[str], other_columns: Iterable[list[str]], separator: str, *, whole: bool) -> Floats:
    """NaN for an empty cell. The other columns may settle whether 1.234 is about one or a thousand."""
    text = "".join(cells)
    readings, errors = {}, []
    for mark in ".," if "." in text or "," in text else ".":
        try:
            values = _read_numbers(cells, mark, plain=bool(re.fullmatch(rf"[0-9{mark}-]*", text)))
            refuse(whole & (values > np.floor(values)), "is not a whole number; correct it")
            readings[mark] = values
        except BadCell as error:
            errors.append(error)
    if not readings:
        raise max(errors, key=lambda error: error.index)
    if len(readings) == 1 or not (differing := abs(readings["."] - readings[","]) > 0).any():
        return next(iter(readings.values()))
    marks = {mark for column in other_columns for mark in _certain_marks(column)}
    if len(marks) == 1:
        return readings[marks.pop()]
    # Whatever writes 20 for twenty does not write 1.020 for 1.02.
    grouped = any(cell.strip().isdigit() for cell in cells) and re.search(r"\.\d\d0\b", " ".join(cells))
    if separator == "," and "," not in text and not grouped:
        return readings["."]
    cause = "could have decimals or thousands; write numbers without a thousands separator, as 1234.5"
    raise BadCell(int(differing.argmax()), cause)


def _read_numbers(cells: list[str], mark: str, *, plain: bool) -> Floats:
    if plain:  # only digits, signs and the decimal mark: several times faster
        with suppress(ValueError):
            return np.array([float(cell.replace(mark, ".") or "nan") for cell in cells])
    return _each(cells, _number_reader(mark), "is not a number like 1234.5, or like those above; correct it")


def _number_reader(mark: str) -> Callable[[str], float]:
    matches = _NUMBER[mark].fullmatch
    plain = str.maketrans(dict.fromkeys(".,'’ \u00a0\u202f", "") | {mark: "."})

    def read(cell: str) -> float:
        cell = cell.strip().replace("−", "-")
        if cell.lower() in EMPTY:
            return np.nan
        if not matches(cell) or abs(value := float(cell.translate(plain))) == np.inf:
            raise ValueError(cell)
        return value

    return read


def _certain_marks(cells: list[str]) -> set[str]:
    """The decimal marks of those cells that can be read in one way only."""
    fits = ([mark for mark, form in _NUMBER.items() if form.fullmatch(cell.strip())] for cell in cells)
    return {marks[0] for marks in fits if len(marks) == 1}


def is_date(cell: str) -> bool:
    return bool(re.search(r"\d:\d\d|\d[-/.]\w+[-/.]\d\d(\d\d)?$|\d [A-Za-z]{3,9} \d", cell.strip()))


def dates(cells: list[str]) -> Floats:
    """Seconds since 1970. A time with no zone counts as UTC."""
    cells = [" ".join(cell.split()) for cell in cells]
    readings, errors = [], []
    for parse in (datetime.fromisoformat, *map(_date_parser, _DATES), _date_parser("")):
        try:
            readings.append(_each(cells, _seconds_by(parse), "is not a date like the others; correct it"))
        except BadCell as error:
            errors.append(error)
        if readings and not errors:
            break
    if not readings:
        furthest = max(errors, key=lambda error: error.index)
        raise (
            furthest if furthest.index else BadCell(0, "is not a time; write seconds or 2024-12-31 23:59:59")
        )
    # Where all rows share one day, its name does not change any interval.
    for one, other in itertools.pairwise(readings):
        if np.ptp(one - other) > 1e-3:
            raise BadCell(int((one != other).argmax()), "could be day first or month first; write 2024-12-31")
    if not re.search("[-/ ]|\\..*\\.", cells[0]) and np.ptp(readings[0]) > 12 * 3600:
        raise BadCell(int(readings[0].argmin()), "may be past midnight; write the date as well")
    return readings[0]


def _date_parser(date: str) -> Callable[[str], datetime]:
    forms = [f"{date} {clock}".strip() for clock in (*_CLOCKS, "")]

    def parse(cell: str) -> datetime:
        for form in filter(None, forms):
            with suppress(ValueError):
                return datetime.strptime(cell, form)
        raise ValueError(cell)

    return parse


def _seconds_by(parse: Callable[[str], datetime]) -> Callable[[str], float]:
    zoned = set()

    def read(cell: str) -> float:
        moment = parse(cell)
        zoned.add(moment.tzinfo is not None)
        if len(zoned) > 1:
            raise ValueError(cell)
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()

    return read


def _each(cells: list[str], read: Callable[[str], float], cause: str) -> Floats:
    values: list[float] = []
    try:
        values.extend(map(read, cells))
    except (ValueError, OverflowError):
        raise BadCell(len(values), cause) from None
    return np.array(values)
