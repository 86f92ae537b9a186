"""The `central` bound: a planner that sees every demand, rate and outage of the coming second."""

import numpy as np

from agent.selection.observation import NO_LINK, Ints
from controller.compare.search import Problem, improve, utility
from controller.hetnet.world import World

HORIZON_S = 2  # a handover's cost is spread over this long, as its gain outlasts one second


def plan(world: World, rng: np.random.Generator) -> Ints:
    stations, last = len(world.stations), world.last
    rows, demand_mbps = np.arange(world.devices), world.demand_mbps
    phy_mbps, backhaul_mbps = world.phy_mbps[:, :stations], world.backhaul_mbps
    alone_mbps = np.minimum(phy_mbps, backhaul_mbps)
    current = last.link.clip(0, stations - 1)
    stays = (current == last.link) & (alone_mbps[rows, current] > 0)
    links = np.where(stays, current, alone_mbps.argmax(axis=1))
    reachable = alone_mbps.any(axis=1)
    if world.now_s == 0:
        # With far more devices than fit, the search moves too few at a time to make up for a poor start.
        starts = links, world.snr_db[:, :stations].argmax(axis=1)
        links = max(starts, key=lambda start: world.carry(start)[3].sum())

    busy = ((demand_mbps > 0) & reachable).nonzero()[0]
    short = world.carry(links)[3][busy] < demand_mbps[busy] * (1 - 1e-9)
    if short.any():
        kept = 1 - world.switch_cost_s[busy, :stations] / HORIZON_S
        changed = ~stays[busy] | (demand_mbps[busy] != last.demand_mbps[busy])
        problem = Problem(demand_mbps[busy], phy_mbps[busy], kept, backhaul_mbps)
        links[busy] = improve(problem, links[busy], (changed & short).nonzero()[0], rng)
    links[~reachable] = NO_LINK
    if world.scenario.relay.neighbours:
        _relay_the_stranded(world, links, (~reachable & (demand_mbps > 0)).nonzero()[0])
    return links


def _relay_the_stranded(world: World, links: Ints, stranded: Ints) -> None:
    """Gives each device that no station reaches the neighbour that does most for all, one after another."""
    stations, kept = len(world.stations), 1 - world.switch_cost_s / HORIZON_S
    rows = np.arange(world.devices)

    def worth(device: int, link: int) -> float:
        links[device] = link
        return float(utility(world.carry(links)[3] * kept[rows, links]).sum())

    for device in stranded.tolist():
        offered = (stations + world.phy_mbps[device, stations:].nonzero()[0]).tolist()
        if offered:
            links[device] = max(offered, key=lambda link: worth(device, link))
