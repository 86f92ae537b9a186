"""Real Wi-Fi in qemu: the agent beside wpa_supplicant alone. Name cases to run only those."""

import argparse
import json
import math
import os
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from queue import SimpleQueue
from typing import NamedTuple

from benchmarks.figures import Figures
from controller.lab.hosts import LabError
from controller.wifi_lab import cases
from controller.wifi_lab.cases import CASES, RESULT_MARK, WATCH_S, Result
from controller.wifi_lab.machine import prepare_machines, run_in_machine

STALL_S = 0.25


def alone(seconds: float) -> str:
    if math.isnan(seconds):  # it cannot be asked to do this
        return ""
    return "wpa_supplicant alone: " + ("stayed" if math.isinf(seconds) else f"{seconds:.2f} s")


def bad_backhaul(figures: Figures, got: Result) -> None:
    figures.show(
        "on the good access point after", got["agent_s"], "s", at_most=5, beside=alone(got["alone_s"])
    )
    beside = f"wpa_supplicant alone: {got['alone_mbps']:.2f}"
    figures.show("throughput from the fault on", got["agent_mbps"], "Mbit/s", beside=beside)
    figures.show(f"further roams in {WATCH_S} s", got["later_roams"], at_most=0)
    figures.show("attempts on an unsaved network or an open twin", got["unsaved_tried"], at_most=0)
    figures.show("saved profiles changed", got["profiles_changed"], at_most=0)


def crowd(figures: Figures, got: Result) -> None:
    beside = f"{got['agent_mbps']:.1f} against {got['alone_mbps']:.1f} Mbit/s"
    ratio = got["agent_mbps"] / got["alone_mbps"]
    figures.show("total throughput, over wpa_supplicant's alone", ratio, "×", at_least=1.7, beside=beside)
    figures.show("the same, in the first 20 s", got["early_mbps"] / got["alone_mbps"], "×")
    beside = f"wpa_supplicant alone: {got['alone_on_first']}"
    figures.show(
        "devices on the first at the end", got["agent_on_first"], at_least=2, at_most=4, beside=beside
    )
    figures.show("no more than four on either, for good, after", got["spread_s"], "s")
    figures.show(
        "roams of all six", got["roams"], beside=f"{got['later_roams']} of them after the first 20 s"
    )


def healthy(figures: Figures, got: Result) -> None:
    figures.show("roams", got["roams"], at_most=0)
    beside = alone(got["alone_stall_s"])
    figures.show(
        "longest pause in a download's packets", got["agent_stall_s"], "s", at_most=STALL_S, beside=beside
    )
    figures.show(
        "longest wait of the program for them", got["agent_wait_s"], "s", beside=alone(got["alone_wait_s"])
    )
    figures.show("scans of one channel", got["scans"])


def refusal(figures: Figures, got: Result) -> None:
    figures.show(
        "back on the old one after, at worst", got["agent_s"], "s", at_most=2, beside=alone(got["alone_s"])
    )
    figures.show(f"attempts in {WATCH_S} s", got["attempts"], at_least=1, at_most=3)


def own_roam(figures: Figures, got: Result) -> None:
    figures.show("status names the new access point after", got["noticed_s"], "s", at_most=2)
    figures.show("roams of the agent's own", got["agent_roams"], at_most=0)


def beacon(figures: Figures, got: Result) -> None:
    figures.show("devices, of 1", got["devices"], at_least=1, at_most=1)
    figures.show("backhaul use during a download", got["backhaul_use"], at_least=0.9)


def meanwhile(figures: Figures, got: Result) -> None:
    figures.show("status names the other cable after", got["agent_s"], "s", at_most=1)
    figures.show("the roam had ended by then", got["roam_ended"], at_most=0)


def killed(figures: Figures, got: Result) -> None:
    figures.show("saved networks left disabled or changed", got["profiles_changed"], at_most=0)
    figures.show("back on the old one, by wpa_supplicant alone", got["back"], at_least=1)
    figures.show("after", got["away_s"], "s")


