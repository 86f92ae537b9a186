"""The one CSV reader: takes a table as people save it, or says which line is wrong and why."""

import csv
import itertools
import re
from array import array
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn, TextIO

import numpy as np
from numpy.typing import NDArray

from agent.errors import UserError
from agent.formats import cells

MAX_BYTES = 500_000_000
MAX_ROWS = 5_000_000
MAX_LINE_CHARS = 65_536
MAX_TITLE_LINES = 50
SEPARATORS = ",;\t|"
_CHUNK_ROWS = 512  # few enough to stay in the processor's cache


@dataclass(frozen=True)
class Column:
    """Each distinct cell once, in order of first appearance, and for each row its index there."""

    cells: list[str]
    codes: NDArray[np.int64]


class Table:
    """The rows of a file, in the file's order. An optional column that is absent reads as empty."""

    def __init__(self, path: Path, separator: str, columns: dict[str, Column], lines: Sequence[int]) -> None:
        self.path = path
        self._separator, self._columns, self._lines = separator, columns, lines

    def __len__(self) -> int:
        return len(self._lines)

    def line(self, row: int) -> int:
        return self._lines[row]

    def fail(self, row: int, cause: str) -> NoReturn:
        raise UserError(f"{self.path}, line {self.line(row)}: {cause}")

    def labels(self, name: str, *, may_be_empty: bool = False) -> tuple[list[str], NDArray[np.int64]]:
        """The distinct names in order of first appearance, and each row's index among them."""
        column = self._columns[name]
        index: dict[str, int] = {}
        codes = np.array([index.setdefault(cells.label(cell), len(index)) for cell in column.cells])
        if "" in index and not may_be_empty:
            self.fail(int((codes[column.codes] == index[""]).argmax()), f"{name} is empty; fill it in")
        return list(index), codes[column.codes]

    def numbers(
        self,
        name: str,
        *,
        may_be_empty: bool = False,
        whole: bool = False,
        at_least: float = -1e15,
        at_most: float = 1e15,
    ) -> NDArray[np.float64]:
        """One for each row, NaN where the cell is empty."""
        column = self._columns[name]
        # Measurements have a unit in their name. A link called "2,4" says nothing of decimal marks.
        others = (other.cells for key, other in self._columns.items() if "_" in key and key != name)
        try:
            values = cells.numbers(column.cells, others, self._separator, whole=whole)
            if not may_be_empty:
                cells.refuse(np.isnan(values), "is missing; fill it in or delete the row")
            cells.refuse(values < at_least, f"is below {at_least:g}; correct it")
            cells.refuse(values > at_most, f"is above {at_most:g}; correct it")
        except cells.BadCell as error:
            self._fail_at(name, error)
        return values[column.codes]

    def has_dates(self, name: str) -> bool:
        """By the first cell with a digit, so that a row of units or an empty cell gets the blame itself."""
        return cells.is_date(next((cell for cell in self._columns[name].cells if re.search(r"\d", cell)), ""))

    def times(self, name: str) -> NDArray[np.float64]:
        """Seconds for each row: as written, or since 1970 where the file has dates."""
        column = self._columns[name]
        if not self.has_dates(name):
            seconds = self.numbers(name)
            if seconds.max() > 1e11:
                self.fail(int(seconds.argmax()), f"{name} looks like milliseconds; give it in seconds")
            if _are_spreadsheet_days(seconds):
                self.fail(
                    0, f"{name} looks like a spreadsheet's day numbers; format it as dates with seconds"
                )
            return seconds
        try:
            return cells.dates(column.cells)[column.codes]
        except cells.BadCell as error:
            self._fail_at(name, error)

    def _fail_at(self, name: str, error: cells.BadCell) -> NoReturn:
        column = self._columns[name]
        row = int((column.codes == error.index).argmax())
        self.fail(row, f"{name} {column.cells[error.index]!r:.60} {error.cause}")


def _are_spreadsheet_days(times: NDArray[np.float64]) -> bool:
    """Days since 1900 for the years 1982 to 2064, with the long fractions that times of day give."""
    if not 30_000 < times.min() <= times.max() < 60_000:
        return False
    steps = np.diff(np.unique(times))
    return bool((times.round(4) != times).any() and steps.size and np.median(steps) < 0.1)


