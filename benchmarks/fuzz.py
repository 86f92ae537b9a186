"""Fuzzes every parser of outside bytes with atheris, under caps on time and memory."""

import re
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import atheris
import click

from benchmarks.figures import Figures

FOUND = Path(__file__).parents[1] / "tests" / "found"


def fuzz(name: str, seconds: int) -> None:
    with atheris.instrument_imports(include=["agent", "models", "radio_backends"]):
        from tests.parsers import PARSERS

    FOUND.mkdir(exist_ok=True)
    with TemporaryDirectory() as corpus:
        for number, seed in enumerate(PARSERS[name].seeds):
            Path(corpus, str(number)).write_bytes(seed)
        limits = [f"-max_total_time={seconds}", "-timeout=5", "-rss_limit_mb=1024", "-max_len=4096"]
        atheris.Setup([name, corpus, f"-artifact_prefix={FOUND}/{name}.", *limits], PARSERS[name].__call__)
        atheris.Fuzz()


@click.command(help=f"{__doc__} What breaks one is kept in tests/found, where the tests replay it.")
@click.argument("names", nargs=-1)
@click.option("--seconds", default=4, show_default=True, help="For each parser.")
@click.option("--here", is_flag=True, hidden=True)
def main(names: tuple[str, ...], seconds: int, here: bool) -> None:
    if here:
        fuzz(names[0], seconds)
    from tests.parsers import PARSERS

    figures = Figures(f"Fuzzing, {seconds} s a parser")
    for name in names or PARSERS:
        command = [sys.executable, "-m", __spec__.name, name, "--here", f"--seconds={seconds}"]
        done = subprocess.run(command, capture_output=True, text=True, errors="replace")
        tried = re.search(r"Done (\d+) runs", done.stderr)
        beside = f"{int(tried[1]):,} inputs" if tried else done.stdout[-1500:] or done.stderr[-500:]
        figures.show(f"faults in {name}", int(done.returncode != 0), at_most=0, beside=beside)
    figures.finish()


if __name__ == "__main__":
    main()
