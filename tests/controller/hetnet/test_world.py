from dataclasses import asdict

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from agent.selection.observation import NO_LINK
from controller.hetnet.metrics import Metrics
from controller.hetnet.scenario import load_scenario
from controller.hetnet.sharing import fair_shares
from controller.hetnet.world import World
from radio_backends.contract import Health

HETNET = load_scenario("hetnet")
#: Everyone stands next to ap1, always wants 25 Mbit/s, and is alone with nothing that fails.
ROOM = load_scenario("healthy").changed(
    area={"hotspots": [{"at_m": [30, 50], "weight": 1, "sigma_m": 0}]},
    devices={"count": 2, "uniform_share": 0},
    demand={"off_s": 0, "mbps": [25], "weights": [1]},
    wifi={"shadowing_db": 0, "jitter_db": 0},
)
LTE1, AP1, AP2 = 0, 2, 3


def any_links(world, rng):
    return rng.integers(NO_LINK, len(world.link_names), world.devices)


@given(st.lists(st.tuples(st.integers(0, 2), st.floats(0, 50)), min_size=1), st.floats(0, 60))
def test_shares_are_max_min_fair(wants, limit):
    group, wanted = map(np.array, zip(*wants, strict=True))
    capacity = np.array([limit, 10, 0])
    shares = fair_shares(group, wanted, capacity)
    for index in set(group):
        got, asked = shares[group == index], wanted[group == index]
        assert got.sum() == pytest.approx(min(asked.sum(), capacity[index]), abs=1e-9)
        np.testing.assert_allclose(got, np.minimum(asked, got.max()), atol=1e-9)


@given(st.sampled_from(["hetnet", "sparse", "vehicle", "hole"]), st.integers(1, 80), st.integers(0, 2**32))
def test_no_station_gives_more_than_it_has_and_no_device_gets_more_than_it_asks(name, devices, seed):
    world, rng = World(load_scenario(name, devices=devices), seed), np.random.default_rng(seed)
    rows, stations = np.arange(devices), len(world.stations)
    for _ in range(8):
        links = any_links(world, rng)
        phy, backhaul, demand = world.phy_mbps, world.backhaul_mbps, world.demand_mbps
        hosts = np.column_stack([np.tile(rows[:, None], stations), world.relays.device])[rows, links]
        mbps = world.step(links).throughput_mbps
        assert ((mbps >= 0) & (mbps <= demand)).all()
        served = mbps > 0
        mbps, host, link = mbps[served], hosts[served], links[served]
        station = links[host]
        assert ((station >= 0) & (station < stations)).all(), "every path ends at a station within one hop"
        airtime = mbps / phy[host, station]
        assert (np.bincount(station, mbps, stations) <= backhaul + 1e-9).all()
        assert (np.bincount(station, airtime) <= 1 + 1e-9).all()
        forwarding = (link >= stations) * mbps / phy[rows[served], link]
        assert (np.bincount(host, airtime + forwarding) <= 1 + 1e-9).all()


def history(seed, choices_seed):
    scenario = load_scenario("hole", devices=12).changed(wifi={"outage_every_s": 20, "outage_s": 5})
    world, rng = World(scenario, seed), np.random.default_rng(choices_seed)
    truth, outcomes = [], []
    for _ in range(60):
        truth.append([world.positions_m, world.demand_mbps, world.backhaul_mbps, world.snr_db[:, :8]])
        outcomes.append([asdict(world.observe()), asdict(world.step(any_links(world, rng)))])
    return truth, outcomes


def test_a_seed_fixes_the_world_whatever_the_devices_choose():
    first = history(seed=1, choices_seed=1)
    np.testing.assert_equal(history(seed=1, choices_seed=1), first)
    np.testing.assert_equal(history(seed=1, choices_seed=2)[0], first[0])
    assert not np.array_equal(history(seed=2, choices_seed=1)[0][-1][0], first[0][-1][0])


