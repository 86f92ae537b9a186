"""Placement against LRU, against its own rule on plain counts, and against libcachesim.

python -m benchmarks.placement [--full] [--data FOLDER]

FOLDER holds requests/nasa-http, requests/movietweetings-100k and contacts/sociopatterns-office.
Without it, only simulated requests are used.
"""

import argparse
import dataclasses
import statistics
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

from agent.formats.contacts import Contacts, read_contacts
from agent.formats.requests import read_requests
from benchmarks.figures import Figures
from benchmarks.placement_peer import compare_with_libcachesim
from benchmarks.placement_workloads import ITEM_BYTES, hard_cases
from controller.caching.simulator import SETTINGS, Outcome, simulate
from controller.sweep import sweep
from models.demand.history import History
from models.demand.model import DemandModel, PlainCounts
from models.demand.requests import Requests
from models.demand.synthetic import Workload, generate

NASA, MOVIES = "nasa-http", "movietweetings-100k"
CACHE_BYTES = {NASA: 2_187_186, MOVIES: 105}
SHORTER_COUNTS = {f"counts of half-life {life:,}": life for life in (16_384, 4096)}
ABLATIONS = {
    "no hand-off": {"hand_off": False},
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


def outcome(case: Case, variant: str) -> Outcome:
    where = case.requests, case.devices, case.cache_bytes, case.contacts
    if variant in SHORTER_COUNTS:
        return simulate("placement", *where, model=PlainCounts(SHORTER_COUNTS[variant]))
    if variant in ABLATIONS:
        return simulate("placement", *where, settings=dataclasses.replace(SETTINGS, **ABLATIONS[variant]))
    return simulate(variant, *where)


def real_cases(sets: dict[str, Requests], office: Contacts | None, full: bool) -> list[Case]:
    cases = []
    for name, requests in sets.items():
        size = CACHE_BYTES[name]
        parts = (*SHORTER_COUNTS, "no hand-off", "600 bytes of framing") if full else ()
        cases.append(Case(f"{name}, 12 devices", requests, 12, size, None, 0.70, 0.45, parts))
        if full or name == NASA:
            cases += [
                Case(f"{name}, quarter size", requests, 12, size // 4),
                Case(f"{name}, four times the size", requests, 12, size * 4),
                Case(f"{name}, 1 device", requests, 1, size),
            ]
        if office:
            parts = ("no prefetch",) if name == MOVIES else ()
            cases.append(
                Case(f"{name}, 48 in the office", requests, 48, size // 2, office, 0.85, None, parts)
            )
    return cases


def report(figures: Figures, title: str, cases: list[Case]) -> None:
    gains, controls = [], []
    for case in cases:
        variants = ("placement", "counts", "lru", "lru-local", *case.ablations)
        results = sweep(outcome, [(case, variant) for variant in variants], title=case.name)
        ours, counts, lru, local = (result.origin_share for result in results[:4])
        figures.show(f"{case.name}: origin bytes", 100 * ours, "%", beside=_overheads(results[0]))
        bounds = [("lru", lru, case.of_lru), ("lru-local", local, case.of_lru_local), ("counts", counts, 1)]
        for peer, share, bound in bounds:
            if bound:
                figures.show(
                    f"  {case.name}, against {peer}", ours / share, "×", at_most=bound, beside=f"{share:.2%}"
                )
        for part, result in zip(case.ablations, results[4:], strict=True):
            figures.show(f"  with {part}", 100 * result.origin_share, "%", beside=_overheads(result))
        gains.append(100 - 100 * ours / counts)
        controls.append(100 * results[0].control_share)
    figures.show(f"{title}: the model's mean gain over counts", statistics.fmean(gains), "%", at_least=5)
    figures.show(f"{title}: control messages, at worst", max(controls), "% of bytes", at_most=1)


def _overheads(result: Outcome) -> str:
    moved = f"hand-off {result.hand_off_share:.1%}, prefetch {result.prefetch_share:.1%}"
    return f"{result.origin_share:.2%}; {moved}, control {result.control_share:.2%}"


def scoring_ms(requests: Requests) -> float:
    history, model, keys = History(), DemandModel(), (requests.item << 8).tolist()
    history.note(keys, (requests.device % 12).tolist())
    scored = np.resize(np.unique(keys), 10_000).tolist()
    return 1000 * statistics.median(
        cpu_s(lambda: model.predict(history.features(scored, 5000))) for _ in range(30)
    )


def cpu_s(work: Callable[[], object]) -> float:
    start = time.process_time()
    work()
    return time.process_time() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--data", type=Path, metavar="FOLDER")
    parser.add_argument("--full", action="store_true", help="all sizes, the office, and the ablations")
    arguments = parser.parse_args()
    figures, data, full = Figures("Placement"), arguments.data, arguments.full

    typical = generate(Workload(), 100_000, 12, np.random.default_rng(1))
    sets = {}
    for name in CACHE_BYTES:
        if data and (path := data / "requests" / name / "requests.csv").exists():
            sets[name] = read_requests(path)
        else:
            print(f"  {name}: not measured; give --data with requests/{name}/requests.csv")
    figures.show("scoring 10,000 items, features included", scoring_ms(typical), "CPU ms", at_most=5)
    timed = (sets[MOVIES], 12, CACHE_BYTES[MOVIES]) if MOVIES in sets else (typical, 12, 80_000_000)
    figures.show(
        "replaying 100,000 requests, 12 devices",
        cpu_s(lambda: simulate("placement", *timed)),
        "CPU s",
        at_most=20,
    )
    if sets:
        office = read_contacts(data / "contacts" / "sociopatterns-office" / "contacts.csv") if full else None
        report(figures, "real requests", real_cases(sets, office, full))
    hard = [
        Case(f"{name}, {devices} × {items} items", requests, devices, items * ITEM_BYTES)
        for name, requests in hard_cases(10_000).items()
        for devices, items in ((1, 50), (1, 500), (12, 50))[:: 1 if full else 2]
    ]
    report(figures, "hard cases", hard)
    single = {name: (requests, 12 * CACHE_BYTES[name]) for name, requests in sets.items()}
    for name, (requests, cache_bytes) in (single or {"simulated": (typical[:30_000], 10**9)}).items():
        compare_with_libcachesim(figures, name, requests, cache_bytes)
    figures.finish()


if __name__ == "__main__":
    main()
