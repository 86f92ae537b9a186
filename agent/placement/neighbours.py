"""Who is near, how often, and what each has told this device."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from agent.placement.holdings import Holdings
from agent.placement.messages import CERTAIN, MAX_DEVICES
from agent.placement.prices import Prices

_CONTACT_MEMORY_REQUESTS = 512
_ALWAYS_PRESENT = 0.96


@dataclass(slots=True, eq=False)
class Neighbour:
    name: str
    # What it said. The revision is None while a part of its holdings is known to be missing.
    tag: int | None = None
    holdings: Holdings = field(default_factory=Holdings)
    revision: int | None = None
    prices: Prices = field(default_factory=Prices)
    reach: Mapping[int, int] = field(default_factory=dict)
    # Of this device's requests since they first met, how many found it present.
    contacts: float = 1.0
    chances: float = 1.0
    # How far it has been told of this device's holdings, requests and reach.
    told: tuple[int, int, int] | None = None


class Neighbours:
    def __init__(self, own_tag: int) -> None:
        self._own_tag = own_tag
        self.known: dict[str, Neighbour] = {}
        self.present: dict[str, Neighbour] = {}
        self._relays: list[str] | None = None

    def meet(self, name: str) -> Neighbour | None:
        """None if as many are present as can be tracked."""
        if name not in self.known:
            if len(self.present) >= MAX_DEVICES:
                return None
            if len(self.known) >= MAX_DEVICES:
                absent = (other for other in self.known.values() if other.name not in self.present)
                del self.known[min(absent, key=lambda other: other.contacts / other.chances).name]
            self.known[name] = Neighbour(name)
        self.present[name], self._relays = self.known[name], None
        return self.known[name]

    def leave(self, name: str) -> Neighbour | None:
        self._relays = None
        return self.present.pop(name, None)

    def note_reach(self, neighbour: Neighbour, reach: Mapping[int, int]) -> None:
        neighbour.reach, self._relays = reach, None

    def note_request(self, key: int) -> bool:
        """Counts who is present at one of this device's requests. Tells whether any holds the item."""
        held = False
        for neighbour in self.present.values():
            neighbour.contacts += 1
            held = held or key in neighbour.holdings
        return held

    def count_chances(self, requests: int) -> None:
        for neighbour in self.known.values():
            chances = max(neighbour.chances + requests, neighbour.contacts)
            fading = min(1, _CONTACT_MEMORY_REQUESTS / chances)
            neighbour.contacts *= fading
            neighbour.chances = chances * fading

    def holders(self, key: int) -> list[Neighbour]:
        return [neighbour for neighbour in self.present.values() if key in neighbour.holdings]

    def always_at_hand(self, key: int) -> bool:
        """A second copy of such an item is worth next to nothing, so it need not be scored."""
        return any(holder.contacts > _ALWAYS_PRESENT * (holder.chances + 1) for holder in self.holders(key))

    def reach(self) -> dict[int, int]:
        return {
            n.tag: round(CERTAIN * min(1, n.contacts / n.chances))
            for n in self.known.values()
            if n.tag is not None
        }

    def relays(self) -> list[str]:
        """Present neighbours that between them reach every device two hops away."""
        if self._relays is None:
            covered = {self._own_tag, *(neighbour.tag for neighbour in self.present.values())}
            self._relays = []
            for neighbour in sorted(self.present.values(), key=lambda neighbour: -len(neighbour.reach)):
                if not covered.issuperset(neighbour.reach):
                    covered.update(tag for tag, chance in neighbour.reach.items() if chance > CERTAIN // 2)
                    self._relays.append(neighbour.name)
        return self._relays

    def all_present(self) -> bool:
        return len(self.present) == len(self.known)
