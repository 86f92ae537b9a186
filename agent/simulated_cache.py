"""The cache of a simulated device: the real placement, over items that have a size but no bytes."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from agent.placement.decision import HandOff
from agent.placement.device import Placement
from agent.placement.messages import MessageError
from agent.service import Service
from models.demand.model import DemandModel, Predictor
from radio_backends.contract import Sample
from radio_backends.simulated.backend import SimulatedBackend
from radio_backends.simulated.messages import Letter, Surroundings

# A question takes one step to arrive and its answer another.
PATIENCE_S = 2.0


@dataclass(slots=True)
class _Wanted:
    size_bytes: int
    asked_s: float
    requests: int = 1


class SimulatedCache:
    """No I/O: each step takes what the surroundings brought, and gives the letters to send."""

    def __init__(self, name: str, capacity_bytes: int, model: Predictor, now_s: float) -> None:
        self.capacity_bytes = capacity_bytes
        self.placement = Placement(name, capacity_bytes, model, now_s)
        self.served_bytes = {"local_bytes": 0, "peer_bytes": 0, "origin_bytes": 0}
        self._neighbours: tuple[str, ...] = ()
        self._wanted: dict[str, _Wanted] = {}
        self._outbox: list[Letter] = []

    def step(self, around: Surroundings, now_s: float) -> list[Letter]:
        self._follow(around.neighbours, now_s)
        for letter in around.letters:
            if letter.neighbours and letter.neighbours[0] in self._neighbours:
                self._read(letter.neighbours[0], letter, now_s)
        for item, wanted in list(self._wanted.items()):
            if now_s - wanted.asked_s >= PATIENCE_S:
                self._arrived(item, "origin_bytes", now_s)
        for item, size_bytes in around.requests:
            self._request(item, size_bytes, now_s)
        self._push(self.placement.copies())
        for recipients, payload in self.placement.outgoing(now_s):
            self._outbox.append(Letter(kind="gossip", neighbours=tuple(recipients), gossip=payload))
        letters, self._outbox = self._outbox, []
        return letters

    def _follow(self, neighbours: tuple[str, ...], now_s: float) -> None:
        for name in self._neighbours:
            if name not in neighbours:
                self.placement.leave(name, now_s)
        for name in neighbours:
            if name not in self._neighbours:
                self.placement.meet(name, now_s)
        self._neighbours = neighbours

    def _request(self, item: str, size_bytes: int, now_s: float) -> None:
        self.placement.request(item, size_bytes, now_s)
        if self.placement.holds(item):
            self.served_bytes["local_bytes"] += size_bytes
        elif item in self._wanted:
            self._wanted[item].requests += 1
        else:
            self._wanted[item] = _Wanted(size_bytes, now_s)
            self._ask_for(item, now_s)

    def _ask_for(self, item: str, now_s: float) -> None:
        if holders := self.placement.holders(item):
            self._wanted[item].asked_s = now_s
            self._outbox.append(Letter(kind="want", neighbours=(holders[0],), item=item))
        else:
            self._arrived(item, "origin_bytes", now_s)

    def _read(self, sender: str, letter: Letter, now_s: float) -> None:
        item = letter.item
        match letter.kind:
            case "gossip":
                with suppress(MessageError):
                    self.placement.receive(sender, letter.gossip, now_s)
            case "want" if self.placement.holds(item):
                size_bytes = self.placement.held[item]
                self._outbox.append(
                    Letter(kind="give", neighbours=(sender,), item=item, size_bytes=size_bytes)
                )
            case "want":
                self._outbox.append(Letter(kind="lack", neighbours=(sender,), item=item))
            case "give" if item in self._wanted:
                self._arrived(item, "peer_bytes", now_s)
            case "lack" if item in self._wanted:
                self.placement.missing(sender, item)
                self._ask_for(item, now_s)
            case "hand-off":
                self._push(self.placement.offer_hand_off(item, letter.size_bytes, sender, now_s).hand_offs)

    def _arrived(self, item: str, source: str, now_s: float) -> None:
        wanted = self._wanted.pop(item)
        self.served_bytes[source] += wanted.size_bytes
        self.served_bytes["local_bytes"] += wanted.size_bytes * (wanted.requests - 1)
        self._push(self.placement.offer(item, wanted.size_bytes, now_s).hand_offs)

    def _push(self, hand_offs: list[HandOff]) -> None:
        self._outbox += [
            Letter(kind="hand-off", neighbours=(taker,), item=item, size_bytes=size_bytes)
            for item, size_bytes, taker in hand_offs
        ]


class SimulatedCacheService(Service):
    name = "cache"

    def __init__(self, device: str, backend: SimulatedBackend) -> None:
        self._device, self._backend = device, backend
        self._model = DemandModel(None)
        self._cache: SimulatedCache | None = None

    def observe(self, sample: Sample, now_s: float) -> None:
        if around := self._backend.surroundings:
            if self._cache is None or self._cache.capacity_bytes != around.cache_bytes:
                self._cache = SimulatedCache(self._device, around.cache_bytes, self._model, now_s)
            self._backend.outbox += self._cache.step(around, now_s)

    def status(self) -> Mapping[str, Any]:
        if self._cache is None:
            return {}
        return {
            "items": len(self._cache.placement.held),
            **self._cache.served_bytes,
            "model_runs": self._model.runs,
        }
