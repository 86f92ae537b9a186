from pathlib import Path

import click

from agent.console import broker_option, config_option, state_dir_option


@click.command("run")
@config_option
@click.option("--steer", is_flag=True, help="Move traffic. Without it, only say what would be done.")
@click.option("--backend", type=click.Choice(["netlink", "simulated", "replay"]), help="Default: netlink.")
@click.option("--policy", metavar="NAME", help="A built-in policy, or FILE.py:CLASS. Default: learner.")
@click.option("--profile", metavar="NAME", help="What matters most: balanced, calls or bulk.")
@broker_option
@click.option("--name", help="This device's name on the broker. Default: its host name.")
@state_dir_option
def command(
    config_file: Path | None,
    steer: bool,
    backend: str | None,
    policy: str | None,
    profile: str | None,
    broker: str | None,
    name: str | None,
    state_dir: Path | None,
) -> None:
    """Run the daemon.

    Options take precedence over the config. SIGHUP reloads the config. With --backend simulated, the device
    joins the world of 'rat-controller serve' and leaves the real network alone. Each further agent on this
    machine needs its own --state-dir.
    """
    from agent import thrift

    thrift.before_imports()

    from agent.config import load_config
    from agent.daemon import Daemon
    from agent.logs import start_logging
    from agent.mqtt.settings import address_keys
    from agent.running import run_until_stopped

    overrides = {
        "steer": steer or None,
        "backend": backend,
        "name": name,
        "state_dir": state_dir,
        "selection": {"policy": policy, "profile": profile},
        "mqtt": address_keys(broker),
    }
    start_logging()
    run_until_stopped(Daemon(lambda: load_config(config_file, overrides)).run())