def test_the_world_has_the_statistics_that_its_file_states():
    world, demand, dead, idle = World(HETNET, seed=3), [], [], np.full(48, NO_LINK)
    assert sorted(station.backhaul_mbps for station in world.stations[2:]) == [0.1, 5, 20, 50, 100, 100]
    for _ in range(3600):
        before_m = world.positions_m
        demand.append(world.step(idle).demand_mbps)
        dead.append(world.backhaul_mbps == 0)
        assert np.hypot(*(world.positions_m - before_m).T).max() <= 1.2 + 1e-9
    on = np.array(demand) > 0
    assert np.mean(demand) == pytest.approx(4.5, rel=0.06)
    assert np.mean(on[1:] != on[:-1]) == pytest.approx(1 / 30, rel=0.06)
    assert not np.any(dead, axis=0)[:2].any()
    assert 0.02 < np.mean(np.array(dead)[:, 2:]) < 0.12


def test_a_dead_backhaul_shows_only_to_those_who_use_it():
    failing, working = World(ROOM, seed=1), World(ROOM, seed=1)
    failing.limit_backhaul("ap1", 0)
    for world in failing, working:
        world.step([AP1, LTE1])
    seen, otherwise = asdict(failing.observe(loads=False)), asdict(working.observe(loads=False))
    assert (seen["health"][0, AP1], seen["throughput_mbps"][0]) == (Health.DOWN, 0)
    for field in seen.keys() - {"now_s", "renewed"}:
        np.testing.assert_equal(seen[field][1], otherwise[field][1])
    failing.limit_backhaul("ap1", None)
    assert failing.step([AP1, LTE1]).throughput_mbps[0] == 25


def test_a_backlogged_device_cannot_tell_how_much_it_wants():
    views = []
    for mbps in 25, 50:
        world = World(ROOM.changed(demand={"mbps": [mbps]}), seed=1)
        world.limit_backhaul("ap1", 10)
        world.step([AP1, AP1])
        views.append(asdict(world.observe()))
    np.testing.assert_equal(*views)
    assert views[0]["backlogged"].all()
    load = world.load_messages()[AP1]
    assert (load.devices, load.carried_mbps, load.offered_mbps, load.backhaul_use) == (2, 10, 5, 1)


def test_handovers_cost_service_and_are_counted_per_device():
    world, metrics = World(ROOM.changed(demand={"mbps": [1]}), seed=1), Metrics(2)
    for link, mbps in (AP1, 1), (AP2, 0.7), (LTE1, 0.5), (1, 0.9), (1, 1), (NO_LINK, 0):
        metrics.add(outcome := world.step([link, AP1]))
        assert outcome.throughput_mbps.tolist() == pytest.approx([mbps, 1])
    mover = metrics.summary([0])
    assert (mover["mbps"], mover["switches_per_min"], mover["starved_s_per_h"]) == pytest.approx(
        (4.1 / 6, 30, 600)
    )
    assert metrics.summary([False, True])["switches_per_min"] == metrics.summary([])["mbps"] == 0


def heard_after(steps, **broadcasts):
    world = World(ROOM.changed(broadcasts=broadcasts), seed=1)
    for links in steps:
        world.step(links)
    return world.observe().load_devices[0, AP1]


def test_broadcasts_can_be_missing_stale_or_false():
    steps = [[AP1, LTE1], [AP1, LTE1], [AP1, AP1]]
    assert heard_after(steps) == 2
    assert np.isnan(heard_after(steps, heard_share=0))
    assert heard_after(steps, delay_s=1) == 1
    assert heard_after(steps, false_share=1) == 0


@pytest.mark.parametrize("lie", ["idle", "full", "noise"])
def test_even_a_lie_is_a_valid_message(lie):
    world = World(HETNET.changed(broadcasts={"false_share": 1, "lie": lie}), seed=1)
    world.step(world.phy_mbps.argmax(axis=1))
    assert [load.station for load in world.load_messages()] == world.link_names
