from pathlib import Path

import click

from agent.console import config_option, json_option, print_json, printable


@click.command("record")
@click.argument("out", metavar="OUT.csv", type=click.Path(path_type=Path, dir_okay=False))
@click.option("--seconds", type=click.IntRange(min=1), help="Default: until Ctrl-C.")
@click.option("--force", is_flag=True, help="Replace OUT.csv if it exists.")
@config_option
@json_option
def command(out: Path, seconds: int | None, force: bool, config_file: Path | None, as_json: bool) -> None:
    """Write this device's links as a trace that 'replay' reads.

    It changes nothing and runs no speed test, so throughput is left empty while a link is spare or idle.
    """
    from agent.config import load_config
    from agent.errors import UserError
    from agent.formats.trace import TraceWriter
    from agent.recording import Recording, watching
    from agent.running import run_until_stopped

    config = load_config(config_file)
    if out.is_file() and out.stat().st_size and not force:
        raise UserError(f"{out} exists; name another file, or add --force")
    recording = Recording()

    async def record() -> None:
        async with watching(config, config_file) as read_links:
            with out.open("w", newline="", encoding="utf-8", errors="backslashreplace") as file:
                await recording.run(read_links, TraceWriter(file), seconds)

    if not seconds:
        click.echo(printable(f"Recording to {out}; Ctrl-C stops."), err=True)
    run_until_stopped(record())
    if as_json:
        print_json(
            {"seconds": recording.seconds, "rows": recording.rows, "unknown_rows": recording.unknown_rows}
        )
    else:
        unknown = f"throughput is unknown in {recording.unknown_rows} of {recording.rows} rows"
        click.echo(printable(f"Wrote {recording.seconds} s to {out}; {unknown}."))