class Report(NamedTuple):
    title: str
    show: Callable[[Figures, Result], None]
    cost: int = 1  # roughly, for sharing the cases among machines


REPORTS = {
    "dead": Report("The stronger access point's backhaul dies", bad_backhaul),
    "slow": Report("The stronger access point's backhaul slows to 1 Mbit/s", bad_backhaul),
    "crowd": Report("Six devices start on one of two equal access points", crowd, cost=6),
    "healthy": Report("One healthy access point, for 10 minutes", healthy, cost=7),
    "refused": Report("A roam is refused", refusal),
    "unanswered": Report("A roam's association request gets no answer", refusal),
    "wrong-key": Report("A roam's handshake never ends", refusal),
    "wrong-key-other": Report("The same, on another saved network", refusal),
    "meanwhile": Report("The cable in use is pulled during a roam that is stuck", meanwhile),
    "killed": Report("The agent is killed in the middle of a move to another network", killed),
    "own-roam": Report("The supplicant roams by itself", own_roam),
    "beacon": Report("A beacon on an access point", beacon),
    "other-network": Report("The backhaul dies; the way out is another saved network", bad_backhaul),
    "networkmanager": Report("The backhaul dies, under NetworkManager", bad_backhaul),
    "networkmanager-other": Report("The same, and the way out is another saved network", bad_backhaul),
}


def lines_of(names: list[str], machines: int) -> Iterator[str]:
    """What the machines print, as it comes."""
    shares: list[list[str]] = [[] for _ in range(min(machines, len(names)))]
    for name in sorted(names, key=lambda name: -REPORTS[name].cost):
        min(shares, key=lambda share: sum(REPORTS[each].cost for each in share)).append(name)
    kernel, lines = prepare_machines(), SimpleQueue[str | None]()

    def run(share: list[str]) -> None:
        try:
            for line in run_in_machine(kernel, cases.__name__, *sorted(share, key=names.index)):
                lines.put(line)
        finally:
            lines.put(None)

    with ThreadPoolExecutor(len(shares)) as threads:
        ends = threads.map(run, shares)
        for _ in shares:
            yield from iter(lines.get, None)
        list(ends)  # raises what a machine raised


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="CASE", help=", ".join(CASES))
    parser.add_argument("--full", action="store_true", help="every case, not only the first")
    parser.add_argument("--machines", type=int, default=2, help="how many run at once, on a core each")
    parser.add_argument("--verbose", action="store_true", help="show the agents' logs")
    options = parser.parse_args()
    if unknown := set(options.names) - set(CASES):
        parser.error(f"no such case: {', '.join(unknown)}")
    if options.machines < 1:
        parser.error("--machines must be 1 or more")
    waiting = list(dict.fromkeys(options.names or (CASES if options.full else ["dead"])))
    total, log, start_s = Figures("Wi-Fi in qemu, timed by the machine's own clock"), [], time.monotonic()
    for line in lines_of(waiting.copy(), options.machines):
        if line.startswith(RESULT_MARK):
            name, result = json.loads(line.removeprefix(RESULT_MARK))
            REPORTS[name].show(figures := Figures(f"{name}: {REPORTS[name].title}"), result)
            total.missed += [f"{name}: {what}" for what in figures.missed]
            waiting.remove(name)
        elif options.verbose:
            print(line, flush=True)
        else:
            log.append(line)
    spent = os.times()
    beside = f"{spent.children_user + spent.children_system:.0f} CPU-seconds"
    Figures("The lab itself").show("took", (time.monotonic() - start_s) / 60, "minutes", beside=beside)
    if waiting:
        sys.exit("\n".join([*log, f"no result: {', '.join(waiting)}"]))
    total.finish()


if __name__ == "__main__":
    try:
        main()
    except LabError as error:
        sys.exit(str(error))
