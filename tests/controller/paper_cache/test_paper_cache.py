import json
from dataclasses import replace
from importlib.util import find_spec
from itertools import islice
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

from controller.cli import verbs
from controller.paper_cache import LEARNED, POLICIES, cell, experiment, plan
from controller.paper_cache.caches import Caches
from controller.paper_cache.cell import Cell, Reading
from controller.paper_cache.claims import judge
from controller.paper_cache.experiment import run_plan, run_trial
from controller.paper_cache.history import HALF_LIVES_STEPS, LAYOUT, History
from controller.paper_cache.journal import Journal
from controller.paper_cache.plan import D2D_POINT, OFFLOAD_POINT, Plan
from controller.paper_cache.report import write_report
from controller.paper_cache.trial import Hits, Trial

needs_torch = pytest.mark.skipif(not find_spec("torch"), reason="needs the extra 'train'")


@pytest.fixture
def small(monkeypatch):
    monkeypatch.setitem(cell.READINGS, "small", Reading(files=150, range_m=50, drift_limit=0.1))
    return Cell("small", 40, seed=1)


def pairs(near):
    return set(zip(near.user.tolist(), near.member.tolist(), strict=True))


def test_the_readings_have_the_stated_neighbours():
    for reading, neighbours in (("written", 39), ("fitted", 3.3)):
        near = next(Cell(reading, 500, 1).neighbourhoods(0))
        assert near.size.mean() - 1 == pytest.approx(neighbours, rel=0.1)


def test_costs_drift_only_when_asked_and_stay_symmetric(small):
    first, *_, last = islice(small.neighbourhoods(0), 20)
    assert pairs(first) == pairs(last)
    first, *_, last = islice(replace(small, drift=True).neighbourhoods(0), 20)
    assert pairs(first) != pairs(last) == {(b, a) for a, b in pairs(last)}


def test_popularity_changes_only_when_asked():
    def lasting_favourites(cell):
        requests = cell.requests(2000, 0)
        early, late = (np.bincount(part.ravel()).argsort()[-10:] for part in (requests[:50], requests[-50:]))
        return len(set(early) & set(late))

    assert lasting_favourites(Cell("written", 200, 1)) >= 8
    assert lasting_favourites(Cell("written", 200, 1, changing_popularity=True)) <= 3


@pytest.mark.parametrize("drift", [False, True])
def test_hits_and_dependants_agree_with_the_papers_definitions(small, drift):
    small = replace(small, drift=drift)
    caches, rng, users = Caches(small.users, small.files, 4), np.random.default_rng(0), np.arange(small.users)
    for requests, near in zip(small.requests(30, 0), small.neighbourhoods(0), strict=False):
        held = [set(row) - {-1} for row in caches.file.tolist()]
        assert list(map(len, held)) == (caches.file >= 0).sum(1).tolist()
        holders = [{b for a, b in pairs(near) if a == user} for user in users]
        local = sum(file in held[user] for user, file in enumerate(requests))
        reached = sum(any(file in held[b] for b in holders[user]) for user, file in enumerate(requests))
        assert caches.serve(requests, near) == (local, reached - local)
        assert set(zip(*caches.dependants(users, requests), strict=True)) == {
            (user, member)
            for user, file in enumerate(requests)
            for member in holders[user]
            if not any(file in held[other] for other in holders[member] - {user})
        }
        caches.decide(requests, lambda rows: rng.random(len(rows)))
    assert reached > local > 0


def test_a_steady_rate_reads_the_same_early_and_late():
    near, history, file = next(Cell("fitted", 1, 1).neighbourhoods(0)), History(1, 1), np.array([0])
    for step in range(2500):
        history.note(file, near, np.array([True]))
        if step in (3, 2499):
            own = history.series(file, file)[0, list(LAYOUT.requests[0])]
            np.testing.assert_allclose(np.expm1(own), HALF_LIVES_STEPS, rtol=1e-3)


@needs_torch
def test_deciding_for_the_neighbourhood_beats_lru_and_deciding_alone(small):
    trial = Trial("lru", small, 8, 60, 40, samples=100, updates=80)
    lru, vrnn, r2_d2d = (run_trial(replace(trial, policy=name)) for name in ("lru", "vrnn", "r2-d2d"))
    assert r2_d2d.offload > max(lru.offload, vrnn.offload) + 0.03
    assert r2_d2d.d2d_hits > vrnn.d2d_hits


