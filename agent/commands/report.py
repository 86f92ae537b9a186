import time
from pathlib import Path
from typing import Any

import click

from agent.console import config_option, json_option, print_json


@click.command("report")
@click.argument("period", type=click.Choice(["day", "week"], case_sensitive=False), default="day")
@config_option
@json_option
def command(period: str, config_file: Path | None, as_json: bool) -> None:
    """Tell what the last day or week was like.

    Outages avoided, time on each link, metered data, and data that the cache saved: only what the agent
    measured while it ran.
    """
    from agent.usage.report import in_words

    report = _from_the_daemon(config_file, period) or _from_disk(config_file, period)
    print_json(report) if as_json else click.echo(in_words(report))


def _from_the_daemon(config_file: Path | None, period: str) -> dict[str, Any] | None:
    from agent.control import NotRunning, ask

    try:
        recording = "usage" in ask(config_file, "status")["services"]
        return ask(config_file, "usage", period=period) if recording else None
    except NotRunning:
        return None


def _from_disk(config_file: Path | None, period: str) -> dict[str, Any]:
    from agent.config import load_config
    from agent.usage.ledger import Ledger

    return Ledger(load_config(config_file).state_dir).report(period, time.time(), unsaved={})
