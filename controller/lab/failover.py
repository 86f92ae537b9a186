"""Faults, and the time that a failover takes."""

import time
from collections.abc import Callable

from controller.lab.daemon import wait_for
from controller.lab.traffic import Client
from controller.lab.uplinks import Uplink

FAULTS: dict[str, Callable[[Uplink], None]] = {
    "carrier": Uplink.cut_carrier,
    "black-hole": Uplink.black_hole,
    "loss": lambda uplink: uplink.lose(0.3),
    "slow": lambda uplink: uplink.shape(mbps=0.1),
}
MEANINGS = {
    "carrier": "carrier lost",
    "black-hole": "upstream black hole",
    "loss": "30% loss",
    "slow": "slowed to 100 kbit/s",
}


def served_over(client: Client, uplink: Uplink, since_s: float, patience_s: float) -> float | None:
    """When a connection opened after `since_s` was first served over `uplink`."""

    def first_s() -> float | None:
        fresh = (answer for answer in client.since(since_s) if answer.asked_s >= since_s)
        return next((answer.at_s for answer in fresh if uplink.owns(answer.address)), None)

    return wait_for(first_s, patience_s)


def time_failover(
    client: Client, fault: str, active: Uplink, spare: Uplink, patience_s: float
) -> float | None:
    """Seconds from the start of the command that makes the fault until the spare serves, if it does."""
    start_s = time.monotonic()
    FAULTS[fault](active)
    end_s = served_over(client, spare, start_s, patience_s)
    return end_s - start_s if end_s else None
