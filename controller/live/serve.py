"""Everything that `rat-controller serve` starts, and the order in which it stops."""

import asyncio
import json
import logging
import sys
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass
from typing import Any

from agent.mqtt.broker import Broker
from agent.mqtt.settings import MqttSettings
from agent.running import first_to_end
from controller.dashboard.app import dashboard
from controller.live.server import LiveServer
from controller.live.simulation import LiveSimulation
from radio_backends.waiting import at_most

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Plan:
    mqtt: MqttSettings
    broker_port: int  # of the embedded broker, when `mqtt` names no host
    speed: float
    wait_for: int
    seconds: float | None
    steps: int | None
    attached: bool  # tell the parent where we are, and stop when it closes our standard input
    listen: str | None = None  # the dashboard's address


async def serve(simulation: LiveSimulation, plan: Plan) -> dict[str, Any]:
    """Runs until the plan ends or it is cancelled, and returns the summary either way."""
    async with AsyncExitStack() as stack:
        mqtt = plan.mqtt
        if not mqtt.host:
            from controller.live.embedded import HOST, embedded_broker

            port = await stack.enter_async_context(embedded_broker(plan.broker_port))
            mqtt = MqttSettings(host=HOST, port=port)
        server = LiveServer(simulation, Broker(mqtt, "controller"), plan.speed)
        page = await stack.enter_async_context(dashboard(plan.listen, server.broker, server))
        addresses = {"broker": server.broker.address, "dashboard": page}
        log.info("dashboard: %s", page)
        log.info(
            "add a device with: rat-agent run --backend simulated --broker %s --state-dir FOLDER",
            server.broker.address,
        )
        work = [server.broker.run(), _run(server, plan)]
        if plan.attached:
            print(json.dumps(addresses), flush=True)
            work.append(_parent_gone())
        with suppress(asyncio.CancelledError):
            await first_to_end(*work)
        return server.summary()


async def _run(server: LiveServer, plan: Plan) -> None:
    await server.gather(plan.wait_for)
    await at_most(plan.seconds, server.run(plan.steps))


async def _parent_gone() -> None:
    reader = asyncio.StreamReader()
    await asyncio.get_running_loop().connect_read_pipe(
        lambda: asyncio.StreamReaderProtocol(reader), sys.stdin
    )
    await reader.read()
