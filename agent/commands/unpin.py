from pathlib import Path

import click

from agent.console import config_option


@click.command("unpin")
@config_option
def command(config_file: Path | None) -> None:
    """Let the policy choose the link again."""
    from agent.control import ask

    ask(config_file, "pin", link=None)
    click.echo("The policy chooses the link.")
