from pathlib import Path

import click

from agent.console import config_option, json_option, print_json, state_dir_option


@click.command("status")
@config_option
@state_dir_option
@json_option
def command(config_file: Path | None, state_dir: Path | None, as_json: bool) -> None:
    """Show which link the running daemon uses, and why."""
    from agent.control import ask
    from agent.status_text import summary

    status = ask(config_file, "status", state_dir)
    print_json(status) if as_json else click.echo(summary(status))
