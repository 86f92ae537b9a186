"""Failover times in namespaces, beside NetworkManager and an mwan3-style ping rule. Needs root."""

import argparse
import math
import random
import shutil
import statistics
import time
from concurrent.futures import ThreadPoolExecutor

from benchmarks.failover_peers import PEERS
from benchmarks.figures import Figures
from controller.lab.daemon import Daemon, wait_for
from controller.lab.failover import FAULTS, MEANINGS, served_over, time_failover
from controller.lab.hosts import Lab
from controller.lab.traffic import Client
from controller.lab.uplinks import Internet

TARGETS_S = {"carrier": 0.1, "black-hole": 0.5, "loss": 1.0, "slow": 1.0}
RTT_MS, JITTER_MS = 100, 20
# With delay the client alone needs two round trips. A stall and a probe need one each.
ROUND_TRIPS = {"carrier": 2, "black-hole": 4, "loss": 4, "slow": 4}


def agent_times(fault: str, rtt_ms: float, trials: int) -> list[float]:
    """One daemon. Each trial fails the link that the last one moved to."""
    with Lab() as lab:
        internet, device = Internet(lab), lab.host("device")
        links = [
            internet.uplink(device, name, rtt_ms=rtt_ms, jitter_ms=JITTER_MS) for name in ("eth0", "eth1")
        ]
        daemon, times_s = Daemon(lab, device).start(), []
        with Client(device) as client:
            for _ in range(trials):
                wait_for(
                    lambda: all(link["details"].get("ipv4") == "up" for link in daemon.status()["links"]), 60
                )
                time.sleep(random.uniform(0.3, 0.8))
                active, spare = links if daemon.status()["link"] == "eth0" else reversed(links)
                times_s.append(time_failover(client, fault, active, spare, 10) or math.inf)
                active.heal()
        return times_s


def peer_time(peer: str, fault: str, patience_s: float) -> float:
    start, _, period_s = PEERS[peer]
    with Lab() as lab:
        internet, device = Internet(lab), lab.host("device")
        active, spare = internet.uplink(device, "eth0"), internet.uplink(device, "eth1")
        start(active, spare)
        time.sleep(1 + random.uniform(0, period_s))
        with Client(device) as client:
            served_over(client, active, 0, 10)
            return time_failover(client, fault, active, spare, patience_s) or math.inf


def describe(times_s: list[float], patience_s: float) -> str:
    stayed = sum(map(math.isinf, times_s))
    middle_s = statistics.median_low(times_s)
    moved = f"{middle_s:.2f} s" if middle_s < math.inf else ""
    return ", ".join(
        filter(None, [moved, stayed and f"stayed {patience_s:g} s in {stayed} of {len(times_s)}"])
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--full", action="store_true", help="20 trials each, and a minute's patience with peers"
    )
    parser.add_argument("--peer-trials", type=int, help="instead of 1, or 20 with --full")
    options = parser.parse_args()
    trials, peer_trials, patience_s = (20, 20, 80) if options.full else (3, 1, 15)
    peer_trials = peer_trials if options.peer_trials is None else options.peer_trials

    figures = Figures(f"Failover: the median of {trials} trials")
    for rtt_ms in (0, RTT_MS):
        for fault in FAULTS:
            times_s = agent_times(fault, rtt_ms, trials)
            target_s = TARGETS_S[fault] + ROUND_TRIPS[fault] * rtt_ms / 1000
            within = sum(time_s <= target_s for time_s in times_s)
            figures.show(
                MEANINGS[fault] + (f", at {rtt_ms} ± {JITTER_MS} ms" if rtt_ms else ""),
                statistics.median(times_s),
                "s",
                at_most=target_s,
                beside=f"worst {max(times_s):.2f} s; {within} of {trials} within",
            )

    peers = [peer for peer, (_, program, _) in PEERS.items() if shutil.which(program) and peer_trials]
    print(f"\nPeers, without delay: the median of {peer_trials}", flush=True)
    with ThreadPoolExecutor(16) as pool:
        runs = {
            (peer, fault): [pool.submit(peer_time, peer, fault, patience_s) for _ in range(peer_trials)]
            for peer in peers
            for fault in FAULTS
        }
        for (peer, fault), futures in runs.items():
            print(
                f"  {peer:<26} {MEANINGS[fault]:<22} {describe([f.result() for f in futures], patience_s)}",
                flush=True,
            )
    for peer in PEERS.keys() - set(peers) if peer_trials else ():
        print(f"  {peer:<26} not run; it needs {PEERS[peer][1]}")
    figures.finish()


if __name__ == "__main__":
    main()
