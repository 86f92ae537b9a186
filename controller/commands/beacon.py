from pathlib import Path

import click

from agent.console import FiniteRange, broker_option


@click.command("beacon")
@broker_option
@click.option(
    "--config",
    "config_file",
    type=click.Path(path_type=Path, dir_okay=False),
    help="An agent's config, for the broker's address and credentials in its [mqtt] table.",
)
@click.option(
    "--interface",
    "interfaces",
    multiple=True,
    metavar="NAME",
    help="Where devices attach. Repeat it for more. Default: every access point, and a gateway's LANs.",
)
@click.option(
    "--backhaul", metavar="NAME", help="The interface to the internet. Default: the default route's."
)
@click.option(
    "--backhaul-mbps",
    type=FiniteRange(0, 1e6, min_open=True),
    help="The rate of the line behind it. Without this, backhaul use is left out.",
)
@click.option(
    "--interval",
    "interval_s",
    type=FiniteRange(0.1, 60),
    default=1,
    show_default=True,
    help="Seconds between messages.",
)
def command(
    broker: str | None,
    config_file: Path | None,
    interfaces: tuple[str, ...],
    backhaul: str | None,
    backhaul_mbps: float | None,
    interval_s: float,
) -> None:
    """Publish the load of this access point or gateway over MQTT.

    Airtime, the number of devices and backhaul use go to rat/load/MAC, where agents in reach hear them.
    It changes nothing on this machine, and needs no privileges. The default broker is on 127.0.0.1.
    """
    from agent.config import load_config
    from agent.logs import start_logging
    from agent.mqtt.broker import Broker
    from agent.running import run_until_stopped
    from controller.beacon.meter import Meter
    from controller.beacon.publish import publish_load

    start_logging()
    config = load_config(config_file)
    connection = Broker(config.mqtt.at(broker), config.name)
    run_until_stopped(publish_load(Meter(interfaces, backhaul), connection, interval_s, backhaul_mbps))
