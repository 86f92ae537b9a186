import itertools

import numpy as np

from controller.compare.run import run_policy
from controller.compare.search import Problem, improve, utility
from controller.hetnet.scenario import load_scenario
from controller.hetnet.sharing import station_shares


def random_problem(rng, devices, stations):
    phy_mbps = rng.choice([0, 9.4, 19, 38, 75, 94], (devices, stations))
    kept = rng.choice([0.9, 1], (devices, stations))
    return Problem(
        rng.choice([2.0, 8, 25], devices), phy_mbps, kept, rng.choice([0, 5, 20, 50, 1000.0], stations)
    )


def worths(problem, assignments):
    """By the world's own sharing, with a separate set of stations for each assignment."""
    (count, devices), stations = assignments.shape, len(problem.backhaul_mbps)
    links = np.arange(devices), assignments
    mbps = station_shares(
        (assignments + stations * np.arange(count)[:, None]).ravel(),
        np.tile(problem.demand_mbps, count),
        problem.phy_mbps[links].ravel(),
        np.tile(problem.backhaul_mbps, count),
    )
    return utility(mbps.reshape(count, devices) * problem.kept[links]).sum(axis=1)


def test_the_search_is_close_to_brute_force_from_any_start():
    rng, shares = np.random.default_rng(0), []
    for devices, stations in [(1, 3), (4, 1), (8, 2), (7, 3), (6, 4)] * 30:
        problem = random_problem(rng, devices, stations)
        best = worths(problem, np.array(list(itertools.product(range(stations), repeat=devices)))).max()
        found = improve(problem, rng.integers(stations, size=devices), np.arange(0), rng)
        shares.append((worths(problem, found[None])[0] + 1e-9) / (best + 1e-9))
    assert np.mean(shares) > 0.998
    assert min(shares) > 0.95
    assert np.mean(np.array(shares) > 1 - 1e-6) > 0.95


def test_with_many_devices_every_call_helps():
    rng = np.random.default_rng(1)
    problem, plans = random_problem(rng, 120, 10), [rng.integers(10, size=120)]
    for _ in range(3):
        plans.append(improve(problem, plans[-1], np.arange(5), rng))
    assert (np.diff(worths(problem, np.array(plans))) > 0).all()


def test_central_beats_what_a_device_can_do():
    scenario = load_scenario("hetnet", duration_s=150)
    central, *others = (run_policy(scenario, name, 4).metrics for name in ("central", "learner", "max-sinr"))
    assert all(central["mbps"] > other["mbps"] for other in others)
