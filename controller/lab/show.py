"""A failover, shown to someone who has only just installed the agent."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from controller.lab.daemon import Daemon
from controller.lab.failover import served_over, time_failover
from controller.lab.hosts import Lab, LabError
from controller.lab.traffic import Client
from controller.lab.uplinks import Internet

PATIENCE_S = 20


@dataclass(frozen=True, slots=True)
class Scene:
    fault: str
    failover_s: float
    reason: str


def show_failovers(faults: Sequence[str]) -> Iterator[Scene]:
    """Each on a new device with two links, eth0 in use and eth1 spare."""
    for fault in faults:
        with Lab() as lab:
            internet, device = Internet(lab), lab.host("device")
            active, spare = internet.uplink(device, "eth0"), internet.uplink(device, "eth1")
            daemon = Daemon(lab, device).start()
            with Client(device) as client:
                served_over(client, active, time.monotonic() + 0.5, PATIENCE_S)
                failover_s = time_failover(client, fault, active, spare, PATIENCE_S)
            if failover_s is None:
                raise LabError(f"the agent did not leave eth0; its log says: {daemon.log.read_text()}")
            yield Scene(fault, failover_s, daemon.status()["switches"][-1]["reason"])
