"""The results in words, tables and JSON, for the terminal and the page alike."""

from dataclasses import asdict

from controller.paper_cache.claims import PAPER_D2D_HITS, PAPER_OFFLOAD, judge
from controller.paper_cache.experiment import Results
from controller.paper_cache.plan import D2D_POINT, MEASURED_REQUESTS, OFFLOAD_POINT, Plan, Point

Table = tuple[list[str], list[list[str]]]

METRICS = {"offload": "Offload", "d2d_hits": "D2D hits"}
READINGS = (
    "The written reading takes the paper's Table 2: 200 files, and a cut-off of 0.3 radii (45 m). "
    "The fitted reading was chosen to give the paper's figures, so reaching them confirms little: "
    "2,000 files and a range of 12.5 m. The paper gives no popularity; both readings use Zipf 0.8."
)
FAIRNESS = (
    "The six learned policies get the same inputs and training, and see every request and cache for free. "
    "placement is the product's own code and shipped model: a device knows only what messages told it, but "
    "it also hands items on, prefetches and looks two hops away, which the paper's policies cannot. "
    "placement-1hop looks one hop only."
)


def method(plan: Plan) -> str:
    caution = " A quick run understates D2D hits with 1,000 users: trust the full run's verdicts."
    steps = sorted({plan.warm_up_steps(point) for point in plan.points()})
    return (
        f"Seed {plan.seed}; {'drifting' if plan.drift else 'fixed'} connection costs; "
        f"{'changing' if plan.changing_popularity else 'fixed'} popularity. "
        f"Each figure is of {MEASURED_REQUESTS:,} requests, after {steps[0]} to {steps[-1]} steps of warm-up."
        f"{caution if plan.quick else ''}"
    )


def headline_table(plan: Plan, results: Results) -> Table:
    header = ["policy", "offload: 500 users, cache 100", "D2D hits: 1,000 users, cache 50"]
    rows = [
        [
            policy,
            f"{results[OFFLOAD_POINT, policy].offload:.3f}",
            f"{results[D2D_POINT, policy].d2d_hits:.3f}",
        ]
        for policy in plan.policies
    ]
    return header, [*rows, ["the paper's best", f"about {PAPER_OFFLOAD:.2f}", f"about {PAPER_D2D_HITS:.2f}"]]


def sweep_tables(plan: Plan, results: Results) -> dict[str, Table]:
    tables = {}
    for reading in ("fitted", "written"):
        points = [point for point in plan.points() if point.reading == reading]
        for metric, title in METRICS.items():
            rows = [
                [policy, *(f"{getattr(results[point, policy], metric):.3f}" for point in points)]
                for policy in plan.policies
                if all((point, policy) in results for point in points)
            ]
            settings = [
                [axis, *(str(getattr(point, axis)) for point in points)] for axis in Point._fields[1:]
            ]
            tables[f"{title}, {reading} reading"] = settings[0], settings[1:] + rows
    return tables


def claims_table(results: Results) -> Table:
    rows = [
        [claim, measured, "holds" if holds else "does not hold"] for claim, measured, holds in judge(results)
    ]
    return ["the paper's claim", "measured", "verdict"], rows


def as_json(plan: Plan, results: Results) -> dict[str, object]:
    return {
        "rows": [
            {
                **point._asdict(),
                "policy": policy,
                **{name: round(share, 6) for name, share in hits._asdict().items()},
            }
            for (point, policy), hits in results.items()
        ],
        "paper": {"offload": PAPER_OFFLOAD, "d2d_hits": PAPER_D2D_HITS},
        "claims": [claim._asdict() for claim in judge(results)],
        "settings": asdict(plan),
        "notes": [method(plan), READINGS, FAIRNESS],
    }
