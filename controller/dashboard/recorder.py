"""The recent past of a live simulation, so that a page opened at any moment has something to show."""

from collections import Counter, defaultdict, deque
from dataclasses import dataclass

import numpy as np

from agent.selection.observation import NO_LINK
from agent.selection.reasons import Reason
from controller.dashboard.reports import SwitchReport
from controller.hetnet.metrics import Outcome
from controller.live.simulation import LiveSimulation

SECONDS_KEPT = 600
SWITCHES_KEPT = 20
TRANSFERS_KEPT = 60
EVENTS_KEPT = 30
#: The map shows no more, so nothing is kept of the rest.
MAX_DEVICES_SHOWN = 2000


@dataclass(frozen=True, slots=True)
class Event:
    step: int
    text: str


class Recorder:
    def __init__(self, simulation: LiveSimulation) -> None:
        self._simulation = simulation
        #: The step, then each policy's mean Mbit/s over the devices with demand.
        self.timeline: deque[list[float | None]] = deque(maxlen=SECONDS_KEPT)
        self.transfers: deque[tuple[int, int, int]] = deque(maxlen=TRANSFERS_KEPT)  # step, from, to
        self.events: deque[Event] = deque(maxlen=EVENTS_KEPT)
        self.switch_counts: Counter[int] = Counter()
        self._switches: defaultdict[int, deque[tuple[int, int, int, int]]] = defaultdict(
            lambda: deque(maxlen=SWITCHES_KEPT)
        )
        self._remember()
        simulation.watchers.append(self._record)

    def switches(self, device: int) -> list[SwitchReport]:
        names = self._simulation.world.link_names
        return [
            SwitchReport.model_validate(
                {
                    "step": step,
                    "from": None if origin == NO_LINK else names[origin],
                    "to": names[target],
                    "reason": Reason(reason).label,
                }
            )
            for step, origin, target, reason in self._switches.get(device, ())
        ]

    def _record(self) -> None:
        simulation = self._simulation
        step, world = simulation.step_number, simulation.world
        self.timeline.append([step, *(_mean_mbps(run.world.last) for run in simulation.runs().values())])
        self.transfers.extend((step, *pair) for pair in simulation.neighbourhood.transfers)
        links = world.last.link
        for device in ((links != self._links) & (links != NO_LINK))[:MAX_DEVICES_SHOWN].nonzero()[0].tolist():
            self._switches[device].append((step, self._links[device], links[device], self._reasons[device]))
            self.switch_counts[device] += bool(self._links[device] != NO_LINK)
        backhaul_mbps = world.backhaul_mbps
        for column in np.flatnonzero(backhaul_mbps != self._backhaul_mbps):
            station, mbps = world.stations[column], backhaul_mbps[column]
            change = (
                "fails" if not mbps else "is back" if mbps == station.backhaul_mbps else f"at {mbps:g} Mbit/s"
            )
            self.events.append(Event(step, f"{station.name} {change}"))
        self._remember()

    def _remember(self) -> None:
        # The decision that the coming step will carry out is gone by the time it has been.
        run = self._simulation.run
        self._links, self._reasons = run.world.last.link, run.decision.reason
        self._backhaul_mbps = run.world.backhaul_mbps


def _mean_mbps(outcome: Outcome) -> float | None:
    busy = np.count_nonzero(outcome.demand_mbps)
    return round(float(outcome.throughput_mbps.sum() / busy), 2) if busy else None
