import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from agent.selection.guard import Guard
from agent.selection.observation import NO_LINK, Observation
from agent.selection.policy import Setup
from agent.selection.reasons import Reason
from agent.selection.registry import POLICIES
from agent.selection.selector import Selector
from radio_backends.contract import Health
from tests.agent.selection.bench import Bench, link

every_policy = pytest.mark.parametrize("policy", POLICIES)


@every_policy
@pytest.mark.parametrize(
    ("health", "reason"),
    [(Health.DOWN, "link-down"), (Health.DEGRADED, "link-degraded"), (Health.BARRED, "link-barred")],
)
def test_a_failing_link_is_left_at_once_even_for_a_metered_one(policy, health, reason):
    bench = Bench(link("a"), link("b", metered=True), policy=policy)
    bench.idle(3)
    bench.change("a", health=health)
    assert bench.tick(after_s=0.01) == "b"
    assert bench.choice.reason.label == reason


@every_policy
def test_a_device_whose_demand_is_met_stays(policy):
    bench = Bench(link("b", signal_dbm=-40), link("a", signal_dbm=-80), active="a", policy=policy)
    assert {bench.tick(mbps) for mbps in [0, 0.01, 5] * 10} == {"a"}
    assert bench.choice.reason is Reason.DEMAND_MET


@every_policy
def test_stays_when_every_probe_fails(policy):
    bench = Bench(link("b", health=Health.DOWN), link("a", health=Health.DOWN), active="a", policy=policy)
    assert set(bench.download(10, a=0, b=0)) == {"a"}
    assert bench.choice.reason is Reason.ALL_PROBES_FAIL


@every_policy
def test_a_metered_link_is_not_explored_however_fast(policy):
    paid = link("paid", metered=True, capacity_mbps=500, signal_dbm=-40)
    bench = Bench(paid, link("free", signal_dbm=-80), active="free", policy=policy)
    assert set(bench.download(40, free=2, paid=500)) == {"free"}
    assert "metered" in bench.why()["paid"]


@every_policy
def test_returns_from_a_metered_link_as_soon_as_a_free_one_is_back(policy):
    bench = Bench(link("paid", metered=True), link("free", health=Health.DOWN), policy=policy)
    bench.idle(3)
    assert bench.choice.reason is Reason.METERED_NEEDED
    bench.change("free", health=Health.UP)
    assert bench.tick() == "free"
    assert bench.choice.reason is Reason.UNMETERED_ADEQUATE


def test_a_slow_free_link_gives_way_and_is_retried_ever_more_rarely():
    bench = Bench(link("free"), link("paid", metered=True))
    used = bench.download(500, free=0.2, paid=20)
    assert used[:3] == ["free"] * 3
    assert used.count("paid") > 460
    assert 5 <= bench.switches <= 11
    assert set(bench.download(520, free=5, paid=20)[-30:]) == {"free"}


def test_one_metered_link_is_not_left_to_explore_another():
    bench = Bench(link("a", metered=True), link("b", metered=True, capacity_mbps=500))
    assert set(bench.download(40, a=3, b=500)) == {"a"}


@given(st.integers(0, 2**32), st.sampled_from(POLICIES))
def test_no_policy_breaks_a_rule_whatever_it_sees(seed, policy):
    rng, devices, links = np.random.default_rng(seed), 20, 4
    selector = Selector(policy, Setup(devices, links, rng), live=True)
    seen, rows = Observation.blank(devices, links), np.arange(devices)
    for second in range(3):  # too short for any link to prove slow
        seen.now_s, seen.active = second, rng.integers(NO_LINK, links, devices)
        seen.health, seen.metered = rng.integers(-1, 3, (devices, links)), rng.random((devices, links)) < 0.3
        seen.backlogged, seen.throughput_mbps = (
            rng.random(devices) < 0.5,
            rng.choice([0, 1e-9, 5, 1e6], devices),
        )
        for figures in (seen.phy_mbps, seen.capacity_mbps, seen.rtt_ms, seen.load_offered_mbps):
            figures[:] = rng.choice([np.nan, 2, 1e6], figures.shape)
        chosen = selector.decide(seen).link

        health, best_health = seen.health[rows, chosen], seen.health.max(axis=1)
        has_link = chosen != NO_LINK
        assert has_link[best_health > Health.DOWN].all()
        assert (health == best_health)[has_link].all()
        assert (health != Health.BARRED)[has_link].all()
        free_is_up = ((seen.health == Health.UP) & ~seen.metered).any(axis=1)
        assert not (seen.metered[rows, chosen] & free_is_up).any()
        fine = (
            (seen.active >= 0)
            & (seen.health[rows, seen.active] == Health.UP)
            & ~seen.metered[rows, seen.active]
        )
        assert (chosen == seen.active)[fine & ~seen.backlogged].all()


def test_a_choice_that_is_not_allowed_is_overruled_and_named():
    seen = Observation.blank(1, 2)
    seen.active[:], seen.backlogged[:], seen.health[:] = 0, True, [Health.UP, Health.DOWN]
    guard = Guard(Setup(1, 2, np.random.default_rng(0)))
    decision = guard.check(seen, guard.limits(seen), np.array([1]), Reason.PREFERRED)
    assert (decision.link[0], decision.reason[0]) == (0, Reason.NOT_ALLOWED)
