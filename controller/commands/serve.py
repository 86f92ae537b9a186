import json
from pathlib import Path

import click

from agent.console import FiniteRange, broker_option, json_option, print_json, world_options
from controller.dashboard.options import listen_option


@click.command("serve")
@click.argument("scenario", default="hetnet")
@listen_option
@broker_option
@click.option(
    "--broker-port",
    type=click.IntRange(0, 65535),
    default=1883,
    show_default=True,
    help="Without --broker, the controller runs one of its own on this loopback port.",
)
@click.option(
    "--config",
    "config_file",
    type=click.Path(path_type=Path, dir_okay=False),
    help="An agent's config, for the broker's address and credentials in its [mqtt] table.",
)
@click.option("--devices", type=click.IntRange(1), help="Devices in the world. Default: the scenario's.")
@world_options(speed=1)
@click.option("--policy", default="learner", show_default=True, help="For devices that no agent has taken.")
@click.option(
    "--baseline",
    "baselines",
    multiple=True,
    default=["wifi-first"],
    show_default=True,
    help="A policy to run on a twin of the world. Repeat it for more.",
)
@click.option(
    "--wait-for", type=click.IntRange(0), default=0, metavar="N", help="Start once N agents have joined."
)
@click.option("--seconds", type=FiniteRange(0, min_open=True), help="Stop after this much real time.")
@click.option("--steps", type=click.IntRange(1), help="Stop after this many simulated seconds.")
@click.option("--attached", is_flag=True, hidden=True)
@json_option
def command(
    scenario: str,
    listen: str | None,
    broker: str | None,
    broker_port: int,
    config_file: Path | None,
    devices: int | None,
    seed: int,
    speed: float,
    policy: str,
    baselines: tuple[str, ...],
    wait_for: int,
    seconds: float | None,
    steps: int | None,
    attached: bool,
    as_json: bool,
) -> None:
    """Run a simulated network live, with a dashboard, for agents to join.

    Each station's load goes out over MQTT. Each 'rat-agent run --backend simulated' on the same broker takes
    over one device, and the controller runs the rest. SCENARIO is a built-in name or a TOML file.
    """
    import logging

    from agent import thrift

    thrift.before_imports()

    from agent.config import load_config
    from agent.errors import UserError
    from agent.logs import start_logging
    from agent.mqtt.settings import MqttSettings
    from agent.running import run_until_stopped
    from agent.scores import policy_table
    from controller.hetnet.scenario import load_scenario
    from controller.live.serve import Plan, serve
    from controller.live.simulation import MAX_AGENTS, LiveSimulation

    start_logging(logging.WARNING if attached else logging.INFO)
    mqtt = (load_config(config_file).mqtt if config_file else MqttSettings()).at(broker)
    world = load_scenario(scenario, devices=devices)
    if attached and not devices:
        world = world.changed(devices={"count": max(world.devices.count, wait_for)})
    if wait_for > (seats := min(world.devices.count, MAX_AGENTS)):
        raise UserError(f"--wait-for {wait_for}: the world has room for {seats} agents; raise --devices")
    simulation = LiveSimulation(world, seed, policy, baselines)
    thrift.once_started()
    summary = run_until_stopped(
        serve(simulation, Plan(mqtt, broker_port, speed, wait_for, seconds, steps, attached, listen))
    )
    if summary and attached:
        click.echo(json.dumps(summary))
    elif summary:
        print_json(summary) if as_json else click.echo(policy_table(summary["policies"]))
