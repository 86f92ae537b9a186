from dataclasses import dataclass


@dataclass(frozen=True)
class PlacementSettings:
    # Control messages may cost this share of the bytes requested, plus a trickle over time.
    control_share: float = 0.009
    control_bytes_per_s: float = 500
    # Copies fetched from neighbours ahead of any request may cost this share of the bytes requested.
    prefetch_share: float = 0.25
    # An item moves only to where it is worth this many times what it displaces.
    move_margin: float = 1.5
    hand_off: bool = True
    two_hop: bool = True
    horizon: float = 4
