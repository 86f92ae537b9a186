from pathlib import Path

import click

from agent.console import config_option, state_dir_option


@click.command("unpin")
@config_option
@state_dir_option
def command(config_file: Path | None, state_dir: Path | None) -> None:
    """Let the policy choose the link again."""
    from agent.control import ask

    ask(config_file, "pin", state_dir, link=None)
    click.echo("The policy chooses the link.")
