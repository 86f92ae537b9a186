"""Runs independent jobs on all cores, or on a Dask cluster, with equal results either way."""

import sys
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import BrokenExecutor, CancelledError
from contextlib import closing
from typing import Any, TypeVar

import joblib
from rich.console import Console
from rich.markup import escape
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn, TimeRemainingColumn

from agent.errors import UserError

Result = TypeVar("Result")
Jobs = Sequence[tuple[Any, ...]]
CONNECT_TIMEOUT_S = 10
WORKER_TIMEOUT_S = 60  # a cluster may still be starting


def sweep(
    function: Callable[..., Result],
    jobs: Jobs,
    *,
    title: str = "",
    workers: int | None = None,
    dask: str | None = None,
    on_result: Callable[[int, Result], None] | None = None,
) -> list[Result]:
    """`function(*job)` for each job, in the jobs' order. Put the slowest first. Progress goes to stderr.

    `on_result` gets each job's index and result as soon as it is there.
    """
    finished = _on_cluster(function, jobs, dask) if dask else _on_cores(function, jobs, workers)
    columns = escape(title), BarColumn(), MofNCompleteColumn(), TimeElapsedColumn(), TimeRemainingColumn()
    results: dict[int, Result] = {}
    hidden = not sys.stderr.isatty()
    with (
        closing(finished),
        Progress(*columns, console=Console(stderr=True), transient=True, disable=hidden) as bar,
    ):
        for index, result in bar.track(finished, total=len(jobs)):
            results[index] = result
            if on_result:
                on_result(index, result)
    return [results[index] for index in range(len(jobs))]


def _numbered(function: Callable[..., Result], index: int, job: tuple[Any, ...]) -> tuple[int, Result]:
    return index, function(*job)


def _on_cores(
    function: Callable[..., Result], jobs: Jobs, workers: int | None
) -> Generator[tuple[int, Result], None, None]:
    processes = max(1, min(workers or joblib.cpu_count(), len(jobs)))
    parallel = joblib.Parallel(processes, return_as="generator_unordered", batch_size=1)
    try:
        yield from parallel(joblib.delayed(_numbered)(function, *entry) for entry in enumerate(jobs))
    except BrokenExecutor:
        raise UserError("a worker process was killed, perhaps for memory; try fewer --workers") from None


def _on_cluster(
    function: Callable[..., Result], jobs: Jobs, address: str
) -> Generator[tuple[int, Result], None, None]:
    try:
        import distributed
    except ImportError:
        raise UserError("--dask needs Dask; install it with: pip install 'rat-agent[dask]'") from None
    try:
        client = distributed.Client(address, timeout=CONNECT_TIMEOUT_S, set_as_default=False)
    except (OSError, ValueError):
        raise UserError(f"no Dask scheduler answers at {address}; give its tcp://HOST:PORT") from None
    with client:
        try:
            client.wait_for_workers(1, timeout=WORKER_TIMEOUT_S)
        except TimeoutError:
            raise UserError(f"the Dask cluster at {address} has no worker; start one") from None
        _check_workers(client)
        futures = [client.submit(_numbered, function, *entry, pure=False) for entry in enumerate(jobs)]
        try:
            for future in distributed.as_completed(futures, loop=client.loop):
                yield future.result()
        except (distributed.KilledWorker, CancelledError):
            raise UserError(f"the Dask cluster at {address} lost a job; see its logs") from None


def _check_workers(client: Any) -> None:
    """Other code could give other results."""

    # Nested, so that it travels by value to workers that lack this package.
    def installed() -> str:
        from importlib import metadata

        try:
            return metadata.version("rat-agent")
        except metadata.PackageNotFoundError:
            return "none"

    for worker, version in client.run(installed).items():
        if version != installed():
            raise UserError(f"Dask worker {worker} has rat-agent {version}; install {installed()} there")
