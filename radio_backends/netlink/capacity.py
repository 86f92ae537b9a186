"""What each link can carry: from its own transfers, and for a spare from one train of packets."""

import asyncio
import time

from radio_backends.netlink.evidence import FINE
from radio_backends.netlink.link import CAPACITY_FRESH_S, LinkState
from radio_backends.netlink.links import Links
from radio_backends.netlink.train import FRAME_BYTES, send_train

FADE = 0.05  # a capacity rises at once and falls slowly, so that a dip is not taken for the limit
MOST_TRAINS = 4
TRAIN_S, FEWEST_PACKETS, MOST_PACKETS = 0.15, 96, 400
OVERTAKING = 5  # a train runs this much faster than the link in use, and can show no more
# A train shows the slower direction, and many links upload a tenth of what they download. So a result between
# these shares of the present rate says nothing.
AMBIGUOUS = (0.1, 0.5)


class Capacities:
    def __init__(self, links: Links) -> None:
        self._links = links
        self._gauging: asyncio.Task[None] | None = None

    def update(self) -> bool:
        """Whether the device wants more, which is not said until the spares have been gauged."""
        now_s, active = time.monotonic(), self._links.active
        if not (active and active.is_backlogged(now_s)):
            return False
        carried_mbps = active.meter.throughput_mbps(2.0)
        earlier_mbps = active.capacity_mbps or carried_mbps
        active.capacity_mbps = max(carried_mbps, earlier_mbps + FADE * (carried_mbps - earlier_mbps))
        active.capacity_s = now_s
        unknown = [
            link
            for link in self._links.values()
            if now_s - link.capacity_s > CAPACITY_FRESH_S and link.verdict() == FINE
            if not (link.is_metered or link.is_barred or link.held)
        ]
        if unknown and not self._gauging:
            self._gauging = self._links.spawn(self._gauge(unknown, carried_mbps))
        return not self._gauging

    async def _gauge(self, spares: list[LinkState], carried_mbps: float) -> None:
        for spare in spares:
            # Anything in a train's way makes it look slower, so a poor one gets another try.
            mbps = 0.0
            for attempt in range(MOST_TRAINS):
                shown_mbps, was_held_up = await _run_train(spare, carried_mbps)
                mbps = max(mbps, shown_mbps)
                if mbps > 2.5 * carried_mbps or (not was_held_up and (attempt or mbps >= 0.8 * carried_mbps)):
                    break
            is_ambiguous = AMBIGUOUS[0] < mbps / carried_mbps < AMBIGUOUS[1]
            spare.capacity_mbps, spare.capacity_s = None if is_ambiguous else mbps or None, time.monotonic()
        self._gauging = None


async def _run_train(spare: LinkState, carried_mbps: float) -> tuple[float, bool]:
    """The rate that it shows, and whether it left too slowly to show much."""
    if not (watch := spare.main_watch):
        return 0.0, False
    prober = watch.prober
    packets = min(MOST_PACKETS, max(FEWEST_PACKETS, int(carried_mbps * TRAIN_S / 8e-6 / FRAME_BYTES)))
    target, patience_s = prober.endpoints()[0].address, 0.2 + prober.rtt_s
    train = await asyncio.to_thread(
        send_train, prober.way, target, packets, OVERTAKING * carried_mbps, patience_s
    )
    spare.allowance.spent_bytes += train.cost_bytes  # shown, but capped by its rarity and not by the bucket
    return (
        train.mbps or 0.0,
        train.sent * FRAME_BYTES * 8e-6 < 0.7 * OVERTAKING * carried_mbps * train.sending_s,
    )
