from pathlib import Path

import click

from agent.console import broker_option, config_option
from controller.dashboard.options import listen_option


@click.command("dashboard")
@listen_option
@broker_option
@config_option
def command(listen: str | None, broker: str | None, config_file: Path | None) -> None:
    """Show the real devices that report to a broker, with no simulation.

    A device reports once its config says 'report = true' under [mqtt]. The broker's address and credentials
    come from the [mqtt] table of this command's own config. It only listens, and publishes nothing.
    """
    from agent.config import load_config
    from agent.errors import UserError
    from agent.logs import start_logging
    from agent.mqtt.broker import Broker
    from agent.running import run_until_stopped
    from controller.dashboard.app import dashboard

    start_logging()
    mqtt = load_config(config_file).mqtt.at(broker)
    if not mqtt.host:
        raise UserError("no broker is named; pass --broker HOST, or a --config with 'host' under [mqtt]")

    async def watch() -> None:
        connection = Broker(mqtt, "dashboard")
        async with dashboard(listen, connection, None) as page:
            click.echo(f"Dashboard: {page}")
            await connection.run()

    run_until_stopped(watch())
