from typing import NamedTuple


class HandOff(NamedTuple):
    item: str
    size_bytes: int
    neighbour: str


class Decision(NamedTuple):
    """Store the offered item if `keep`, push the hand-offs, then delete `evict`."""

    keep: bool
    evict: list[str]
    hand_offs: list[HandOff]
