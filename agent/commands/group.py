import json
from pathlib import Path

import click

from agent.console import config_option, printable


@click.group(name="group")
def command() -> None:
    """Make a group of devices that share downloads."""


@command.command()
@click.argument("file", type=click.Path(path_type=Path))
@config_option
def new(file: Path, config_file: Path | None) -> None:
    """Write a new group file. Every device that is given a copy is a member."""
    from agent.group.file import create_group_file

    create_group_file(file)
    click.echo(f"Wrote {printable(file)}. Copy it privately to each device, and name it in each config:\n")
    click.echo(f"[cache]\ngroup_file = {json.dumps(printable(file.absolute()), ensure_ascii=False)}")
