"""How a station divides what it has."""

import numpy as np

from agent.selection.observation import Bools, Floats, Ints


def totals(group: Ints, values: Floats | Bools, groups: int) -> Floats:
    return np.bincount(group, values, groups)  # type: ignore[return-value]  # with weights it gives floats


def fair_shares(group: Ints, wanted: Floats, capacity: Floats) -> Floats:
    """Max-min fair shares of each group's capacity: small wants are met, and the rest get equal parts."""
    if not np.count_nonzero(totals(group, wanted, len(capacity)) > capacity):
        return wanted
    order = np.lexsort((wanted, group))
    groups, wants = group[order], wanted[order]
    before = wants.cumsum() - wants
    given = before - before[groups.searchsorted(groups)]
    waiting = groups.searchsorted(groups, side="right") - np.arange(len(groups))
    # What each would get if all smaller wants were met in full; the largest such offer is the water level.
    level = np.zeros(len(capacity))
    np.maximum.at(level, groups, (capacity[groups] - given) / waiting)
    return np.minimum(wanted, level[group])


def station_shares(station: Ints, wanted_mbps: Floats, phy_mbps: Floats, backhaul_mbps: Floats) -> Floats:
    """Each device's throughput, when its station shares out first airtime, then backhaul."""
    airtime = fair_shares(station, airtime_for(wanted_mbps, phy_mbps), np.ones(len(backhaul_mbps)))
    return fair_shares(station, np.minimum(airtime * phy_mbps, wanted_mbps), backhaul_mbps)


def airtime_for(mbps: Floats, phy_mbps: Floats) -> Floats:
    """The share of a second that this rate takes. A link with no rate takes none."""
    return mbps / np.where(phy_mbps, phy_mbps, np.inf)
