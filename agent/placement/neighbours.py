"""Who is near, how often, and what each has told this device."""

from dataclasses import dataclass, field

import numpy as np

from agent.placement.holdings import Holdings
from agent.placement.messages import CERTAIN, MAX_DEVICES
from agent.placement.worth import Matrix, worth
from models.demand.features import Floats

# Below one, so that a second copy is worth a little and the more popular of two duplicates stays.
_BEST_CONTACT = 0.995
_CONTACT_MEMORY = 512


@dataclass(slots=True, eq=False)
class Neighbour:
    name: str
    tag: int | None = None
    holdings: Holdings = field(default_factory=Holdings)
    revision: int | None = None
    floor: float = 0.0
    reach: dict[int, int] = field(default_factory=dict)
    # Of this device's requests since they first met, how many found it present.
    contacts: float = 1.0
    chances: float = 1.0
    # How far it has been told of this device's holdings, requests and reach.
    told: tuple[int, int, int] | None = None
    needs_resend: bool = False


class Neighbours:
    def __init__(self) -> None:
        self.known: dict[str, Neighbour] = {}
        self.present: dict[str, Neighbour] = {}
        self.stale = True
        # This device comes first in every row and column, then the neighbours in this order.
        self.order: list[Neighbour] = []
        self._contact = self._log_apart = self._demand_split = np.zeros((0, 0))

    def meet(self, name: str) -> Neighbour | None:
        """None if as many are present as can be tracked."""
        if name not in self.known:
            if len(self.known) >= MAX_DEVICES:
                absent = [other for other in self.known.values() if other.name not in self.present]
                if not absent:
                    return None
                del self.known[min(absent, key=lambda other: other.contacts / other.chances).name]
            self.known[name] = Neighbour(name)
            self.stale = True
        self.present[name] = self.known[name]
        return self.known[name]

    def count_contacts(self) -> None:
        for neighbour in self.present.values():
            neighbour.contacts += 1

    def count_chances(self, requests: int) -> None:
        for neighbour in self.known.values():
            chances = max(neighbour.chances + requests, neighbour.contacts)
            fading = min(1, _CONTACT_MEMORY / chances)
            neighbour.contacts *= fading
            neighbour.chances = chances * fading
        self.stale = True

    def reach(self) -> dict[int, int]:
        return {
            n.tag: round(CERTAIN * min(1, n.contacts / n.chances))
            for n in self.known.values()
            if n.tag is not None
        }

    def survey(self, activity: dict[int, float]) -> None:
        """Rebuilds the chances of contact. `activity` is each device's share of the others' requests."""
        self.order = [n for n in self.known.values() if n.tag is not None]
        tags = [n.tag or 0 for n in self.order]
        contact = np.eye(len(tags) + 1) * CERTAIN
        contact[0, 1:] = contact[1:, 0] = list(self.reach().values())
        for row, neighbour in enumerate(self.order, 1):
            contact[row, 1:] += [neighbour.reach.get(tag, 0) for tag in tags]
        self._contact = np.minimum(np.maximum(contact, contact.T) / CERTAIN, _BEST_CONTACT)
        self._log_apart = np.log1p(-self._contact)
        self._demand_split = np.array(
            [[1, *(0 for _ in tags)], [0, *(activity.get(tag, 0) for tag in tags)]], float
        )
        self.stale = False

    def worth(self, keys: list[int], demand: Floats) -> Matrix:
        """What a copy of each item is worth here (column 0) and on each neighbour."""
        holders = np.zeros((len(keys), len(self.order) + 1))
        asked = set(keys)
        for column, neighbour in enumerate(self.order, 1):
            for key in neighbour.holdings.among(asked):
                holders[keys.index(key), column] = 1
        return worth(demand @ self._demand_split, holders, self._contact, self._log_apart)