def read_table(path: Path, required: Sequence[str], optional: Sequence[str] = ()) -> Table:
    """Reads the named columns, in whatever order and letter case the header has them."""
    if (size_bytes := path.stat().st_size) > MAX_BYTES:
        raise UserError(f"{path}: larger than the limit of {MAX_BYTES:,} bytes; split it")
    if size_bytes > MAX_ROWS:  # counting is a hundred times faster than reading up to the limit
        with path.open("rb") as raw:
            if sum(block.count(b"\n") for block in iter(lambda: raw.read(1 << 20), b"")) > MAX_ROWS:
                raise _too_many_lines(path)
    with path.open(encoding="utf-8-sig", newline="") as file:
        try:
            return _read(path, _lines(path, file), required, optional)
        except UnicodeDecodeError:
            raise UserError(f"{path}: not UTF-8 text; save it as 'CSV UTF-8'") from None


def _lines(path: Path, file: TextIO) -> Iterator[str]:
    for number in itertools.count(1):
        line = file.readline(MAX_LINE_CHARS + 1)
        if not line:
            return
        if len(line) > MAX_LINE_CHARS:
            raise UserError(f"{path}, line {number}: longer than {MAX_LINE_CHARS:,} characters; is it CSV?")
        if number > MAX_ROWS:
            raise _too_many_lines(path)
        yield line


def _too_many_lines(path: Path) -> UserError:
    return UserError(f"{path}: more than the limit of {MAX_ROWS:,} lines; split it")


def _key(heading: str) -> str:
    return re.sub(r"[\W_]", "", heading.casefold())


def _find_header(path: Path, lines: Iterator[str], required: Sequence[str]) -> tuple[int, str, list[str]]:
    wanted = {_key(name): name for name in required}
    closest, fewest = 0, list(required)
    for number, line in enumerate(itertools.islice(lines, MAX_TITLE_LINES), 1):
        for separator in SEPARATORS:
            keys = [_key(heading) for heading in next(csv.reader([line], delimiter=separator), [])]
            missing = [name for key, name in wanted.items() if key not in keys]
            if not missing:
                return number, separator, keys
            if len(missing) < len(fewest):
                closest, fewest = number, missing
    if closest:
        raise UserError(f"{path}, line {closest}: the header lacks {', '.join(fewest)}; add or rename it")
    raise UserError(f"{path}: found no header; the table must start with {','.join(required)}")


def _read(path: Path, lines: Iterator[str], required: Sequence[str], optional: Sequence[str]) -> Table:
    header_line, separator, keys = _find_header(path, lines, required)
    places = {name: keys.index(_key(name)) for name in (*required, *optional) if _key(name) in keys}
    for name in (*required, *optional):
        if keys.count(_key(name)) > 1:
            raise UserError(f"{path}, line {header_line}: two columns are named {name}; remove one")
        if name not in places and (stem := name.partition("_")[0]) in keys:
            raise UserError(f"{path}, line {header_line}: {stem} has no unit; name the column {name}")

    numbers = array("l")
    needed = [places[name] for name in required]
    rows = _rows(path, lines, header_line, separator, len(keys), needed, list(places.values()), numbers)
    indexes: dict[str, dict[str, int]] = {name: defaultdict(itertools.count().__next__) for name in places}
    codes = {name: array("q") for name in places}
    while chunk := list(zip(*itertools.islice(rows, _CHUNK_ROWS), strict=True)):
        for name, column in zip(places, chunk, strict=True):
            codes[name].extend(map(indexes[name].__getitem__, column))
    if not numbers:
        raise UserError(f"{path}: no rows below the header")
    columns = dict.fromkeys(optional, Column([""], np.zeros(len(numbers), np.int64)))
    columns |= {name: Column(list(indexes[name]), np.asarray(codes[name])) for name in places}
    return Table(path, separator, columns, numbers)


def _rows(
    path: Path,
    lines: Iterator[str],
    header_line: int,
    separator: str,
    width: int,
    needed: list[int],
    wanted: list[int],
    numbers: "array[int]",
) -> Iterator[list[str]]:
    """The `wanted` cells of each row but empty ones and comments. Notes each one's line in `numbers`."""
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    number = header_line + 1
    try:
        for row in reader:
            if len(row) != width or not row[0].strip() or row[0][0] == "#":
                filled = [cell for cell in row if cell.strip()]
                if not filled or (len(filled) == 1 and row[0].startswith("#")):
                    number = header_line + reader.line_num + 1
                    continue
                # An unquoted decimal comma also makes a row longer, by pushing cells to the right.
                shifted = separator == "," and width - 1 not in needed
                if len(row) <= max(needed) or (len(row) > width and "".join(row[width - shifted :]).strip()):
                    raise csv.Error(f"the header has {width} cells and this row {len(row)}")
            numbers.append(number)
            number = header_line + reader.line_num + 1
            yield [row[place] if place < len(row) else "" for place in wanted]
    except csv.Error as error:
        raise UserError(f"{path}, line {number}: {error}; check its separators and quotes") from None
