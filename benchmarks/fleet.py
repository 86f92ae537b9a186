"""One controller and many whole agents on Mosquitto, at a tick a second."""

import asyncio
import json
import logging
import os
import resource
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from pathlib import Path

import click
import psutil

from agent.config import Config
from agent.device import Device, new_selector
from agent.logs import start_logging
from agent.mqtt.settings import MqttSettings
from agent.running import first_to_end, run_until_stopped
from benchmarks.figures import Figures
from tests.support import free_port, program


def host_agents(port: int, numbers: range, steps: int) -> tuple[int, float]:
    """Runs these agents, each on its own connection, until the last step. Gives their ticks and CPU time."""
    start_logging(logging.ERROR)
    mqtt = MqttSettings(host="127.0.0.1", port=port)
    configs = [Config(backend="simulated", name=f"device-{number}", mqtt=mqtt) for number in numbers]
    devices = [Device(config, new_selector(config), None) for config in configs]

    async def busy_s() -> float:
        while devices[0].loop.ticks < 2:
            await asyncio.sleep(0.1)
        started_s = time.process_time()
        with suppress(TimeoutError):
            async with asyncio.timeout(4 * steps):
                while min(device.parts.backend.status()["step"] or 0 for device in devices) < steps - 1:
                    await asyncio.sleep(0.5)
        return time.process_time() - started_s

    cpu_s = run_until_stopped(first_to_end(busy_s(), *(device.run() for device in devices)))
    return sum(device.loop.ticks for device in devices), cpu_s


def measure(agents: int, steps: int) -> dict[str, float]:
    port, hosts = free_port(), os.cpu_count() or 1
    with tempfile.TemporaryDirectory() as folder:
        settings = Path(folder, "mosquitto.conf")
        settings.write_text(f"listener {port} 127.0.0.1\nallow_anonymous true\nset_tcp_nodelay true\n")
        broker = subprocess.Popen([program("mosquitto"), "-c", settings], stderr=subprocess.DEVNULL)
        options = f"--broker 127.0.0.1:{port} --devices {agents} --wait-for {agents} --steps {steps} --json"
        controller = subprocess.Popen(
            [sys.executable, "-m", "controller", "serve", *options.split()],
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        )
        try:
            with ProcessPoolExecutor(hosts) as pool:
                jobs = [pool.submit(host_agents, port, range(n, agents, hosts), steps) for n in range(hosts)]
                summary = json.load(controller.stdout)
                traffic = psutil.Process(broker.pid).io_counters()
                controller_s = sum(psutil.Process(controller.pid).cpu_times()[:2])
                ticks, cpu_s = map(sum, zip(*(job.result() for job in jobs), strict=True))
        finally:
            for process in (controller, broker):
                process.kill()
                process.wait()
    return {
        "late": summary["late_replies"],
        "agent_ms": 1000 * cpu_s / ticks,
        "controller_s": controller_s,
        # All that the broker wrote is what agents received, and once more what they sent.
        "bytes": traffic.write_chars / ticks,
    }


@click.command(help=__doc__)
@click.option("--agents", default=1000)
@click.option("--steps", default=30)
def main(agents: int, steps: int) -> None:
    limit = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (limit, limit))
    figures = Figures(f"One controller on Mosquitto, {steps} steps; everything on {os.cpu_count()} cores")
    few, many = measure(agents // 10, steps), measure(agents, steps)
    figures.show(f"late replies, {agents:,} agents", many["late"], at_most=0)
    figures.show("CPU per tick of an agent", many["agent_ms"], "ms")
    figures.show("controller's CPU, start included", 100 * many["controller_s"] / steps, "% of a core")
    beside = f"{few['bytes']:,.0f} B with {agents // 10}"
    figures.show(
        "traffic per agent and tick", many["bytes"], "B", at_most=round(1.1 * few["bytes"]), beside=beside
    )
    figures.finish()


if __name__ == "__main__":
    main()
