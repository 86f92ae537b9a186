from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from agent.usage.meter import Meter
from agent.usage.totals import MAX_LINKS, Totals
from radio_backends.contract import Health, Link, Rat, Sample

UP, DOWN = Health.UP, Health.DOWN


def link(name, health=UP, **facts):
    return Link(name, name, Rat.OTHER, health, **{"interface": name} | facts)


def measure(*samples, by_agent=True, times_s=None):
    meter, totals = Meter(longest_gap_s=60), Totals()
    for now_s, (active, *links) in zip(times_s or range(len(samples)), samples, strict=True):
        meter.add(totals, Sample(tuple(links), active), now_s, by_agent=by_agent)
    return totals


FAILOVER = (
    ("eth0", link("eth0"), link("wwan0")),
    ("eth0", link("eth0", DOWN), link("wwan0")),
    ("wwan0", link("eth0", DOWN), link("wwan0")),
    ("wwan0", link("eth0"), link("wwan0")),
    ("eth0", link("eth0"), link("wwan0")),
)


def test_leaving_a_dead_link_is_an_outage_avoided_and_going_back_is_not():
    totals = measure(*FAILOVER, times_s=[0, 10, 10.5, 40, 50])
    assert (totals.outages_avoided, totals.switches, totals.watched_s) == (1, 2, 50)
    assert (totals.offline_s, totals.avoidable_offline_s) == (0.5, 0.5)
    assert (totals.links["eth0"].active_s, totals.links["eth0"].down_s) == (10.5, 30)
    assert totals.links["wwan0"].active_s == 39.5


def test_the_agent_takes_no_credit_for_what_the_system_did():
    totals = measure(*FAILOVER, by_agent=False)
    assert (totals.outages_avoided, totals.switches) == (0, 2)


def test_a_link_that_was_unplugged_counts_as_dead():
    totals = measure(("usb0", link("usb0"), link("eth0")), (None, link("eth0")), ("eth0", link("eth0")))
    assert (totals.outages_avoided, totals.offline_s) == (1, 1)


def test_moving_between_dead_links_avoids_nothing():
    dead = link("a", DOWN), link("b", DOWN)
    totals = measure(("a", *dead), ("b", *dead), ("b", *dead))
    assert (totals.outages_avoided, totals.offline_s, totals.avoidable_offline_s) == (0, 2, 0)


def test_time_when_nobody_looked_is_not_counted():
    assert measure(*[("a", link("a"))] * 4, times_s=[0, 1, 5000, 5002]).watched_s == 3


def test_bytes_count_from_the_first_sample_on_spare_links_too_and_across_a_counter_reset():
    counts = [(9000, 500), (9100, 700), (9100, 30)]
    totals = measure(
        *[("a", link("a", carried_bytes=a), link("b", carried_bytes=b, metered=True)) for a, b in counts]
    )
    assert (totals.links["a"].carried_bytes, totals.links["a"].metered_bytes) == (100, 0)
    assert (totals.links["b"].carried_bytes, totals.links["b"].metered_bytes) == (230, 230)


def test_access_points_on_one_radio_do_not_count_its_bytes_twice():
    def radio(count):
        return [link(name, interface="wlan0", carried_bytes=count) for name in ("home", "cafe")]

    totals = measure(("home", *radio(0)), ("home", *radio(70)), ("cafe", *radio(100)))
    assert {name: each.carried_bytes for name, each in totals.links.items()} == {"home": 70, "cafe": 30}


def test_cache_counters_are_counted_once():
    meter, totals = Meter(60), Totals()
    for counters in ({"peer_bytes": 5}, {"peer_bytes": 5}, {}, {"peer_bytes": 8, "origin_bytes": 2}):
        meter.add_cache(totals, counters)
    assert (totals.local_bytes, totals.peer_bytes, totals.origin_bytes) == (0, 8, 2)


@given(st.lists(st.tuples(st.integers(0, 60), st.sampled_from(Health)), min_size=1, max_size=80))
def test_time_on_links_adds_up_however_many_there_are(steps):
    totals = measure(*[(f"ap{number}", link(f"ap{number}", health)) for number, health in steps])
    assert len(totals.links) <= MAX_LINKS + 1
    assert sum(each.active_s for each in totals.links.values()) == approx(len(steps) - 1)
    assert totals.avoidable_offline_s <= totals.offline_s <= totals.watched_s == len(steps) - 1
