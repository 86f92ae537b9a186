from pathlib import Path

import click

from agent.console import config_option, json_option, print_json, printable


@click.command("config")
@config_option
@json_option
def command(config_file: Path | None, as_json: bool) -> None:
    """Check the config file. With --json, show every setting, defaults included."""
    from agent.config import load_config
    from agent.paths import default_config_file

    path = config_file or default_config_file()
    config = load_config(path)
    if as_json:
        print_json(config.model_dump(mode="json"))
    else:
        click.echo(
            f"{printable(path)} is valid." if path else "There is no config file, so the defaults apply."
        )
