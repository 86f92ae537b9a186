"""The learner and its guard, in what real machines meet."""

from collections import Counter

import pytest

from radio_backends.contract import Health
from radio_backends.load import StationLoad
from tests.agent.selection.bench import Bench, access_point, link

seeds = pytest.mark.parametrize("seed", range(3))


@pytest.mark.parametrize("estimates", [(10, 30), (None, None)])
@pytest.mark.parametrize("scale", [0.2, 1, 30])
def test_moves_to_a_spare_three_times_faster_and_stays(estimates, scale):
    slow, fast = (estimate and estimate * scale for estimate in estimates)
    bench = Bench(link("slow", capacity_mbps=slow), link("fast", capacity_mbps=fast))
    bench.idle(30)
    used = bench.download(200, slow=10 * scale, fast=30 * scale)
    # With no estimate to go by, only a second's visit can show whether the slow link has changed.
    assert used[15:].count("slow") <= (0 if slow else 2)


@pytest.mark.parametrize("estimate", [14, 20, 27])
def test_an_equal_spare_is_left_alone_when_idle_saturated_or_lossy(estimate):
    bench = Bench(link("a", capacity_mbps=20, rtt_ms=5), link("b", capacity_mbps=estimate, rtt_ms=5))
    bench.idle(100)
    bench.change("a", rtt_ms=200)  # its own download fills the queue
    bench.download(100, a=20, b=20)
    bench.download(100, noise=0.4, a=8, b=8)
    assert bench.switches == 0


def test_with_no_estimate_a_steady_spare_is_tried_rarely_but_found_when_it_improves():
    bench = Bench(link("a"), link("b"))
    bench.download(30, a=20, b=10)
    assert bench.download(200, a=20, b=10).count("b") <= 2
    assert bench.download(300, a=20, b=60)[-1] == "b"


@pytest.mark.parametrize("kind", [link, access_point])
def test_a_link_that_was_dreadful_for_long_gets_another_chance_hours_later(kind):
    bench = Bench(kind("was-bad"), kind("fair"))
    bench.selector.pin("was-bad")
    bench.download(200, **{"was-bad": 0.2})
    bench.selector.pin(None)
    rates = {"was-bad": 30, "fair": 6}
    assert bench.download(5, **rates | {"was-bad": 0.2})[-1] == "fair"
    for _ in range(3 * 60):
        bench.tick(rates[bench.active], backlogged=True, after_s=60)
    assert set(bench.download(20, **rates)) == {"was-bad"}


def test_an_estimate_that_proved_too_high_does_not_lure_it_again():
    bench = Bench(link("a", capacity_mbps=20), link("b", capacity_mbps=200))
    used = bench.download(300, a=20, b=5)
    assert bench.switches == 2
    assert set(used[60:]) == {"a"}


def test_a_link_with_no_figures_is_left_when_it_collapses():
    bench = Bench(link("a"), link("b"))
    assert bench.download(120, a=50, b=10)[-1] == "a"
    assert bench.download(60, a=0.5, b=10).count("b") >= 50


@seeds
def test_leaves_an_access_point_whose_backhaul_slows_and_stays_away(seed):
    bench = Bench(access_point("near"), access_point("far", signal_dbm=-65), seed=seed)
    bench.idle(20)
    used = bench.download(120, near=1, far=4)
    assert set(used[1:]) == {"far"}


def test_one_slow_second_outweighs_idle_airtime_that_is_first_heard_of_with_it():
    bench = Bench(access_point("slow"), access_point("good"))
    bench.idle(5)
    bench.loads = {name: StationLoad(station=name, airtime=0, devices=1) for name in bench.links}
    assert set(bench.download(60, slow=1, good=4)) == {"good"}


@seeds
def test_does_not_hop_between_equal_access_points(seed):
    bench = Bench(access_point("a"), access_point("b"), seed=seed)
    bench.download(120, a=4, b=4)
    assert bench.switches <= 2


