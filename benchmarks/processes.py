"""What a process costs, its children included."""

from pathlib import Path

import psutil


def _folders(pid: int) -> list[Path]:
    process = psutil.Process(pid)
    return [Path(f"/proc/{each.pid}") for each in (process, *process.children(recursive=True))]


def resident_mb(pid: int, field: str = "VmRSS") -> float:
    """VmHWM gives the peak."""
    statuses = ((folder / "status").read_text() for folder in _folders(pid))
    return sum(int(status.split(f"{field}:")[1].split()[0]) for status in statuses) * 1024 / 1e6


def cpu_s(pid: int) -> float:
    """Of the threads that are alive, to the nanosecond."""
    threads = (path for folder in _folders(pid) for path in folder.glob("task/*/schedstat"))
    return sum(int(path.read_text().split()[0]) for path in threads) / 1e9
