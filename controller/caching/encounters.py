"""Which devices are in contact at each request."""

from collections.abc import Iterator
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from agent.formats.contacts import Contacts

Pair = tuple[int, int]
# From this request on, these pairs are in contact and those no longer are.
Change = tuple[int, list[Pair], list[Pair]]


def contact_changes(
    contacts: Contacts | None, devices: int, time_s: NDArray[np.float64], linger_s: float = 0
) -> Iterator[Change]:
    """A slot is the shortest step between times. The contacts repeat, so one slot is a fixed graph."""
    if contacts is None:
        yield 0, list(combinations(range(devices), 2)), []
        return
    if not len(contacts.time_s):
        return
    starts_s = contacts.time_s - contacts.time_s[0]
    slot_s = min(np.diff(np.unique(starts_s)), default=1.0)
    phase_s = (time_s - contacts.time_s[0]) % (starts_s[-1] + slot_s)
    rows = np.searchsorted(starts_s, [phase_s - slot_s - linger_s, phase_s], side="right").T
    ends = np.sort([contacts.a % devices, contacts.b % devices], axis=0)
    pairs = (ends[0] * devices + ends[1]).tolist()
    current: set[int] = set()
    for index in np.flatnonzero(np.diff(rows, axis=0, prepend=-1).any(axis=1)).tolist():
        following = {pair for pair in pairs[slice(*rows[index])] if pair % (devices + 1)}
        met, parted = (
            [divmod(pair, devices) for pair in sorted(some)]
            for some in (following - current, current - following)
        )
        yield index, met, parted
        current = following
