"""One device's placement: admission, eviction, hand-off, prefetch and lookup."""

from array import array
from collections.abc import Iterable, Iterator, Mapping

import numpy as np

from agent.placement.admission import victims_for
from agent.placement.allowance import HAND_OFFS, RELAYS, Allowance
from agent.placement.decision import Decision, HandOff
from agent.placement.gossip import Gossip, Mail
from agent.placement.messages import decode, key_of
from agent.placement.neighbours import Neighbour, Neighbours
from agent.placement.prefetch import Prefetch
from agent.placement.prices import quote
from agent.placement.recency import Recency
from agent.placement.request_log import RequestLog
from agent.placement.settings import PlacementSettings
from agent.placement.shelf import MAX_CANDIDATES, Shelf, Sizes
from agent.placement.worth import Matrix, Neighbourhood
from models.demand.features import MAX_HORIZON, MIN_HORIZON, TOTAL
from models.demand.history import OWN, History, mark
from models.demand.model import Predictor

_REQUESTS_PER_REVIEW = 32
_REQUESTS_PER_QUESTION = 8
_PREFETCH_CANDIDATES = 128
_MAX_HAND_OFFS = 32
# Above any demand, and within what a price can say.
_PROTECTED_WORTH = 1e15


class Placement:
    """Every decision is entered in its books at once. What cannot be carried out is undone by `forget`."""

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
        tag = key_of(f"{name} {now_s}")
        self._shelf = Shelf(capacity_bytes)
        self._recency = Recency(capacity_bytes)
        self._prefetch = Prefetch(self._settings.prefetch_share, capacity_bytes)
        self._history = History()
        self._requests = RequestLog(tag, self._history)
        self._neighbours = Neighbours(tag)
        self._neighbourhood = Neighbourhood(self._neighbours, {})
        self._allowance = Allowance(self._settings, now_s)
        self._gossip = Gossip(tag, self._neighbours, self._requests, self._allowance)
        self._gossip.prices = quote(capacity_bytes, capacity_bytes, ())
        self._asked_at = self._surveyed_at = 0

    @property
    def held(self) -> Mapping[str, int]:
        return self._shelf.sizes

    @property
    def used_bytes(self) -> int:
        return self._shelf.capacity_bytes - self._shelf.free_bytes

    def holds(self, item: str) -> bool:
        return item in self._shelf.sizes

    def restore(self, held: Sizes, requests: Iterable[str] = ()) -> list[str]:
        """Takes up what was held and requested before a restart, oldest first. Returns what does not fit."""
        surplus = self._shelf.restore(held)
        self._gossip.note_restored(array("I", map(key_of, held)))
        for item in requests:
            self._history.note([mark(key_of(item), self.held.get(item, 0))], [OWN])
        return surplus

    def request(self, item: str, size_bytes: int, now_s: float) -> None:
        """Once for each request by this device, hit or miss, and before the item is offered."""
        key = key_of(item)
        self._requests.add_own(mark(key, size_bytes))
        self._recency.note(key, size_bytes, self._neighbours.note_request(key) or self.holds(item))
        self._allowance.earn_by_request(size_bytes)
        self._prefetch.earn(size_bytes)
        made = self._requests.own.end
        if made % _REQUESTS_PER_REVIEW == 0:
            self._neighbours.count_chances(_REQUESTS_PER_REVIEW)
            self._gossip.review_reach()
        if made - self._asked_at >= _REQUESTS_PER_QUESTION and (present := self._neighbours.present):
            self._ask(list(present.values())[made // _REQUESTS_PER_QUESTION % len(present)])

    def holders(self, item: str) -> list[str]:
        """The present neighbours that last said they hold it."""
        return [holder.name for holder in self._neighbours.holders(key_of(item))]

    def relays(self) -> Iterator[str]:
        """Neighbours to ask whether theirs hold an item. Each that is taken is paid for as a question."""
        for name in self._neighbours.relays() if self._settings.two_hop else ():
            if self._allowance.allows(RELAYS):
                self._allowance.pay_for_question()
                yield name

    def missing(self, neighbour: str, item: str) -> None:
        """The neighbour was asked for the item in vain."""
        self._allowance.pay_for_question()
        self._strike_off(neighbour, item)

    def forget(self, item: str) -> None:
        if self.holds(item):
            self._drop([item])

    def offer(self, item: str, size_bytes: int, now_s: float) -> Decision:
        return _as_one(self.instalments(item, size_bytes))

    def offer_hand_off(self, item: str, size_bytes: int, sender: str, now_s: float) -> Decision:
        return _as_one(self.instalments(item, size_bytes, sender))

    def instalments(self, item: str, size_bytes: int, sender: str | None = None) -> Iterator[Decision]:
        """An offer as decisions that each take little time. The last says whether the item is kept.

        What makes room for a hand-off is not handed on, or items could go round for ever.
        """
        is_copy = sender is not None and key_of(item) in self._prefetch.wanted
        if sender is not None:
            if self.holds(item) or (is_copy and size_bytes > self._prefetch.budget_bytes):
                yield Decision(False, [], [])
                return
            if not is_copy:
                self._strike_off(sender, item)
        hand_off = self._settings.hand_off and sender is None
        decision = self._admit(item, size_bytes, hand_off, is_promised=False)
        while decision.evict and not decision.keep:
            yield decision
            decision = self._admit(item, size_bytes, hand_off, is_promised=True)
        if is_copy and decision.keep:
            self._prefetch.budget_bytes -= size_bytes
        yield decision

    def copies(self) -> list[HandOff]:
        """Items that neighbours asked for. They are pushed like hand-offs, but stay here too."""
        copies = [copy for copy in self._prefetch.take_promised() if self.holds(copy.item)]
        for _ in copies:
            self._allowance.pay_for_question()
        return copies

    def meet(self, neighbour: str, now_s: float) -> None:
        met = self._neighbours.meet(neighbour)
        if met and self._requests.own.end - self._asked_at >= _REQUESTS_PER_QUESTION:
            self._ask(met)

    def leave(self, neighbour: str, now_s: float) -> None:
        if gone := self._neighbours.leave(neighbour):
            self._gossip.leave(gone)

    def outgoing(self, now_s: float) -> Mail:
        self._allowance.earn_by_time(now_s)
        return self._gossip.outgoing()

    def receive(self, neighbour: str, payload: bytes, now_s: float) -> None:
        news = decode(payload)
        if sender := self._neighbours.present.get(neighbour) or self._neighbours.meet(neighbour):
            self._gossip.receive(sender, news)
            if news.wanted:
                self._prefetch.promise(neighbour, news.wanted, self._shelf.sizes)

    def _strike_off(self, neighbour: str, item: str) -> None:
        if neighbour in self._neighbours.known:
            self._neighbours.known[neighbour].holdings.change((), (key_of(item),))

    def _worth(self, keys: list[int]) -> Matrix:
        made = self._requests.own.end
        # News of the surroundings counts at once, unless devices come and go so that there always is some.
        patience = _REQUESTS_PER_REVIEW
        if self._gossip.surroundings_changed:
            patience = 0 if self._neighbours.all_present() else _REQUESTS_PER_QUESTION
        if made - self._surveyed_at >= min(patience, made // 2):
            self._neighbourhood = Neighbourhood(self._neighbours, self._requests.activity())
            self._surveyed_at, self._gossip.surroundings_changed = made, False
        items = len(self.held) + self._neighbourhood.items_held
        horizon = min(max(MIN_HORIZON, self._settings.horizon_per_item * items), MAX_HORIZON)
        # Per request heard, so that devices with other horizons agree on prices. The model never saw
        # an item without a history, such as one kept over a restart: those have no demand.
        features = self._history.features(keys, horizon)
        scale = ((features[:, TOTAL, None] > 0) / np.float32(horizon)).astype(np.float32)
        demand = self._model.predict(features) * scale
        return self._neighbourhood.worth(keys, demand)

    def _admit(self, item: str, size_bytes: int, hand_off: bool, *, is_promised: bool) -> Decision:
        shelf = self._shelf
        if shelf.sizes.get(item) == size_bytes:
            return Decision(True, [], [])
        self.forget(item)
        needed_bytes = size_bytes - shelf.free_bytes
        if needed_bytes <= 0:
            self._hold(item, size_bytes)
            return Decision(True, [], [])
        if self._neighbours.always_at_hand(key_of(item)) and not is_promised:
            return Decision(False, [], [])

        # An item that can never fit here is still scored, for the neighbours' sake.
        candidates = shelf.candidates(needed_bytes if size_bytes <= shelf.capacity_bytes else 1)
        candidates[item] = size_bytes
        items, sizes, keys = list(candidates), list(candidates.values()), [*map(key_of, candidates)]
        worth = self._worth(keys)
        here = worth[:, 0].tolist()
        for row, age in self._recency.protected(keys).items():
            here[row] = _PROTECTED_WORTH / (1 + age)
        ranking = sorted(range(len(items)), key=here.__getitem__)
        # Among too many small items, the cheaper half of those scored goes, and the first such half decides.
        half_bytes = sum(sizes[:-1]) // 2
        is_instalment = (
            len(items) > MAX_CANDIDATES and half_bytes < needed_bytes and size_bytes <= shelf.capacity_bytes
        )
        if is_instalment:
            sizes[-1], needed_bytes = size_bytes * half_bytes // needed_bytes, half_bytes
        victims = victims_for(here, sizes, ranking, needed_bytes, at_any_price=is_promised)
        evict, sizes[-1] = [items[row] for row in victims or ()], size_bytes
        if victims:
            self._drop(evict)
            if is_instalment:
                return Decision(False, evict, [])
            self._hold(item, size_bytes)

        staying = [row for row in ranking if items[row] in shelf.sizes]
        shelf.note_cheapest(items[row] for row in staying)
        self._gossip.prices = quote(
            shelf.capacity_bytes, shelf.free_bytes, ((here[row], sizes[row]) for row in staying)
        )
        # Victims are listed from the most valuable down.
        leaving = (victims or [len(items) - 1])[:_MAX_HAND_OFFS] if hand_off else []
        hand_offs = []
        for row in leaving:
            if self._allowance.allows(HAND_OFFS) and (
                taker := self._taker(keys[row], sizes[row], worth[row, 1:].tolist())
            ):
                self._allowance.pay_for_question()
                # It can judge the item only if it knows of the requests for it.
                self._gossip.brief(taker)
                hand_offs.append(HandOff(items[row], sizes[row], taker.name))
        return Decision(bool(victims), evict, hand_offs)

    def _hold(self, item: str, size_bytes: int) -> None:
        self._shelf.add(item, size_bytes)
        self._gossip.note_change([key_of(item)], ())

    def _drop(self, items: list[str]) -> None:
        for item in items:
            self._shelf.remove(item)
        self._gossip.note_change((), [*map(key_of, items)])

    def _taker(self, key: int, size_bytes: int, worths: list[float]) -> Neighbour | None:
        """The present neighbour to which a copy would add most, if to any."""
        taker, best_gain, margin = None, 0.0, self._settings.move_margin
        for member, worth in zip(self._neighbourhood.members, worths, strict=True):
            if (
                member.name in self._neighbours.present
                and worth - margin * member.prices.worths[0] > best_gain
            ):
                gain = worth - margin * member.prices.of_room(size_bytes)
                if gain > best_gain and key not in member.holdings:
                    taker, best_gain = member, gain
        return None if taker and self._neighbours.always_at_hand(key) else taker

    def _ask(self, neighbour: Neighbour) -> None:
        """Where news does not reach everyone, catches up on requests and asks for copies worth having."""
        self._asked_at = self._requests.own.end
        self._prefetch.wanted = ()
        if self._neighbours.all_present() and not self._neighbours.relays():
            return
        on_offer = neighbour.holdings.recent
        keys = list(on_offer - self._gossip.holdings.among(on_offer))[:_PREFETCH_CANDIDATES]
        if keys and self._prefetch.budget_bytes > 0:
            least_worth = self._settings.move_margin * self._gossip.prices.worths[0]
            self._prefetch.choose(keys, self._worth(keys)[:, 0].tolist(), least_worth)
        self._gossip.ask(neighbour, self._prefetch.wanted)


def _as_one(instalments: Iterable[Decision]) -> Decision:
    *earlier, last = instalments
    return (
        last._replace(evict=[item for each in (*earlier, last) for item in each.evict]) if earlier else last
    )
