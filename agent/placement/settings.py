from dataclasses import dataclass


@dataclass(frozen=True)
class PlacementSettings:
    # Control messages may cost this share of the bytes requested, plus a trickle over time.
    control_share: float = 0.009
    control_bytes_per_s: float = 500
    # What the transport adds to each message for each recipient: here TLS, TCP and IP on an open connection.
    framing_bytes: int = 74
    # Copies fetched from neighbours ahead of any request may cost this share of the bytes requested.
    prefetch_share: float = 0.25
    # An item moves only to where it is worth this many times what it displaces.
    move_margin: float = 1.5
    # How far the model looks ahead, in requests for each item that the device and its neighbours hold.
    horizon_per_item: float = 8
    hand_off: bool = True
    two_hop: bool = True
