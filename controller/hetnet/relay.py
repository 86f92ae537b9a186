"""Neighbours as links. Only a device that is itself on a station relays, so there can be no loop."""

import numpy as np

from agent.selection.observation import Bools, Floats, Ints
from controller.hetnet.radio import WIFI_RATES, mean_snr_db
from controller.hetnet.scenario import Scenario
from controller.hetnet.sharing import airtime_for, fair_shares, station_shares, totals

NOBODY = -1


class Neighbours:
    """Which neighbour stands behind each of a device's relay columns, and the hop to it."""

    def __init__(self, scenario: Scenario) -> None:
        self._range_m, self._wifi = scenario.relay.range_m, scenario.wifi
        shape = (scenario.devices.count, scenario.relay.neighbours)
        self.device: Ints = np.full(shape, NOBODY)
        self.renewed: Bools = np.zeros(shape, bool)
        self.snr_db: Floats = np.zeros(shape)
        self.phy_mbps: Floats = np.zeros(shape)

    def update(self, at_m: Floats, offering: Bools, in_use: Bools) -> None:
        """Keeps each neighbour while it is near and offers, and fills free columns with the nearest."""
        kept = (self.device != NOBODY) & offering[self.device] & (self._distance_m(at_m) <= self._range_m)
        self.device = np.where(kept, self.device, NOBODY)
        # A column in use stays empty, or its device would change neighbour without a handover.
        free = ~kept & ~in_use
        self.renewed = np.zeros_like(free)
        rows = np.arange(len(at_m))
        for candidate in self._nearest(at_m, offering).T:
            new = (
                (candidate != NOBODY) & (candidate != rows) & (self.device != candidate[:, None]).all(axis=1)
            )
            taking = (new & free.any(axis=1)).nonzero()[0]
            place = taking, free[taking].argmax(axis=1)
            self.device[place], self.renewed[place], free[place] = candidate[taking], True, False
        self.snr_db = mean_snr_db(self._wifi, self._distance_m(at_m))
        self.phy_mbps = self._wifi.peak_mbps * WIFI_RATES.share_at(self.snr_db) * (self.device != NOBODY)

    def _distance_m(self, at_m: Floats) -> Floats:
        apart_m = at_m[self.device] - at_m[:, None]
        return np.hypot(apart_m[..., 0], apart_m[..., 1])

    def _nearest(self, at_m: Floats, offering: Bools) -> Ints:
        from scipy.spatial import KDTree  # slow to import, and most scenarios never relay

        hosts = offering.nonzero()[0]
        ranks = list(range(1, self.device.shape[1] + 2))  # one more, since a host finds itself
        _, found = KDTree(at_m[hosts]).query(at_m, ranks, distance_upper_bound=self._range_m)
        nearest: Ints = np.append(hosts, NOBODY)[found]
        return nearest


def relayed_shares(
    host: Ints, hop_mbps: Floats, station: Ints, wanted_mbps: Floats, phy_mbps: Floats, backhaul_mbps: Floats
) -> Floats:
    """Each device's throughput when some go through a `host`; the others are their own.

    A host's one radio must receive a guest's bytes and send them on, and the station gives the host a
    single share for itself and its guests.
    """
    devices, ones = len(host), np.ones(len(host))
    seconds_per_mbit = airtime_for(ones, phy_mbps) + airtime_for(ones, hop_mbps)
    radio_time = fair_shares(host, wanted_mbps * seconds_per_mbit, ones)
    passable_mbps = np.minimum(airtime_for(radio_time, seconds_per_mbit), wanted_mbps)
    host_mbps = station_shares(station, totals(host, passable_mbps, devices), phy_mbps, backhaul_mbps)
    return fair_shares(host, passable_mbps, host_mbps)
