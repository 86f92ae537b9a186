"""Placement against LRU, against its own rule on plain counts, and against libcachesim.

python -m benchmarks.placement [--full] [--data FOLDER]

FOLDER holds requests/nasa-http, requests/movietweetings-100k and contacts/sociopatterns-office.
Without it, only simulated requests are used.
"""

import argparse
import dataclasses
import statistics
import time
from pathlib import Path

import numpy as np

from agent.formats.contacts import Contacts, read_contacts
from agent.formats.requests import read_requests
from benchmarks.figures import Figures
from benchmarks.placement_peer import compare_with_libcachesim
from benchmarks.placement_workloads import ITEM_BYTES, hard_cases
from controller.caching.simulator import SETTINGS, Outcome, simulate
from controller.sweep import sweep
from models.demand.features import HALF_LIVES
from models.demand.history import History
from models.demand.model import DemandModel, PlainCounts
from models.demand.requests import Requests
from models.demand.synthetic import Workload, generate

CACHE_BYTES = {"nasa-http": 2_187_186, "movietweetings-100k": 105}
ABLATIONS = {
    "no hand-off": {"hand_off": False},
    "no two-hop lookup": {"two_hop": False},
    "no prefetch": {"prefetch_share": 0},
    "600 bytes of framing": {"framing_bytes": 600},
}


@dataclasses.dataclass(frozen=True)
class Case:
    name: str
    requests: Requests
    devices: int
    cache_bytes: int
    contacts: Contacts | None = None
    of_lru: float = 1
    of_lru_local: float | None = None
    ablations: tuple[str, ...] = ()


def outcome(case: Case, variant: str | float) -> Outcome:
    """A variant is a policy, an ablation, or a half-life for plain counts."""
    where = case.requests, case.devices, case.cache_bytes, case.contacts
    if not isinstance(variant, str):
        return simulate("placement", *where, model=PlainCounts(variant))
    if variant in ABLATIONS:
        return simulate("placement", *where, settings=dataclasses.replace(SETTINGS, **ABLATIONS[variant]))
    return simulate(variant, *where)


def real_cases(sets: dict[str, Requests], office: Contacts, full: bool) -> list[Case]:
    cases = []
    for name, requests in sets.items():
        size = CACHE_BYTES[name]
        lan_parts = ("no hand-off", "600 bytes of framing") if full else ()
        cases.append(Case(f"{name}, 12 devices", requests, 12, size, None, 0.70, 0.45, lan_parts))
        if full or name == "nasa-http":
            cases += [
                Case(f"{name}, quarter size", requests, 12, size // 4),
                Case(f"{name}, four times the size", requests, 12, size * 4),
                Case(f"{name}, 1 device", requests, 1, size),
            ]
        if full:
            parts = ("no prefetch", "no two-hop lookup") if name != "nasa-http" else ()
            cases.append(
                Case(f"{name}, 48 in the office", requests, 48, size // 2, office, 0.85, None, parts)
            )
    return cases


def report(figures: Figures, title: str, cases: list[Case], full: bool) -> None:
    half_lives = HALF_LIVES[: 3 if full else 1].tolist()
    jobs = [
        (case, variant)
        for case in cases
        for variant in ("placement", *half_lives, *case.ablations, "lru", "lru-local")
    ]
    outcomes = dict(
        zip(((case.name, variant) for case, variant in jobs), sweep(outcome, jobs, title=title), strict=True)
    )
    origin = {key: 100 * result.origin_share for key, result in outcomes.items()}
    for case in cases:
        ours, lru, local = (origin[case.name, policy] for policy in ("placement", "lru", "lru-local"))
        figures.show(
            f"{case.name}: origin bytes",
            ours / lru,
            "× lru",
            at_most=case.of_lru,
            beside=f"{ours:.2f}% against {lru:.2f}%",
        )
        if case.of_lru_local:
            figures.show(
                "  and", ours / local, "× lru-local", at_most=case.of_lru_local, beside=f"{local:.2f}%"
            )
        counts = " ".join(f"{origin[case.name, life]:.2f}%" for life in half_lives)
        result = outcomes[case.name, "placement"]
        moved = f"hand-off {result.hand_off_share:.1%}, prefetch {result.prefetch_share:.1%}"
        figures.show(
            f"{case.name}: the model",
            ours / origin[case.name, half_lives[0]],
            "× counts",
            at_most=1,
            beside=f"{counts}; {moved}, control {result.control_share:.2%}",
        )
        for ablation in case.ablations:
            figures.show(
                f"  with {ablation}",
                origin[case.name, ablation],
                "%",
                beside=f"control {outcomes[case.name, ablation].control_share:.2%}",
            )
    for life in half_lives:
        gain = statistics.fmean(
            100 - 100 * origin[case.name, "placement"] / origin[case.name, life] for case in cases
        )
        target = 5 if life == half_lives[0] else None
        figures.show(f"{title}: mean gain over counts of half-life {life:,.0f}", gain, "%", at_least=target)
    control = max(100 * outcomes[case.name, "placement"].control_share for case in cases)
    figures.show(f"{title}: control messages, at worst", control, "% of bytes", at_most=1)


def speed(figures: Figures, name: str, requests: Requests, cache_bytes: int) -> None:
    history, model, keys = History(), DemandModel(), (requests.item << 8).tolist()
    history.note(keys, (requests.device % 12).tolist())
    scored, times_s = np.resize(np.unique(keys), 10_000).tolist(), []
    for _ in range(30):
        start = time.process_time()
        model.predict(history.features(scored, 5000))
        times_s.append(time.process_time() - start)
    figures.show(
        "scoring 10,000 items, features included", 1000 * statistics.median(times_s), "CPU ms", at_most=5
    )
    start = time.process_time()
    simulate("placement", requests, 12, cache_bytes, model=model)
    figures.show(
        f"replaying {len(requests):,} requests, {name}", time.process_time() - start, "CPU s", at_most=20
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--data", type=Path, metavar="FOLDER")
    parser.add_argument("--full", action="store_true", help="all sizes, the office, and the ablations")
    arguments = parser.parse_args()
    figures, data, full = Figures("Placement"), arguments.data, arguments.full

    typical = generate(Workload(), 100_000, 12, np.random.default_rng(1))
    sets = {name: read_requests(data / "requests" / name / "requests.csv") for name in CACHE_BYTES if data}
    speed(figures, "simulated", typical, 80_000_000)
    if data:
        office = read_contacts(data / "contacts" / "sociopatterns-office" / "contacts.csv")
        report(figures, "real requests", real_cases(sets, office, full), full)
    hard = [
        Case(f"{name}, {devices} × {items} items", requests, devices, items * ITEM_BYTES)
        for name, requests in hard_cases(20_000 if full else 6000).items()
        for devices, items in ((1, 50), (1, 500), (12, 50))[:: 1 if full else 2]
    ]
    report(figures, "hard cases", hard, full)
    single = {name: (requests, 12 * CACHE_BYTES[name]) for name, requests in sets.items()}
    for name, (requests, cache_bytes) in (single or {"simulated": (typical[:30_000], 10**9)}).items():
        compare_with_libcachesim(figures, name, requests, cache_bytes)
    figures.finish()


if __name__ == "__main__":
    main()
