import numpy as np
import pytest

from controller.compare.run import run_policy
from controller.hetnet.scenario import load_scenario
from controller.hetnet.world import World
from radio_backends.contract import Health

LTE1, AP1, RELAY = 0, 2, 8


def side_by_side(devices=2, mbps=100):
    """Devices that stand together next to ap1, have joined it, and so offer to relay."""
    scenario = load_scenario("healthy").changed(
        area={"hotspots": [{"at_m": [30, 50], "weight": 1, "sigma_m": 0}]},
        devices={"count": devices, "uniform_share": 0},
        demand={"off_s": 0, "mbps": [mbps], "weights": [1]},
        lte={"metered": True},
        relay={"neighbours": 1},
    )
    world = World(scenario, seed=1)
    world.step([AP1] * devices)
    return world


def test_relaying_costs_the_neighbour_airtime():
    world = side_by_side()
    assert world.observe().renewed[:, RELAY].all()
    world.step([AP1, RELAY])
    # The host's radio splits its time evenly, and each of the guest's bytes crosses the air twice.
    assert world.step([AP1, RELAY]).throughput_mbps.tolist() == pytest.approx([94 / 2, 94 / 4])
    assert world.observe().health[:, RELAY].tolist() == [Health.DOWN, Health.DEGRADED]


def test_two_devices_that_pick_each_other_get_nothing_and_stop_offering():
    world = side_by_side()
    assert not world.step([RELAY, RELAY]).throughput_mbps.any()
    assert (world.observe().health[:, RELAY] == Health.DOWN).all()


def test_a_neighbour_on_a_metered_link_is_a_metered_link():
    world = side_by_side(mbps=1)
    world.step([LTE1, AP1])
    assert world.observe().metered[:, RELAY].tolist() == [False, True]


def test_a_column_in_use_never_changes_neighbour():
    world, rng = World(load_scenario("hole"), seed=2), np.random.default_rng(0)
    for _ in range(40):
        before = world.relays.device.copy()
        links = (rng.random(world.phy_mbps.shape) * (world.phy_mbps > 0)).argmax(axis=1)
        world.step(links)
        changed = (world.relays.device != before) & (world.relays.device >= 0)
        seen = world.observe()
        assert seen.renewed[:, RELAY:][changed].all()
        assert not (seen.renewed & seen.in_use()).any()


@pytest.mark.parametrize("policy", ["learner", "central"])
def test_relaying_rescues_devices_in_a_coverage_hole(policy):
    hole = load_scenario("hole", duration_s=150)
    alone = run_policy(hole.changed(relay={"neighbours": 0}), policy, seed=1).metrics
    helped = run_policy(hole, policy, seed=1).metrics
    assert helped["starved_s_per_h"] < alone["starved_s_per_h"] / 3
    assert helped["relayed_share"] > alone["relayed_share"] == 0
