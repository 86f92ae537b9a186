"""Keeps the store in step with what the placement rule decides."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress

from agent.cache.index import Item, Request
from agent.cache.resource import Alias
from agent.cache.store import Store, charged_bytes
from agent.placement.decision import Decision, HandOff
from agent.placement.device import Placement
from agent.placement.settings import PlacementSettings
from models.demand.model import Predictor

_REMOVALS_AT_ONCE = 256
_SAVE_REQUESTS_AFTER_S = 5.0
_SWEEP_EVERY_S = 6 * 3600
# What a message and its reply cost on the wire, beside their content.
_PLACEMENT = PlacementSettings(framing_bytes=600)
REQUESTS_RESTORED = 5000


class Keeper:
    """Placement's books cover whole items, downloads under way and those that were interrupted."""

    def __init__(
        self, store: Store, model: Predictor, name: str, capacity_bytes: int, max_age_s: float
    ) -> None:
        self.store = store
        self.placement = Placement(name, capacity_bytes, model, time.monotonic(), _PLACEMENT)
        self._capacity_bytes = capacity_bytes
        #: Set when placement may have news for neighbours.
        self.changed = asyncio.Event()
        self.hand_off: Callable[[list[HandOff]], Awaitable[None]] | None = None
        self._max_age_s = max_age_s
        self._making_room = asyncio.Lock()
        self._unsaved: list[Request] = []
        self._has_unsaved = asyncio.Event()

    def find(self, key: str) -> Item | None:
        item = self.store.look(lambda index: index.find(key))
        return item if item and self.store.is_intact(item) else None

    def latest(self, name: str) -> str | None:
        """The key of the version of a URL that is held."""
        key = self.store.look(lambda index: index.latest(name))
        return key if key and self.find(key) else None

    def note_request(self, key: str, size_bytes: int) -> None:
        self.placement.request(key, charged_bytes(size_bytes), time.monotonic())
        self._unsaved.append(Request(time.time(), key, size_bytes))
        self._has_unsaved.set()
        self.changed.set()

    async def admit(self, key: str, size_bytes: int, sender: str | None = None) -> bool:
        """Make room for an item, if it is worth keeping. Ask again when its size changes."""
        charge = charged_bytes(size_bytes)
        async with self._making_room:
            if not self.store.has_room(charge - self.placement.held.get(key, 0)):
                return False
            if self.placement.held.get(key) == charge:
                return True
            if charge > self._capacity_bytes:
                return False
            for decision in self.placement.instalments(key, charge, sender):
                await self._carry_out(decision)
            return decision.keep

    async def _carry_out(self, decision: Decision) -> None:
        self.changed.set()
        try:
            if decision.hand_offs and self.hand_off:
                await self.hand_off(decision.hand_offs)
        finally:
            await self.store.remove(decision.evict)

    async def commit(self, item: Item, alias: Alias | None) -> None:
        stored = await self.store.commit(item, alias)
        if not stored or stored.key != item.key:
            await self.discard([item.key])

    async def discard(self, keys: list[str]) -> None:
        for at in range(0, len(keys), _REMOVALS_AT_ONCE):
            some = keys[at : at + _REMOVALS_AT_ONCE]
            for key in some:
                self.placement.forget(key)
            self.changed.set()
            await self.store.remove(some)

    async def save_requests(self) -> None:
        unsaved, self._unsaved = self._unsaved, []
        self._has_unsaved.clear()
        if unsaved:
            await self.store.work(lambda index: index.note(unsaved))

    async def run(self) -> None:
        """Saves requests in batches, and sweeps out what is missing or has gone unused for too long."""
        sweep_at_s = 0.0
        while True:
            if time.monotonic() >= sweep_at_s:
                await self._sweep()
                sweep_at_s = time.monotonic() + min(_SWEEP_EVERY_S, max(1, self._max_age_s / 10))
            with suppress(TimeoutError):
                async with asyncio.timeout(sweep_at_s - time.monotonic()):
                    await self._has_unsaved.wait()
                    await asyncio.sleep(_SAVE_REQUESTS_AFTER_S)
            await self.save_requests()

    async def _sweep(self) -> None:
        for prefix in range(256):
            await self.discard(await self.store.sweep(f"{prefix:02x}", time.time() - self._max_age_s))
