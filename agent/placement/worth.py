"""The rule: a copy is worth the demand that can reach it, and can reach no other copy."""

import numpy as np
from numpy.typing import NDArray

from agent.placement.messages import CERTAIN
from agent.placement.neighbours import Neighbours
from models.demand.features import Floats

Matrix = NDArray[np.float64]

# Below one, so that a second copy is worth a little and the more popular of two duplicates stays.
_BEST_CONTACT = 0.995
# A copy on a neighbour that is met less often than this takes nothing from the worth of one here.
_LEAST_CONTACT = 0.02


class Neighbourhood:
    """The chances of contact at one moment. This device comes first, then `members` in their order."""

    def __init__(self, neighbours: Neighbours, activity: dict[int, float]) -> None:
        """`activity` is each device's share of the others' requests."""
        self.members = [neighbour for neighbour in neighbours.known.values() if neighbour.tag is not None]
        tags, reach = [member.tag or 0 for member in self.members], neighbours.reach()
        place = {tag: column for column, tag in enumerate(tags, 1)}
        contact = np.zeros((len(tags) + 1, len(tags) + 1))
        for row, chances in enumerate([reach, *(member.reach for member in self.members)]):
            if shared := chances.keys() & place.keys():
                contact[row, [place[tag] for tag in shared]] = [chances[tag] for tag in shared]
        np.fill_diagonal(contact, CERTAIN)
        self.items_held = sum(len(member.holdings) for member in self.members)
        self._contact = np.minimum(np.maximum(contact, contact.T) / CERTAIN, _BEST_CONTACT)
        self._rivals = [
            (k, member) for k, member in enumerate(self.members, 1) if self._contact[0, k] >= _LEAST_CONTACT
        ]
        self._log_apart = np.log1p(-self._contact)
        self._demand_split = np.array(
            [[1] + [0] * len(tags), [0, *(activity.get(tag, 0) for tag in tags)]], float
        )

    def worth(self, keys: list[int], demand: Floats) -> Matrix:
        """Σ_j p_ij · λ_j(f) · Π_k (1 − p_jk), per byte, for each item f (rows) on each device i (columns).

        λ_j is device j's demand, p the chance of contact, and k are the neighbours that hold the item.
        """
        unmet = demand @ self._demand_split
        holders = np.zeros(unmet.shape)
        # Sets are quicker for the few items of a usual offer, arrays for many and for large holdings.
        if large := [(k, member) for k, member in self._rivals if not member.holdings.is_small]:
            order = np.argsort(keys)
            in_order = np.array(keys, np.uint32)[order]
            for k, member in large:
                holders[order, k] = member.holdings.which(in_order)
        rows = {key: row for row, key in enumerate(keys)}
        asked, width = set(rows), holders.shape[1]
        holders.put(
            [rows[key] * width + k for k, member in self._rivals for key in asked & member.holdings.recent], 1
        )
        worth: Matrix = (unmet * np.exp(holders @ self._log_apart)) @ self._contact
        return worth