@pytest.mark.parametrize("drift", [False, True])
def test_placement_beats_lru_and_gains_from_its_second_hop(small, drift):
    trial = Trial("lru", replace(small, drift=drift), 8, 30, 15)
    lru, one_hop, two_hops = (
        run_trial(replace(trial, policy=name)).offload for name in ("lru", "placement-1hop", "placement")
    )
    assert lru < one_hop < two_hops


def test_the_plans_cover_the_papers_sweeps():
    rows = Plan().trials()
    for reading in ("written", "fitted"):
        for policy in set(POLICIES) - {"placement-1hop"}:
            points = [point for point, name in rows if name == policy and point.reading == reading]
            assert {point.cache for point in points} == {10, 50, 100}
            assert {point.users for point in points} == {200, 500, 1000}
            assert {point.samples for point in points} == {300, 500, 2000, 5000}
    assert all(trial.samples == point.samples for (point, name), trial in rows.items() if name in LEARNED)
    assert {OFFLOAD_POINT, D2D_POINT} <= set(Plan(quick=True).points())


def test_an_interrupted_run_resumes_and_a_finished_one_leaves_nothing(tmp_path, monkeypatch):
    ran = []

    def trial_until_interrupted(trial):
        ran.append(trial)
        if len(ran) == 4:
            raise KeyboardInterrupt
        return Hits(trial.cache / 100, len(trial.policy) / 100)

    monkeypatch.setattr(experiment, "run_trial", trial_until_interrupted)
    quick = Plan(quick=True)
    with pytest.raises(KeyboardInterrupt):
        run_plan(quick, Journal(tmp_path), workers=1)
    assert Journal(tmp_path).recall(replace(ran[0], cell=replace(ran[0].cell, seed=2))) is None
    next(tmp_path.iterdir()).write_text("{")
    results = run_plan(quick, Journal(tmp_path), workers=1)
    assert len(ran) == len(quick.trials()) + 2
    assert not list(tmp_path.iterdir())
    assert results == run_plan(quick, Journal(tmp_path), workers=1)


def test_the_first_journal_format_opens(tmp_path, small):
    journal, trial = Journal(tmp_path), Trial("lru", small, 8, 30, 15)
    journal.note(trial, Hits(0, 0))
    next(tmp_path.iterdir()).write_bytes((Path(__file__).parents[2] / "formats/trial-1.json").read_bytes())
    assert journal.recall(trial) == Hits(0.5, 0.25)


def test_verdicts_follow_the_results_and_all_six_figures_are_drawn(tmp_path):
    results = dict.fromkeys(Plan().trials(), Hits(0.9, 0.2))
    assert not any(claim.holds for claim in judge(results))
    for point, policy in results:
        level = {"attention": 1, "r2-d2d": 0.93, "ncf": 0.7}.get(policy, 0.5)
        level *= (point.samples / 500) ** 0.1 * (point.cache * point.users / 50_000) ** 0.3
        results[point, policy] = Hits(0.6 * level, 0.45 * level)
    claims = list(judge(results))
    assert len(claims) == 13
    assert all(claim.holds for claim in claims)
    write_report(Plan(), results, tmp_path / "page.html")
    assert (tmp_path / "page.html").read_text().count("<img") == 6


def test_the_verb_gives_rows_as_json(monkeypatch):
    monkeypatch.setattr(plan, "WARM_UP_STEPS", {"fitted": 10, "written": 10})
    monkeypatch.setattr(plan, "MEASURED_REQUESTS", 1000)
    done = CliRunner().invoke(verbs, "reproduce cache --quick --policy lru --workers 1 --json")
    rows = json.loads(done.stdout)["rows"]
    assert [(row["reading"], row["users"], row["cache"]) for row in rows] == [
        ("fitted", 500, 100),
        ("fitted", 1000, 50),
        ("written", 500, 50),
    ]
    assert all(0 < row["d2d_hits"] < row["offload"] < 1 for row in rows)
    assert rows[0].keys() == {"reading", "users", "cache", "samples", "policy", "offload", "d2d_hits"}
