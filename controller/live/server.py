"""Paces a live simulation, and carries its frames, replies and load messages over MQTT."""

import asyncio
import logging
import time
from collections.abc import Callable
from typing import Any

from pydantic import ValidationError
from pydantic_core import to_json

from agent.mqtt import topics
from agent.mqtt.broker import Broker
from controller.live.simulation import LiveSimulation
from radio_backends.contract import Sample
from radio_backends.simulated.messages import MAX_MESSAGE_BYTES, Frame, Reply
from radio_backends.waiting import at_most

log = logging.getLogger(__name__)

# The world waits this long for an agent that was prompt, so that a busy machine changes no result.
GRACE_S = 2.0
GONE_AFTER_S = 10.0
FRAMES_AT_ONCE = 50


class LiveServer:
    def __init__(self, simulation: LiveSimulation, broker: Broker, speed: float) -> None:
        self.simulation, self.broker = simulation, broker
        self.speed = speed  # simulated seconds per second
        self.paused = False
        self.late_replies = 0
        self._heard_s: dict[str, float] = {}
        self._awaited: set[str] = set()
        self._news = asyncio.Event()
        broker.subscribe(topics.EVERY_CHOICE, self._hear)

    async def gather(self, agents: int) -> None:
        await self._until(lambda: len(self.simulation.seats) >= agents)

    async def run(self, steps: int | None = None) -> None:
        due_s = time.monotonic()
        while steps is None or self.simulation.step_number < steps:
            # After a hold-up the world goes on at its pace; it does not race to catch up.
            due_s = max(due_s + 1 / self.speed, time.monotonic())
            await asyncio.sleep(due_s - time.monotonic())
            self.late_replies += len(self._awaited)
            await self._replies()
            self._dismiss_the_gone()
            if not self.paused:
                await self._step()

    def summary(self) -> dict[str, Any]:
        simulation = self.simulation
        return {
            "policies": simulation.metrics(),
            "devices": simulation.world.devices,
            "agents": len(simulation.seats),
            "simulated_s": simulation.step_number,
            "late_replies": self.late_replies,
        }

    async def _replies(self) -> None:
        await at_most(GRACE_S, self._until(lambda: not self._awaited))
        self._awaited.clear()

    async def _until(self, condition: Callable[[], bool]) -> None:
        while not condition():
            self._news.clear()
            await self._news.wait()

    async def _step(self) -> None:
        simulation = self.simulation
        step = simulation.step_number
        self._awaited = {agent for agent, seat in simulation.seats.items() if seat.answered_step == step}
        simulation.step()
        for load in simulation.world.load_messages():
            # Every agent in reach gets it, and seventeen digits would be a third of it.
            figures = load.model_dump(exclude_none=True)
            brief = {
                key: round(value, 4) if isinstance(value, float) else value for key, value in figures.items()
            }
            self.broker.publish(topics.load(load.station), to_json(brief))
        for number, agent in enumerate(list(simulation.seats), 1):
            self._send(agent, simulation.frame(agent))
            if number % FRAMES_AT_ONCE == 0:
                await asyncio.sleep(0)  # lets them leave, so that the first agents work meanwhile

    def _hear(self, topic: str, payload: bytes) -> None:
        agent, simulation = topics.name_in(topic), self.simulation
        reply = _parse(payload)
        if reply is None or len(agent) > 64:
            return
        newcomer = agent not in simulation.seats
        if not simulation.join(agent):
            refusal = f"all {len(simulation.seats)} devices are taken; give the controller more --devices"
            self._send(agent, Frame(step=0, step_s=1, sample=Sample((), None), refusal=refusal))
            return
        self._heard_s[agent] = time.monotonic()
        if newcomer:
            log.info("%s joined as device %d", agent, simulation.seats[agent].device)
            self._awaited.add(agent)
        if newcomer or reply.step is None:
            self._send(agent, simulation.frame(agent))
        elif reply.step == simulation.step_number:
            simulation.hear(agent, reply)
            self._awaited.discard(agent)
        else:
            # It fell behind but is alive, so let it catch up.
            self._awaited.add(agent)
        self._news.set()

    def _dismiss_the_gone(self) -> None:
        now_s = time.monotonic()
        for agent, heard_s in list(self._heard_s.items()):
            if now_s - heard_s > GONE_AFTER_S:
                log.info("%s left", agent)
                self.simulation.leave(agent)
                del self._heard_s[agent]

    def _send(self, agent: str, frame: Frame) -> None:
        self.broker.publish(topics.world(agent), frame.model_dump_json(exclude_defaults=True))


def _parse(payload: bytes) -> Reply | None:
    try:
        return Reply.model_validate_json(payload) if len(payload) <= MAX_MESSAGE_BYTES else None
    except ValidationError:
        return None
