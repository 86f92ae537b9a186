"""How soon a device whose uplink dies is online through a neighbour, and how fast. Needs root."""

import math
import os
import statistics
import time

from benchmarks.figures import Figures
from controller.lab.daemon import wait_for
from controller.lab.hosts import Lab
from controller.lab.lending import Neighbours
from controller.lab.traffic import Client, Download
from controller.wifi_lab.measures import mbps_over

TRIALS = 3


def trial(fault: str) -> tuple[float, float]:
    """Seconds until a new connection is answered by way of the lender, and then Mbit/s."""
    with Lab() as lab:
        pair = Neighbours(lab)
        pair.start()
        with Client(pair.borrower) as client:
            time.sleep(1)
            start_s = time.monotonic()
            getattr(pair.own, fault)()
            borrowed = wait_for(
                lambda: [it for it in client.since(start_s) if pair.lent.owns(it.address)], 10
            )
        with Download(pair.borrower) as download:
            return borrowed[0].at_s - start_s if borrowed else math.inf, mbps_over([download], 2)


def main() -> None:
    figures, rates = Figures(f"A neighbour as a link (load average {os.getloadavg()[0]:.1f})"), list[float]()
    for fault, words in (("cut_carrier", "carrier lost"), ("black_hole", "upstream black hole")):
        seconds, mbps = zip(*(trial(fault) for _ in range(TRIALS)), strict=True)
        rates += mbps
        beside = f"best {min(seconds):.2f} s; without lending: offline"
        figures.show(f"{words}: online after, worst of {TRIALS}", max(seconds), "s", at_most=2, beside=beside)
    figures.show("a download through the lender, median", statistics.median(rates), "Mbit/s")
    figures.finish()


if __name__ == "__main__":
    main()
