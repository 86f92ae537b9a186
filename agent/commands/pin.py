from pathlib import Path

import click

from agent.console import config_option, printable, state_dir_option


@click.command("pin")
@click.argument("link")
@config_option
@state_dir_option
def command(link: str, config_file: Path | None, state_dir: Path | None) -> None:
    """Use LINK whenever it works.

    The pin lasts until 'rat-agent unpin', or until the daemon stops. 'rat-agent status' lists the links.
    """
    from agent.control import ask

    steering = ask(config_file, "pin", state_dir, link=link)["steering"]
    click.echo(
        f"Pinned {printable(link)}." + ("" if steering else " The agent only watches, so nothing moves.")
    )
