"""A backend whose links the test sets, in place of the one that probes interfaces."""

import asyncio
from contextlib import contextmanager
from dataclasses import replace

from radio_backends.contract import Backend, Health, Link, Rat, Sample


def link(name, rat=Rat.ETHERNET, health=Health.UP, **fields):
    return Link(name, fields.pop("network", f"gateway:{name}"), rat, health, **{"interface": name, **fields})


class Still(Backend):
    def __init__(self, *links):
        super().__init__()
        self.links = {each.name: each for each in links}
        self.active, self.backlogged = links[0].name, False
        self.barred, self.rechecked = {}, []

    async def __aexit__(self, *_):
        pass

    def set(self, name, **fields):
        self.links[name] = replace(self.links[name], **fields)

    async def sample(self):
        return Sample(tuple(self.links.values()), self.active, self.backlogged)

    async def select(self, name):
        self.active = name

    def mark_metered(self, interface, metered):
        if interface in self.links:
            self.set(interface, metered=metered)

    def bar(self, interface, barred):
        self.barred[interface] = barred

    def recheck(self, interface):
        self.rechecked.append(interface)

    @contextmanager
    def roaming(self, interface):
        try:
            yield
        finally:
            self.recheck(interface)


async def sample_when(backend, condition):
    async with asyncio.timeout(60):
        while not condition(sample := await backend.sample()):
            await asyncio.sleep(0.02)
    return sample
