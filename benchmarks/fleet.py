"""One controller and many whole agents on Mosquitto, at a tick a second."""

import asyncio
import gc
import json
import logging
import multiprocessing
import os
import resource
import subprocess
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import click
import numpy as np
import psutil

from agent import thrift
from agent.config import Config
from agent.device import Device, new_selector
from agent.logs import start_logging
from agent.mqtt.settings import MqttSettings
from agent.running import first_to_end, run_until_stopped
from benchmarks.figures import Figures
from tests.support import free_port, program

# Costs are counted between these many steps from either end, which leaves out joining and leaving.
MARGIN_STEPS = 3


def host_agents(port: int, numbers: range, steps: int, pids: tuple[int, int]) -> np.ndarray:
    """Runs these agents, each on its own connection. Gives a step's CPU seconds and the broker's bytes."""
    thrift.before_imports()
    start_logging(logging.ERROR)
    mqtt = MqttSettings(host="127.0.0.1", port=port)
    configs = [Config(backend="simulated", name=f"device-{number}", mqtt=mqtt) for number in numbers]
    devices = [Device(config, new_selector(config), None) for config in configs]
    controller, broker = map(psutil.Process, pids)
    thrift.once_started()
    # A full collection walks all these agents at once, which agents on their own machines would not wait for.
    gc.set_threshold(700, 10, 1000)

    async def totals_at(step: int) -> np.ndarray:
        while (devices[0].parts.backend.status()["step"] or 0) < step:
            await asyncio.sleep(0.02)
        cpu_s = [sum(each.cpu_times()[:2]) for each in (psutil.Process(), controller, broker)]
        # All that the broker wrote is what agents received, and once more what they sent.
        return np.array([*cpu_s, broker.io_counters().write_chars])

    async def per_step() -> np.ndarray:
        async with asyncio.timeout(60 + 4 * steps):
            first, last = await totals_at(MARGIN_STEPS), await totals_at(steps - MARGIN_STEPS)
            while controller.status() != psutil.STATUS_ZOMBIE:
                await asyncio.sleep(0.1)
        return (last - first) / (steps - 2 * MARGIN_STEPS)

    return run_until_stopped(first_to_end(per_step(), *(device.run() for device in devices)))


def measure(agents: int, devices: int, steps: int) -> dict[str, float]:
    port, hosts = free_port(), os.cpu_count() or 1
    with tempfile.TemporaryDirectory() as folder:
        settings = Path(folder, "mosquitto.conf")
        settings.write_text(f"listener {port} 127.0.0.1\nallow_anonymous true\nset_tcp_nodelay true\n")
        broker = subprocess.Popen([program("mosquitto"), "-c", settings], stderr=subprocess.DEVNULL)
        options = f"--broker 127.0.0.1:{port} --devices {devices} --wait-for {agents} --steps {steps} --json"
        controller = subprocess.Popen(
            [sys.executable, "-m", "controller", "serve", *options.split()],
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        )
        try:
            with ProcessPoolExecutor(hosts, multiprocessing.get_context("spawn")) as pool:
                pids = controller.pid, broker.pid
                jobs = [
                    pool.submit(host_agents, port, range(n, agents, hosts), steps, pids) for n in range(hosts)
                ]
                costs = np.array([job.result() for job in jobs])
            summary = json.load(controller.stdout)
        finally:
            for process in (controller, broker):
                process.kill()
                process.wait()
    _, controller_s, broker_s, traffic_bytes = costs.mean(axis=0)
    return {
        "late": summary["late_replies"],
        "agent_ms": 1000 * costs[:, 0].sum() / agents,
        "controller_s": controller_s,
        "broker_s": broker_s,
        "bytes": traffic_bytes / agents,
    }


@click.command(help=__doc__)
@click.option("--agents", default=1000)
@click.option("--steps", default=30, type=click.IntRange(10))
def main(agents: int, steps: int) -> None:
    if not program("mosquitto"):
        sys.exit("not measured: mosquitto is not installed")
    limit = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (limit, limit))
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    figures = Figures(f"One controller on Mosquitto, {steps} steps; everything on {os.cpu_count()} cores")
    few, many = measure(agents // 10, agents // 10, steps), measure(agents, agents, steps)
    figures.show(f"late replies, {agents:,} agents", many["late"], at_most=0)
    figures.show("CPU per tick of an agent", many["agent_ms"], "ms")
    figures.show("the controller's CPU", 100 * many["controller_s"], "% of a core")
    figures.show("Mosquitto's CPU", 100 * many["broker_s"], "% of a core")
    beside = f"{few['bytes']:,.0f} B with {agents // 10}"
    figures.show(
        "traffic per agent and tick", many["bytes"], "B", at_most=round(1.1 * few["bytes"]), beside=beside
    )
    figures.finish()


if __name__ == "__main__":
    main()
