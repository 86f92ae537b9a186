from pathlib import Path

import click

from agent.console import FiniteRange, config_option, json_option, world_options


@click.command("demo")
@click.option("--devices", type=click.IntRange(1, 100), default=6, show_default=True, help="Agents to run.")
@click.option(
    "--seconds",
    type=FiniteRange(0, min_open=True),
    default=30,
    show_default=True,
    help="How long to run, in real time.",
)
@click.option("--scenario", default="hetnet", show_default=True, help="A built-in name, or a TOML file.")
@world_options(speed=10)
@config_option
@json_option
def command(
    devices: int,
    seconds: float,
    scenario: str,
    seed: int,
    speed: float,
    config_file: Path | None,
    as_json: bool,
) -> None:
    """Watch agents learn in a simulated LTE and Wi-Fi network.

    Starts a broker, the controller and the agents on loopback, and leaves the real network alone. It ends by
    comparing the learner with the usual rules on the same world; Ctrl-C does that early.
    """
    agents = f"{devices} agents" if devices > 1 else "an agent"
    click.echo(f"Starting a broker, a simulated network and {agents} on loopback…", err=True)

    from agent.demo.controller import start_controller

    # The controller loads while this process does.
    options = {"wait-for": devices, "seconds": seconds, "seed": seed, "speed": speed}
    with start_controller(scenario, options) as controller:
        from agent.config import load_config
        from agent.demo.show import run_demo

        run_demo(controller, load_config(config_file), devices, as_json=as_json, own_config=bool(config_file))
