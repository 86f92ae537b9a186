"""Runs the demo's agents against its controller, and tells what came of it."""

import asyncio
import logging
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import Any

import click
import numpy as np

from agent.config import Config
from agent.console import print_json
from agent.demo.controller import Controller
from agent.demo.table import watch
from agent.device import Device
from agent.logs import start_logging
from agent.mqtt.settings import MqttSettings
from agent.paths import default_state_dir
from agent.running import first_to_end, run_until_stopped
from agent.scores import policy_table
from agent.selection.device import DeviceSelector
from agent.selection.settings import SelectionSettings
from agent.state import DEMO, learned_file

RULES = ("max-sinr", "wifi-first", "failover")


def run_demo(controller: Controller, config: Config, count: int, *, as_json: bool, own_config: bool) -> None:
    start_logging(logging.ERROR)
    # The machine's own config may name the service's folder, which is not this user's to write in.
    state_dir = config.state_dir if own_config else default_state_dir()
    state_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
    addresses = controller.next_message()
    if "dashboard" in addresses:
        click.echo(f"Dashboard: {addresses['dashboard']}", err=True)
    kept = learned_file(state_dir, DEMO, "learner")
    devices = [
        _device(number, addresses["broker"], kept if number == 1 else None) for number in range(1, count + 1)
    ]
    summary = run_until_stopped(_run(controller, devices, quiet=as_json))
    if summary is None:
        raise click.Abort
    loop: Counter[str] = Counter()
    for device in devices:
        loop.update(device.status()["loop"])
    summary["loop"] = dict(loop)
    print_json(summary) if as_json else click.echo(_conclusion(summary))


def _device(number: int, broker: str, kept: Path | None) -> Device:
    config = Config(backend="simulated", name=f"device-{number}", mqtt=MqttSettings().at(broker))
    return Device(config, DeviceSelector(SelectionSettings(), np.random.default_rng(number)), kept)


async def _run(controller: Controller, devices: list[Device], *, quiet: bool) -> dict[str, Any]:
    summary = asyncio.ensure_future(asyncio.to_thread(controller.next_message))

    async def finished() -> None:
        await asyncio.wait([summary])

    try:
        with suppress(asyncio.CancelledError):
            await first_to_end(
                finished(), *(device.run() for device in devices), *([] if quiet else [watch(devices)])
            )
    finally:
        controller.stop()
    return await summary


def _conclusion(summary: dict[str, Any]) -> str:
    policies, loop = summary["policies"], summary["loop"]
    lines = [
        f"\nAll {summary['devices']} devices of the same world, "
        f"for {summary['simulated_s']:,} simulated seconds from a cold start:\n",
        policy_table(policies),
        "",
    ]
    rule = max(RULES, key=lambda name: policies[name]["mbps"])
    if policies[rule]["mbps"]:
        ratio = policies["learner"]["mbps"] / policies[rule]["mbps"]
        lines.append(f"The learner carried {ratio:.2f} times as much as the best rule, {rule}.")
    lines.append(
        f"The agents made {loop['ticks']:,} decisions over {loop['states']} learned states,\n"
        f"heard {loop['load_messages']:,} load messages and ran the cache model {loop['model_runs']:,} times."
    )
    lines.append("\nNext: 'rat-controller compare hetnet', or 'rat-agent run' to watch this machine.")
    return "\n".join(lines)
