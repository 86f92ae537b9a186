"""Finds traces, and reads them for replay."""

from collections.abc import Iterable, Mapping
from pathlib import Path

from agent.config import Config
from agent.errors import UserError
from agent.formats.trace import read_trace
from radio_backends.netlink.settings import declared_metered
from radio_backends.replay import Recording


def find_traces(paths: Iterable[Path]) -> list[Path]:
    """Files as given, and the CSV files in and below folders; each once."""
    found: dict[Path, Path] = {}
    for path in paths:
        files = sorted(filter(_is_csv, path.rglob("*"))) if path.is_dir() else [path]
        if not files:
            raise UserError(f"{path}: no .csv file in this folder; name a trace, or a folder of them")
        for file in files:
            found.setdefault(file.resolve(), file)
    return list(found.values())


def read_recording(path: Path, metered: Mapping[str, bool]) -> Recording:
    """`metered` overrides what the trace says of a link."""
    trace = read_trace(path)
    return Recording(
        links=trace.links,
        rats=trace.rats,
        metered=tuple(
            metered.get(link, bool(said)) for link, said in zip(trace.links, trace.metered, strict=True)
        ),
        time_s=trace.time_s,
        present=trace.present,
        throughput_mbps=trace.throughput_mbps,
        signal_dbm=trace.signal_dbm,
        sinr_db=trace.sinr_db,
        rtt_ms=trace.rtt_ms,
    )


def configured_recording(config: Config) -> Recording:
    if config.replay.trace is None:
        raise UserError('the replay backend has no trace; add [replay] trace = "FILE.csv" to the config')
    return read_recording(config.replay.trace, declared_metered(config.links))


def _is_csv(path: Path) -> bool:
    # Names with a leading dot are the lock files of spreadsheets and the resource forks of macOS.
    return path.suffix.lower() == ".csv" and not path.name.startswith(".") and path.is_file()
