"""One device's placement: admission, eviction, hand-off, prefetch and lookup."""

from collections.abc import Iterable, Mapping

from agent.placement.decision import Decision, HandOff
from agent.placement.gossip import Gossip, Mail
from agent.placement.messages import CERTAIN, MAX_WANTED, decode, key_of
from agent.placement.neighbours import Neighbour, Neighbours
from agent.placement.settings import PlacementSettings
from agent.placement.shelf import Shelf
from agent.placement.worth import Matrix
from models.demand.features import History
from models.demand.model import Predictor

_REQUESTS_PER_REVIEW = 32
_REQUESTS_PER_QUESTION = 4
_PREFETCH_CANDIDATES = 128


class Placement:
    def __init__(
        self,
        name: str,
        capacity_bytes: int,
        model: Predictor,
        now_s: float,
        settings: PlacementSettings | None = None,
    ) -> None:
        self._model = model
        self._settings = settings or PlacementSettings()
        self._shelf = Shelf(capacity_bytes)
        self._history = History()
        self._neighbours = Neighbours()
        tag = key_of(f"{name} {now_s}")
        self._gossip = Gossip(tag, self._shelf.sizes, self._neighbours, self._history, self._settings, now_s)
        self._requests = self._asked_at = 0
        self._prefetch_bytes = 0.0
        self._wanted: tuple[int, ...] = ()
        self._copies: list[HandOff] = []

    @property
    def held(self) -> Mapping[str, int]:
        return self._shelf.sizes

    @property
    def used_bytes(self) -> int:
        return self._shelf.used_bytes

    def holds(self, item: str) -> bool:
        return item in self._shelf.sizes

    def restore(self, items: Iterable[tuple[str, int]], requests: Iterable[str] = ()) -> list[str]:
        """Takes up what was held and requested before a restart, oldest first. Returns what no longer fits."""
        shelf, surplus = self._shelf, []
        for item, size_bytes in items:
            if item not in shelf.sizes:
                shelf.add(item, size_bytes)
        for item in list(shelf.sizes):
            if shelf.used_bytes <= shelf.capacity_bytes:
                break
            shelf.remove(item)
            surplus.append(item)
        for item in requests:
            self._history.note_own(
                key_of(item), shelf.sizes.get(item, shelf.used_bytes // (len(shelf.sizes) or 1))
            )
        for neighbour in self._neighbours.known.values():
            neighbour.told = None
        return surplus

    def request(self, item: str, size_bytes: int, now_s: float) -> None:
        key = key_of(item)
        self._history.note_own(key, size_bytes)
        self._gossip.note_request(key, size_bytes)
        self._neighbours.count_contacts()
        earned = self._settings.prefetch_share * size_bytes
        self._prefetch_bytes = min(self._prefetch_bytes + earned, self._shelf.capacity_bytes)
        self._requests += 1
        if self._requests % _REQUESTS_PER_REVIEW == 0:
            self._neighbours.count_chances(_REQUESTS_PER_REVIEW)
            self._gossip.review_reach()
        if self._requests - self._asked_at >= _REQUESTS_PER_QUESTION and self._neighbours.present:
            present = list(self._neighbours.present.values())
            self._ask(present[self._requests // _REQUESTS_PER_QUESTION % len(present)])

    def holders(self, item: str) -> list[str]:
        key = key_of(item)
        return [name for name, neighbour in self._neighbours.present.items() if key in neighbour.holdings]

    def relays(self) -> list[str]:
        """Neighbours that between them reach every device two hops away."""
        if not self._settings.two_hop:
            return []
        present = self._neighbours.present
        covered = {self._gossip.tag, *(neighbour.tag for neighbour in present.values())}
        relays = []
        for name, neighbour in present.items():
            if not covered.issuperset(neighbour.reach):
                covered.update(tag for tag, chance in neighbour.reach.items() if chance > CERTAIN // 2)
                relays.append(name)
        return relays

    def missing(self, neighbour: str, item: str) -> None:
        if neighbour in self._neighbours.known:
            self._neighbours.known[neighbour].holdings.change((), (key_of(item),))

    def forget(self, item: str) -> None:
        if self.holds(item):
            self._shelf.remove(item)
            self._gossip.note_change(key_of(item), held=False)

    def offer(self, item: str, size_bytes: int, now_s: float) -> Decision:
        return self._admit(item, size_bytes, self._settings.hand_off)

    def offer_hand_off(self, item: str, size_bytes: int, sender: str, now_s: float) -> Decision:
        if self.holds(item):
            return Decision(False, [], [])
        if key_of(item) not in self._wanted:
            self.missing(sender, item)
            return self._admit(item, size_bytes, hand_off=False)
        if size_bytes > self._prefetch_bytes:
            return Decision(False, [], [])
        decision = self._admit(item, size_bytes, hand_off=False)
        self._prefetch_bytes -= size_bytes * decision.keep
        return decision

    def copies(self) -> list[HandOff]:
        copies, self._copies = self._copies, []
        return [copy for copy in copies if self.holds(copy.item)]

    def meet(self, neighbour: str, now_s: float) -> None:
        met = self._neighbours.meet(neighbour)
        if met and self._requests - self._asked_at >= _REQUESTS_PER_QUESTION:
            self._ask(met)

    def leave(self, neighbour: str, now_s: float) -> None:
        if gone := self._neighbours.present.pop(neighbour, None):
            self._gossip.leave(gone)

    def outgoing(self, now_s: float) -> Mail:
        return self._gossip.outgoing(now_s)

    def receive(self, neighbour: str, payload: bytes, now_s: float) -> None:
        news = decode(payload)
        if sender := self._neighbours.present.get(neighbour) or self._neighbours.meet(neighbour):
            self._gossip.receive(sender, news)
            if news.wanted:
                wanted = set(news.wanted)
                copies = [
                    HandOff(item, size, neighbour)
                    for item, size in self.held.items()
                    if key_of(item) in wanted
                ]
                self._copies = [*self._copies, *copies][-4 * MAX_WANTED :]

    def _worth(self, keys: list[int], sizes_bytes: list[int] | None) -> Matrix:
        if self._neighbours.stale:
            self._neighbours.survey(self._gossip.requests.activity())
        horizon = max(30, self._settings.horizon * len(self.held) * (1 + len(self._neighbours.order)))
        demand = self._model.predict(self._history.features(keys, sizes_bytes, horizon))
        return self._neighbours.worth(keys, demand)

    def _admit(self, item: str, size_bytes: int, hand_off: bool) -> Decision:
        shelf = self._shelf
        if self.held.get(item) == size_bytes:
            return Decision(True, [], [])
        self.forget(item)
        needed_bytes = shelf.used_bytes + size_bytes - shelf.capacity_bytes
        if needed_bytes <= 0:
            self._hold(item, size_bytes)
            return Decision(True, [], [])
        fits = size_bytes <= shelf.capacity_bytes
        items = shelf.candidates(needed_bytes) if fits else []
        sizes = [*map(shelf.sizes.__getitem__, items), size_bytes]
        items.append(item)
        worth = self._worth([*map(key_of, items)], sizes)
        here, offered = worth[:, 0].tolist(), len(items) - 1
        ranking = sorted(range(len(items)), key=here.__getitem__)
        victims, lost = [], 0.0
        for row in ranking:
            if needed_bytes > 0 and row != offered:
                victims.append(row)
                needed_bytes -= sizes[row]
                lost += here[row] * sizes[row]
        keep = fits and here[offered] * size_bytes >= lost
        leaving = victims if keep else [offered]
        if keep:
            for row in victims:
                self.forget(items[row])
            self._hold(item, size_bytes)
        gone = set(leaving)
        if staying := [row for row in ranking if row not in gone]:
            shelf.note_cheapest(items[row] for row in staying)
            self._gossip.floor = here[staying[0]]
        hand_offs = [
            HandOff(items[row], sizes[row], taker)
            for row in (leaving if hand_off else [])
            if (taker := self._taker(items[row], worth[row, 1:].tolist()))
        ]
        return Decision(keep, [items[row] for row in victims] if keep else [], hand_offs)

    def _hold(self, item: str, size_bytes: int) -> None:
        self._shelf.add(item, size_bytes)
        self._gossip.note_change(key_of(item), held=True)

    def _taker(self, item: str, worths: list[float]) -> str | None:
        """The present neighbour to which a copy would add most, if to any."""
        key, taker, best_gain = key_of(item), None, 0.0
        for neighbour, worth in zip(self._neighbours.order, worths, strict=True):
            gain = worth - self._settings.move_margin * neighbour.floor
            if (
                gain > best_gain
                and neighbour.name in self._neighbours.present
                and key not in neighbour.holdings
            ):
                taker, best_gain = neighbour.name, gain
        return taker

    def _ask(self, neighbour: Neighbour) -> None:
        """Where not all devices hear each other, catches up on requests and asks for copies worth having."""
        self._asked_at = self._requests
        if len(self._neighbours.present) == len(self._neighbours.known) and not self.relays():
            return
        self._wanted = ()
        if self._prefetch_bytes > 0 and len(self.held) <= 4096:
            keys = list(neighbour.holdings.loose.difference(map(key_of, self.held)))[:_PREFETCH_CANDIDATES]
            here = self._worth(keys, None)[:, 0].tolist() if keys else []
            best = sorted(zip(here, keys, strict=True), reverse=True)[:MAX_WANTED]
            self._wanted = tuple(
                key for worth, key in best if worth > self._settings.move_margin * self._gossip.floor
            )
        self._gossip.ask(neighbour, self._wanted)
