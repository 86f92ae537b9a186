"""Link traces: one row per link per second."""

import csv
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TextIO
from unicodedata import normalize

import numpy as np
from numpy.typing import NDArray

from agent.errors import UserError
from agent.formats.cells import text_cell
from agent.formats.table import Table, read_table
from radio_backends.contract import Rat

COLUMNS = ("time_s", "link", "rat", "signal_dbm", "sinr_db", "throughput_mbps", "rtt_ms")
REQUIRED = ("time_s", "link", "throughput_mbps")
MAX_LINKS = 256
MAX_CELLS = 10_000_000  # seconds × links

# A terminal's colour codes, control characters, and those of no width.
_UNSEEN = re.compile(r"\x1b\[[0-9;]*m|[\x00-\x1f\u200b-\u200f\ufeff]")
_RATS = {
    Rat.WIFI: r"wifi.*|wlan|80211.*",
    Rat.CELLULAR: r"cellular|cell|mobile|wwan|lte.*|nr.*|[2-6]g.*|umts|hs[du]?pa|gsm|edge",
    Rat.ETHERNET: r"ethernet|eth|wired",
    Rat.NEIGHBOUR: r"neighbou?r",
}


@dataclass(frozen=True)
class Trace:
    """The arrays have a row for each second in the file and a column for each link. NaN means unknown."""

    path: Path
    links: tuple[str, ...]  # sorted by name, so that the order of rows changes nothing
    rats: tuple[Rat, ...]
    time_s: NDArray[np.float64]  # rising; as written, or from 0 where the file has dates
    present: NDArray[np.bool_]  # the file has a row for this link in this second
    throughput_mbps: NDArray[np.float64]
    signal_dbm: NDArray[np.float64]
    sinr_db: NDArray[np.float64]
    rtt_ms: NDArray[np.float64]
    metered: tuple[bool | None, ...]  # from the optional column `metered`


def read_trace(path: Path) -> Trace:
    table = read_table(path, REQUIRED, [name for name in (*COLUMNS, "metered") if name not in REQUIRED])
    times = table.times("time_s")
    names, codes = table.labels("link")
    links = sorted(names)
    if len(links) > MAX_LINKS:
        raise UserError(f"{path}: {len(links):,} links is over the limit of {MAX_LINKS}; keep fewer")
    column = np.array([links.index(name) for name in names])[codes]
    start_s = times.min()
    seconds, row = np.unique(np.floor(times - start_s + 0.5), return_inverse=True)
    shape = (len(seconds), len(links))
    if shape[0] * shape[1] > MAX_CELLS:
        raise UserError(f"{path}: seconds × links is over the limit of {MAX_CELLS:,}; split it")
    present = np.zeros(shape, bool)
    present[row, column] = True
    _refuse_lookalikes(table, links, column, present)

    def dense(name: str, at_least: float, at_most: float) -> NDArray[np.float64]:
        values = table.numbers(name, may_be_empty=True, at_least=at_least, at_most=at_most)
        grid = np.full(shape, np.nan)
        grid[row, column] = values
        # A row that is merely repeated does no harm.
        clash = ~np.isclose(grid[row, column], values, rtol=0, atol=0, equal_nan=True)
        if clash.any():
            first = int(clash.argmax())
            last = int(((row == row[first]) & (column == column[first])).nonzero()[0][-1])
            twice = (
                f"{links[column[first]]!r:.60} has another {name} for this second on line {table.line(last)}"
            )
            table.fail(first, f"{twice}; keep one row per link per second")
        return grid

    return Trace(
        path=path,
        links=tuple(links),
        rats=tuple(map(_rat, _words_of_each(table, "rat", column, len(links)))),
        time_s=seconds + (0 if table.has_dates("time_s") else start_s),
        present=present,
        throughput_mbps=dense("throughput_mbps", 0, 1e6),
        signal_dbm=dense("signal_dbm", -200, 50),
        sinr_db=dense("sinr_db", -200, 200),
        rtt_ms=dense("rtt_ms", 0, 1e7),
        metered=tuple(
            _metered(path, words) for words in _words_of_each(table, "metered", column, len(links))
        ),
    )


def _refuse_lookalikes(
    table: Table, links: list[str], column: NDArray[np.int64], present: NDArray[np.bool_]
) -> None:
    """Names that look alike, and never share a second, may well be one link."""
    seen: dict[str, int] = {}
    for index, name in enumerate(links):
        other = seen.setdefault(_UNSEEN.sub("", normalize("NFKC", name).casefold()), index)
        if other != index and not (present[:, index] & present[:, other]).any():
            rarer = min(index, other, key=lambda link: present[:, link].sum())
            both = f"{name!r:.60} and {links[other]!r:.60}"
            table.fail(
                int((column == rarer).argmax()),
                f"links {both} differ only in case or in unseen characters; use one spelling",
            )


def _words_of_each(table: Table, name: str, column: NDArray[np.int64], links: int) -> list[set[str]]:
    """For each link, what its rows say in this column, in plain lower case."""
    labels, codes = table.labels(name, may_be_empty=True)
    words: list[set[str]] = [set() for _ in range(links)]
    for pair in np.unique(codes * links + column).tolist():
        words[pair % links].add(re.sub(r"[\W_]", "", labels[pair // links].casefold()))
    return [said - {""} for said in words]


def _rat(words: set[str]) -> Rat:
    known = (rat for rat, form in _RATS.items() if any(re.fullmatch(form, word) for word in words))
    return next(known, Rat.OTHER)


def _metered(path: Path, words: set[str]) -> bool | None:
    if unknown := words - {"true", "yes", "1", "false", "no", "0"}:
        raise UserError(f"{path}: metered is {min(unknown)!r:.60}; write true or false")
    return bool(words & {"true", "yes", "1"}) if words else None


@dataclass(frozen=True, slots=True)
class TraceRow:
    time_s: int
    link: str
    rat: Rat = Rat.OTHER
    signal_dbm: float | None = None
    sinr_db: float | None = None
    throughput_mbps: float | None = None
    rtt_ms: float | None = None


class TraceWriter:
    """Writes the header at once, and flushes each batch. Open the file with `newline=""`."""

    def __init__(self, file: TextIO) -> None:
        self._file, self._writer = file, csv.writer(file)
        self._writer.writerow(COLUMNS)

    def write(self, rows: Iterable[TraceRow]) -> None:
        for row in rows:
            figures = (row.signal_dbm, row.sinr_db, row.throughput_mbps, row.rtt_ms)
            rat = "" if row.rat is Rat.OTHER else row.rat.name.lower()
            written = ["" if figure is None else round(figure, 3) for figure in figures]
            self._writer.writerow([row.time_s, text_cell(row.link), rat, *written])
        self._file.flush()
