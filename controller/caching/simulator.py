"""Replays requests on a fleet of devices, and measures the second half."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from agent.errors import UserError
from agent.formats.contacts import Contacts
from agent.placement.allowance import SMALL_ITEM_BYTES
from agent.placement.settings import PlacementSettings
from controller.caching import baselines
from controller.caching.encounters import contact_changes
from controller.caching.fleet import Fleet, Source
from controller.caching.placed import PlacedFleet
from models.demand.model import DemandModel, PlainCounts, Predictor
from models.demand.requests import Requests

# Without the trickle, so that no result depends on the pace of a request file.
SETTINGS = PlacementSettings(control_bytes_per_s=0)


@dataclass(frozen=True)
class Outcome:
    """Shares are of the bytes requested."""

    origin_share: float
    local_share: float
    peer_share: float
    hand_off_share: float
    prefetch_share: float
    # Here an item under 100 kB counts as 100 kB, as it does in a device's budget.
    control_share: float
    control_bytes: int
    control_messages: int


def simulate(
    policy: str,
    requests: Requests,
    devices: int,
    cache_bytes: int,
    contacts: Contacts | None = None,
    model: Predictor | None = None,
    settings: PlacementSettings | None = None,
    *,
    linger_s: float = 0,
    measured_from: int | None = None,
) -> Outcome:
    first = len(requests) // 2 if measured_from is None else measured_from
    measured = requests.size_bytes[first:].astype(float)
    if not measured.any():
        raise UserError(
            "the measured requests, the second half, ask for no bytes: give a longer file, with sizes"
        )
    # An item whose size changed is another item.
    items = np.unique(np.c_[requests.item, requests.size_bytes], axis=0, return_inverse=True)[1].ravel()
    fleet = _fleet(policy, items, devices, cache_bytes, model, settings or SETTINGS)
    changes = contact_changes(contacts, devices, requests.time_s, linger_s)
    change = next(changes, None)
    columns = (requests.device % devices, items, requests.size_bytes, requests.time_s)
    served = [0] * len(Source)
    for index, (device, item, size_bytes, now_s) in enumerate(
        zip(*(column.tolist() for column in columns), strict=True)
    ):
        if index == first:
            served = [0] * len(Source)
            fleet.messages = fleet.control_bytes = fleet.hand_off_bytes = fleet.prefetch_bytes = 0
        if change and change[0] == index:
            for a, b in change[2]:
                fleet.part(a, b, now_s)
            for a, b in change[1]:
                fleet.meet(a, b, now_s)
            change = next(changes, None)
        served[fleet.serve(device, item, size_bytes, now_s)] += size_bytes
    total = sum(served)
    return Outcome(
        origin_share=served[Source.ORIGIN] / total,
        local_share=served[Source.LOCAL] / total,
        peer_share=served[Source.PEER] / total,
        hand_off_share=fleet.hand_off_bytes / total,
        prefetch_share=fleet.prefetch_bytes / total,
        control_share=fleet.control_bytes / float(np.maximum(measured, SMALL_ITEM_BYTES).sum()),
        control_bytes=fleet.control_bytes,
        control_messages=fleet.messages,
    )


def _fleet(
    policy: str,
    items: NDArray[np.int64],
    devices: int,
    cache_bytes: int,
    model: Predictor | None,
    settings: PlacementSettings,
) -> Fleet:
    match policy:
        case "placement":
            return PlacedFleet(devices, cache_bytes, model or DemandModel(), settings)
        case "counts":
            return PlacedFleet(devices, cache_bytes, PlainCounts(), settings)
        case "lru" | "lru-local":
            return baselines.RankedFleet(
                devices, cache_bytes, baselines.by_recency, asks_neighbours=policy == "lru"
            )
        case "lfu":
            return baselines.RankedFleet(devices, cache_bytes, baselines.by_frequency)
        case "belady":
            return baselines.BeladyFleet(devices, cache_bytes, items)
    raise ValueError(f"there is no caching policy {policy!r}")
