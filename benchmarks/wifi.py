"""Real Wi-Fi in qemu: the agent beside wpa_supplicant alone. Name cases to run only those."""

import argparse
import json
import math
import sys

from benchmarks.figures import Figures
from controller.lab.hosts import LabError
from controller.wifi_lab import cases
from controller.wifi_lab.cases import CASES, RESULT_MARK, WATCH_S, Result
from controller.wifi_lab.machine import run_in_machine

STALL_S = 0.25


def alone(seconds: float) -> str:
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
    figures.show(
        "roams of all six", got["roams"], beside=f"{got['later_roams']} of them after the first 20 s"
    )


def healthy(figures: Figures, got: Result) -> None:
    figures.show("roams", got["roams"], at_most=0)
    beside = f"{alone(got['alone_stall_s'])}; in a full scan: {got['full_scan_stall_s']:.2f} s"
    figures.show("longest stall of a download", got["agent_stall_s"], "s", at_most=STALL_S, beside=beside)
    figures.show("scans of one channel", got["scans"])


def refusal(figures: Figures, got: Result) -> None:
    figures.show(
        "back on the old one after, at worst", got["agent_s"], "s", at_most=2, beside=alone(got["alone_s"])
    )
    figures.show(f"attempts in {2 * WATCH_S} s", got["attempts"], at_least=1, at_most=6)


def own_roam(figures: Figures, got: Result) -> None:
    figures.show("status names the new access point after", got["noticed_s"], "s", at_most=2)
    figures.show("roams back", got["undone"], at_most=0)


def beacon(figures: Figures, got: Result) -> None:
    figures.show("devices, of 1", got["devices"], at_least=1, at_most=1)
    figures.show("backhaul use during a download", got["backhaul_use"], at_least=0.9)


REPORTS = {
    "dead": ("The stronger access point's backhaul dies", bad_backhaul),
    "slow": ("The stronger access point's backhaul slows to 1 Mbit/s", bad_backhaul),
    "crowd": ("Six devices start on one of two equal access points", crowd),
    "healthy": ("One healthy access point, for 10 minutes", healthy),
    "refused": ("A roam is refused", refusal),
    "unanswered": ("A roam's association request gets no answer", refusal),
    "wrong-key": ("A roam's handshake never ends", refusal),
    "own-roam": ("The supplicant roams by itself", own_roam),
    "beacon": ("A beacon on an access point", beacon),
    "other-network": ("The backhaul dies; the way out is another saved network", bad_backhaul),
    "networkmanager": ("The backhaul dies, under NetworkManager", bad_backhaul),
    "networkmanager-other": ("The same, and the way out is another saved network", bad_backhaul),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="CASE", help=", ".join(CASES))
    parser.add_argument("--full", action="store_true", help="every case, not only the first")
    parser.add_argument("--verbose", action="store_true", help="show the agents' logs")
    options = parser.parse_args()
    if unknown := set(options.names) - set(CASES):
        parser.error(f"no such case: {', '.join(unknown)}")
    waiting = options.names or list(CASES if options.full else ["dead"])
    total, log = Figures("Wi-Fi in qemu, timed by the machine's own clock"), []
    for line in run_in_machine(cases.__name__, *waiting):
        if line.startswith(RESULT_MARK):
            name, result = json.loads(line.removeprefix(RESULT_MARK))
            title, report = REPORTS[name]
            report(figures := Figures(title), result)
            total.missed += [f"{name}: {what}" for what in figures.missed]
            waiting.remove(name)
        elif options.verbose:
            print(line, flush=True)
        else:
            log.append(line)
    if waiting:
        sys.exit("\n".join([*log[-30:], f"the machine stopped during: {waiting[0]}"]))
    total.finish()


if __name__ == "__main__":
    try:
        main()
    except LabError as error:
        sys.exit(str(error))
