"""A switch that takes seconds, as a roam can, must not hold up the loop."""

import asyncio

import numpy as np
import pytest

from agent.loads import Loads
from agent.loop import Loop
from agent.selection.device import DeviceSelector
from agent.selection.settings import SelectionSettings
from radio_backends.contract import Health
from radio_backends.errors import BackendError
from tests.radio_backends.still import Still, link


class Slow(Still):
    def __init__(self):
        super().__init__(link("eth0"), link("far"), link("eth1"))
        self.outcome, self.asked = asyncio.Future(), []

    def takes_time(self, name):
        return name == "far"

    async def select(self, name):
        self.asked.append(name)
        if name == "far":
            await self.outcome
        if name == self.asked[-1]:
            self.active = name


@pytest.fixture
async def moving():
    backend, selector = Slow(), DeviceSelector(SelectionSettings(), np.random.default_rng(1))
    loop = Loop(backend, selector, Loads(), [])
    selector.pin("far")
    for _ in range(3):
        await loop.tick()
        await asyncio.sleep(0)
    assert (loop.ticks, backend.asked, list(loop.switches)) == (3, ["far"], [])
    return backend, loop


async def end(backend, loop, error=None):
    backend.outcome.set_exception(error) if error else backend.outcome.set_result(None)
    await backend.changed.wait()
    await loop.tick()


async def test_it_is_recorded_once_it_has_ended(moving):
    backend, loop = moving
    await end(backend, loop)
    assert [(each.origin, each.target) for each in loop.switches] == [("eth0", "far")]


async def test_its_refusal_is_told_and_not_asked_for_again(moving):
    backend, loop = moving
    await end(backend, loop, BackendError("no room"))
    assert (loop.problem, backend.asked) == ("could not switch to far: no room", ["far"])


async def test_a_death_meanwhile_is_acted_on_at_once(moving):
    backend, loop = moving
    for name in ("eth0", "far"):
        backend.set(name, health=Health.DOWN)
    await loop.tick()
    assert backend.active == "eth1"
    await end(backend, loop)
    assert [each.target for each in loop.switches] == ["eth1"]