def test_remembers_an_outage_that_only_shows_from_the_inside():
    bench = Bench(access_point("near"), access_point("far", phy_mbps=24))
    bench.idle(5)
    bench.change("near", health=Health.DOWN)
    assert bench.tick() == "far"
    bench.change("near", health=Health.UP)
    assert set(bench.download(60, near=0, far=5)) == {"far"}


@pytest.mark.parametrize("offered_mbps", [0, 1])
def test_does_not_try_a_station_that_a_neighbour_found_bad(offered_mbps):
    bench = Bench(access_point("a"), access_point("b"))
    bench.loads = {"b": StationLoad(station="b", offered_mbps=offered_mbps)}
    bench.download(60, a=4, b=offered_mbps)
    assert bench.switches == 0


def test_stops_believing_a_station_that_lies():
    bench = Bench(access_point("honest"), access_point("liar"))
    bench.loads = {"liar": StationLoad(station="liar", airtime=0, devices=0, offered_mbps=50)}
    used = bench.download(200, honest=10, liar=1)
    assert 0 < used.count("liar") < 10


@seeds
@pytest.mark.parametrize("counts", ["unheard", "true", "never falling"])
def test_six_devices_that_tick_together_spread_over_two_access_points(seed, counts):
    benches = [Bench(access_point("a"), access_point("b"), seed=6 * seed + n) for n in range(6)]
    both_used, ever_on = [], {"a": set(), "b": set()}
    for _ in range(60):
        on = Counter(bench.active for bench in benches)
        both_used.append(len(on) == 2)
        for bench in benches:
            ever_on[bench.active].add(bench)
        # hostapd goes on counting a station that has roamed away.
        said = {"unheard": {}, "true": on, "never falling": {name: len(ever_on[name]) for name in "ab"}}[
            counts
        ]
        for bench in benches:
            bench.loads = {
                name: StationLoad(station=name, airtime=0, devices=said[name]) for name in "ab" if said
            }
            bench.download(1, a=4 / max(on["a"], 1), b=4 / max(on["b"], 1))
    assert all(both_used[15:])
    assert sum(bench.switches for bench in benches) <= 20


def test_returns_to_an_access_point_once_its_crowd_has_left():
    bench = Bench(access_point("a"), access_point("b"))

    def count(**devices):
        bench.loads = {name: StationLoad(station=name, airtime=0, devices=devices[name]) for name in "ab"}

    count(a=6, b=5)
    bench.change("a", capacity_mbps=0.7)
    for name in "ab":
        bench.selector.pin(name)
        bench.download(10, a=0.7, b=0.7)
    bench.selector.pin(None)
    assert set(bench.download(20, a=0.7, b=0.7)) == {"b"}
    count(a=0, b=6)
    assert set(bench.download(30, a=4, b=0.7)[6:]) == {"a"}


def test_each_profile_chooses_differently():
    def choice(profile):
        rtt_ms = {"here": 100, "faster": 100, "nearer": 10}
        mbps = {"here": 20, "faster": 42, "nearer": 16}
        links = [
            link(name, capacity_mbps=mbps[name], rtt_ms=rtt_ms[name], switch_cost_s=0.3) for name in mbps
        ]
        return Bench(*links, profile=profile).download(30, noise=0, **mbps)[-1]

    assert [choice(name) for name in ("balanced", "bulk", "calls")] == ["here", "faster", "nearer"]


@pytest.mark.parametrize(("profile", "expected"), [("calls", "near"), ("balanced", "laggy")])
def test_a_call_with_enough_throughput_still_needs_a_short_round_trip(profile, expected):
    bench = Bench(link("laggy", rtt_ms=400), link("near", rtt_ms=20), profile=profile)
    assert bench.idle(10)[-1] == "laggy"
    assert [bench.tick(0.5) for _ in range(10)][-1] == expected
