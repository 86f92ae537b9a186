import re
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from urllib.parse import unquote, urlsplit

import click

from agent.console import config_option, json_option, print_json, printable
from agent.errors import UserError

_MAX_URL_LENGTH = 8000
_SOURCES = {"local": "from this device", "peer": "from neighbours", "origin": "from the origin"}


@click.command("get")
@click.argument("url")
@click.option("--sha256", metavar="HEX", help="The file's digest. With it, a neighbour can serve it offline.")
@click.option(
    "-o",
    "--output",
    type=click.Path(path_type=Path, dir_okay=False, allow_dash=True, readable=False),
    help="Where to write it; - for stdout. Default: its name in the URL.",
)
@config_option
@json_option
def command(
    url: str, sha256: str | None, output: Path | None, config_file: Path | None, as_json: bool
) -> None:
    """Fetch a file through the cache: this device, then neighbours, then the origin."""
    from agent.cache.access import get_socket_folder
    from agent.cache.get_client import get
    from agent.text import byte_count

    if len(url) > _MAX_URL_LENGTH or not re.match(r"\s*https?://", url, re.I):
        raise UserError(
            f"URL must start with http:// or https://, and have at most {_MAX_URL_LENGTH} characters"
        )
    digest = None if sha256 is None else sha256.strip().lower().removeprefix("sha256:")
    if digest is not None and not re.fullmatch(r"[0-9a-f]{64}", digest):
        raise UserError(f"--sha256 takes 64 hexadecimal digits, not {digest!r:.80}")
    target = output or _name_in(url)
    if as_json and str(target) == "-":
        raise UserError("--json and the file cannot both go to stdout; give -o FILE")
    with get_socket_folder(config_file) as (folder, without_daemon), _progress_bar(target) as progress:
        result = get(folder, url, digest, target, progress)
    if as_json:
        print_json(result)
        return
    parts = [
        f"{byte_count(count)} {words}" for s, words in _SOURCES.items() if (count := result[f"{s}_bytes"])
    ]
    notes = [
        f"{target}: {', '.join(parts) or byte_count(result['size_bytes'])}",
        result["unshared"] and f"not kept or shared: {result['unshared']}",
        without_daemon and f"neighbours were not asked: {without_daemon}",
    ]
    click.echo(printable("; ".join(filter(None, notes))), err=True)


def _name_in(url: str) -> Path:
    name = unquote(urlsplit(url.strip().replace("[", "").replace("]", "")).path.rpartition("/")[2])
    if not name or name[0] in ".-" or "/" in name or not name.isprintable():
        raise UserError("the URL ends in no usable file name; give -o FILE")
    if Path(name).exists():
        raise UserError(f"{name} exists; to replace it, give -o {name}")
    return Path(name)


@contextmanager
def _progress_bar(target: Path) -> Iterator[Callable[[int, int | None], None]]:
    """Appears once a download has taken long enough to need one."""
    show_at_s = time.monotonic() + 0.3 if sys.stderr.isatty() else float("inf")
    bar = None

    def progress(done_bytes: int, size_bytes: int | None) -> None:
        nonlocal bar
        if time.monotonic() < show_at_s:
            return
        if bar is None:
            from rich import progress as rich
            from rich.console import Console

            name = rich.TextColumn("{task.description}", markup=False)
            columns = (
                rich.BarColumn(),
                rich.DownloadColumn(),
                rich.TransferSpeedColumn(),
                rich.TimeRemainingColumn(),
            )
            bar = rich.Progress(
                name, *columns, console=Console(stderr=True), transient=True, redirect_stdout=False
            )
            shown.enter_context(bar).add_task(printable(target.name), total=size_bytes, completed=done_bytes)
        bar.update(bar.task_ids[0], completed=done_bytes)

    with ExitStack() as shown:
        yield progress
