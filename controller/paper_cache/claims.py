"""The paper's claims, each judged from the results."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from itertools import pairwise
from typing import NamedTuple

from controller.paper_cache import BASELINES, LEARNED
from controller.paper_cache.experiment import Results
from controller.paper_cache.plan import D2D_POINT, OFFLOAD_POINT, Point, swept

PAPER_OFFLOAD, PAPER_D2D_HITS = 0.60, 0.45
# "About" a figure is within a tenth of it; a gain holds if two thirds of it are there.
TOLERANCE, SHARE_OF_GAIN = 0.1, 2 / 3
# Three standard errors of a share of 25,000 requests.
NOISE = 0.01
_FRAMEWORKS = ("r2-d2d", "attention")

Finding = tuple[str, bool]


class Claim(NamedTuple):
    claim: str
    measured: str
    holds: bool


def judge(results: Results) -> Iterator[Claim]:
    """A claim is left out if the run lacks its trials."""
    for claim, finding in _CLAIMS.items():
        with suppress(KeyError):
            yield Claim(claim, *finding(results))


def _about(point: Point, metric: str, figure: float, results: Results) -> Finding:
    values = [getattr(results[point, policy], metric) for policy in _FRAMEWORKS]
    return " and ".join(f"{value:.3f}" for value in values), all(
        abs(value / figure - 1) <= TOLERANCE for value in values
    )


def _change(
    metric: str, before: tuple[Point, str], after: tuple[Point, str], claimed: float, results: Results
) -> Finding:
    start, end = (getattr(results[row], metric) for row in (before, after))
    change = end / start - 1
    return f"{change:+.0%}", change / claimed >= SHARE_OF_GAIN and abs(end - start) > NOISE


def _ahead(policy: str, rivals: tuple[str, ...], results: Results) -> Finding:
    points = {OFFLOAD_POINT, *(point for point, _ in results if point.reading == "fitted")}
    leads = [
        results[point, policy].offload - max(results[point, rival].offload for rival in rivals)
        for point in points
    ]
    return f"by {min(leads):+.3f} to {max(leads):+.3f}", min(leads) > NOISE


def _rises(axis: str, results: Results) -> Finding:
    points = swept("fitted", axis)
    rising = [
        all(
            results[b, policy][metric] > results[a, policy][metric]
            for a, b in pairwise(points)
            for metric in (0, 1)
        )
        for policy in BASELINES + LEARNED
    ]
    return f"for {sum(rising)} of {len(rising)} policies", all(rising)


def _as_written(results: Results) -> Finding:
    offload = results[Point("written"), "lru"].offload
    return f"even lru offloads {offload:.3f}", offload <= PAPER_OFFLOAD


def _more_samples(policy: str, claimed: float) -> Callable[[Results], Finding]:
    fewest, *_, most = swept("fitted", "samples")
    return partial(_change, "d2d_hits", (fewest, policy), (most, policy), claimed)


_CLAIMS: dict[str, Callable[[Results], Finding]] = {
    "Its parameters give its figures": _as_written,
    "Both frameworks offload about 0.60 (cache 100)": partial(
        _about, OFFLOAD_POINT, "offload", PAPER_OFFLOAD
    ),
    **{
        f"attention offloads {gain:.0%} more than {rival} there": partial(
            _change, "offload", (OFFLOAD_POINT, rival), (OFFLOAD_POINT, "attention"), gain
        )
        for rival, gain in (("lru", 0.25), ("ncf", 0.15))
    },
    "Their D2D hits are about 0.45 (1,000 users)": partial(_about, D2D_POINT, "d2d_hits", PAPER_D2D_HITS),
    **{
        f"{rival} has {loss:.0%} fewer than attention there": partial(
            _change, "d2d_hits", (D2D_POINT, "attention"), (D2D_POINT, rival), -loss
        )
        for rival, loss in (("lru", 0.4), ("ncf", 0.25))
    },
    "attention offloads most in every setting": partial(_ahead, "attention", BASELINES + LEARNED[:-1]),
    "r2-d2d offloads more than its two halves": partial(_ahead, "r2-d2d", ("vrnn", "vdnn")),
    "Both metrics rise with the cache": partial(_rises, "cache"),
    "Both metrics rise with the users": partial(_rises, "users"),
    "5,000 samples, not 300, add 17% to vrnn's D2D hits": _more_samples("vrnn", 0.17),
    "5,000 samples, not 300, add 22% to vdnn's D2D hits": _more_samples("vdnn", 0.22),
}
