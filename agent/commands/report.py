from pathlib import Path

import click

from agent.console import config_option, json_option, print_json


@click.command("report")
@click.argument("period", type=click.Choice(["day", "week", "month"], case_sensitive=False), default="day")
@config_option
@json_option
def command(period: str, config_file: Path | None, as_json: bool) -> None:
    """Tell what the last day, week or month was like.

    Outages avoided, time on each link, metered data, and data that the cache saved: only what the agent
    measured while it ran.
    """
    from agent.control import NotRunning, ask
    from agent.usage.report import in_words

    try:
        report = ask(config_file, "usage", period=period)
    except NotRunning:
        import time

        from agent.config import load_config
        from agent.usage.ledger import Ledger

        report = Ledger(load_config(config_file).state_dir).report(period, time.time(), unsaved={})
    print_json(report) if as_json else click.echo(in_words(report))
