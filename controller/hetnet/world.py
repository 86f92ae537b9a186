"""The simulated network, one second at a time, for all devices at once."""

import numpy as np

from agent.errors import UserError
from agent.selection.observation import NO_LINK, Bools, Floats, Ints, Observation
from controller.hetnet.broadcasts import FIELDS, Broadcaster, load_messages
from controller.hetnet.metrics import Outcome
from controller.hetnet.people import Bursts, Movement
from controller.hetnet.relay import NOBODY, Neighbours, relayed_shares
from controller.hetnet.scenario import Scenario
from controller.hetnet.sharing import airtime_for, station_shares, totals
from controller.hetnet.stations import Backhauls, Channels, place_stations, setting_of_each
from radio_backends.contract import Health, Rat
from radio_backends.load import StationLoad


class World:
    """Call `observe`, choose a column for each device, and `step`.

    The columns are the stations, then the neighbours that relay. Movement, demand, shadowing, outages
    and broadcasts each have a random stream that no choice affects, so all policies meet the same world.
    The attributes hold the truth about the coming second, which no device could know.
    """

    def __init__(self, scenario: Scenario, seed: int) -> None:
        layout, movement, demand, channels, outages, broadcasts = np.random.default_rng(seed).spawn(6)
        self.scenario = scenario
        self.devices = scenario.devices.count
        self.now_s = 0.0
        self.stations = place_stations(scenario, layout)
        self._bursts = Bursts(scenario.demand, self.devices, demand)
        self._seconds = Channels(scenario, self.stations, channels).seconds(Movement(scenario, movement))
        self._backhauls = Backhauls(self.stations, outages)
        self._broadcaster = Broadcaster(scenario.broadcasts, self.stations, broadcasts)
        self.relays = Neighbours(scenario)
        self._describe_links()
        self._rows = np.arange(self.devices)
        self.load: Floats = np.zeros((len(FIELDS), len(self.stations)))  # the true one, of the last second
        zeros, never = np.zeros(self.devices), np.zeros(self.devices, bool)
        nowhere = np.full(self.devices, NO_LINK)
        self.last = Outcome(nowhere, zeros, zeros, never, never, never, zeros + np.nan, never, never)
        self._draw_second()

    @property
    def demand_mbps(self) -> Floats:
        return self._bursts.mbps

    @property
    def backhaul_mbps(self) -> Floats:
        return self._backhauls.mbps

    @property
    def use(self) -> Floats:
        """Per station, how full it was in the last second: airtime or backhaul, whichever is more."""
        use: Floats = np.maximum(self.load[0], self.load[3])
        return use

    @property
    def switch_cost_s(self) -> Floats:
        """Per device and column. Joining in the first second is free."""
        cost_s = self._cost_s.take(self.last.link, axis=0)
        return cost_s if self.now_s else 0 * cost_s

    def observe(self, *, loads: bool = True) -> Observation:
        last, in_range = self.last, self.phy_mbps > 0
        in_use = last.link[:, None] == self._columns
        # Only the link in use can be probed: any other looks well as long as its radio is heard.
        health = self._health * (in_range & ~(in_use & ~last.online[:, None]))
        hearing = np.where(in_range, 0.0, np.nan)  # adding it blanks what is out of range
        sinr_db = self.snr_db + hearing
        load = self._broadcaster.received(hearing if loads else self._unknown)
        return Observation(
            now_s=self.now_s,
            active=last.link.copy(),
            throughput_mbps=last.throughput_mbps.copy(),
            backlogged=last.backlogged.copy(),
            rat=self._rat,
            health=health,
            metered=self.metered.copy(),
            switch_cost_s=self.switch_cost_s,
            signal_dbm=sinr_db + self._noise_dbm,
            sinr_db=sinr_db,
            phy_mbps=self.phy_mbps + hearing,
            capacity_mbps=self._unknown.copy(),
            rtt_ms=np.where(in_use, last.rtt_ms[:, None], np.nan),
            load_airtime=load[0],
            load_devices=load[1],
            load_carried_mbps=load[2],
            load_backhaul_use=load[3],
            load_offered_mbps=load[4],
            renewed=self._renewed,
        )

    def step(self, links: Ints) -> Outcome:
        """Carries one second of traffic, each device on its column or on NO_LINK."""
        links = np.array(links, np.int64)
        demand_mbps, backhaul_mbps = self.demand_mbps, self.backhaul_mbps
        host, station, phy_mbps, share_mbps = self.carry(links)
        switched = (links != self.last.link) & (links != NO_LINK) if self.now_s else self.last.switched
        throughput_mbps = share_mbps * (1 - switched * self._cost_s[self.last.link, links])
        backlogged = share_mbps < demand_mbps * (1 - 1e-9)
        joined, relayed = phy_mbps > 0, host != self._rows
        online = joined & (backhaul_mbps[station] > 0)
        self.load = self._measure_load(station, phy_mbps, share_mbps, joined & ~relayed, backlogged)
        queue_ms = self.scenario.network.queue_ms * self.use**4
        rtt_ms = (self._rtt_ms + queue_ms)[station]
        if host is not self._rows:
            rtt_ms += relayed * self.scenario.wifi.rtt_ms
        metered = joined & self._station_metered[station]
        rtt_ms[~online] = np.nan
        self.last = Outcome(
            links, demand_mbps, throughput_mbps, backlogged, switched, online, rtt_ms, metered, relayed
        )
        self._broadcaster.send(self.load, self.devices)
        self.now_s += 1
        self._bursts.advance()
        self._backhauls.advance(self.now_s)
        self._draw_second()
        return self.last

    def carry(self, links: Ints) -> tuple[Ints, Ints, Floats, Floats]:
        """What these choices would give, per device: its host, station, rate there, and share in Mbit/s."""
        rows, stations = self._rows, len(self.stations)
        direct = (links >= 0) & (links < stations)
        station = links * direct
        phy_mbps = self.phy_mbps[rows, station] * direct
        guest = links >= stations
        if not np.count_nonzero(guest):
            share_mbps = station_shares(station, self.demand_mbps, phy_mbps, self.backhaul_mbps)
            return rows, station, phy_mbps, share_mbps
        hop_mbps = self.phy_mbps[rows, links] * guest
        host = np.where(hop_mbps > 0, self.relays.device[rows, (links - stations) * guest], rows)
        # A host that is not on a station has a rate of 0 there, and so have its guests.
        station, phy_mbps = station[host], phy_mbps[host]
        wanted_mbps = self.demand_mbps * (phy_mbps > 0)
        share_mbps = relayed_shares(host, hop_mbps, station, wanted_mbps, phy_mbps, self.backhaul_mbps)
        return host, station, phy_mbps, share_mbps

    def load_messages(self) -> list[StationLoad]:
        """What the stations now say about the last second: late or false if the scenario has it so."""
        return load_messages(self.stations, self._broadcaster.sent)

    def neighbours(self, device: int) -> Ints:
        """The other devices within reach of this one."""
        near = np.hypot(*(self.positions_m - self.positions_m[device]).T) <= self.scenario.relay.range_m
        near[device] = False
        return np.flatnonzero(near)

    def limit_backhaul(self, station: str, mbps: float | None) -> None:
        """Throttles a station from now on. 0 fails it, and None lifts the limit."""
        names = self.link_names[: len(self.stations)]
        if station not in names:
            raise UserError(f"no station is named {station!r}; there are {', '.join(names)}")
        self._backhauls.limit(names.index(station), np.inf if mbps is None else max(0, mbps))

    def _describe_links(self) -> None:
        scenario, stations, relays = self.scenario, self.stations, self.scenario.relay.neighbours
        self.link_names = [station.name for station in stations] + [f"relay{n + 1}" for n in range(relays)]
        self._columns = np.arange(len(self.link_names))
        rat = np.array([station.rat for station in stations] + [Rat.NEIGHBOUR] * relays)
        self._rat = np.broadcast_to(rat, (self.devices, len(rat)))
        self._unknown = np.full(self._rat.shape, np.nan)
        self._health = np.where(rat == Rat.NEIGHBOUR, Health.DEGRADED, Health.UP)
        self._noise_dbm = np.append(
            setting_of_each(stations, "noise_dbm"), [scenario.wifi.noise_dbm] * relays
        )
        self._rtt_ms = setting_of_each(stations, "rtt_ms")
        self._station_metered = setting_of_each(stations, "metered") > 0
        across_s = scenario.network.handover_across_s
        within_s = np.append(setting_of_each(stations, "handover_s"), [across_s] * relays)
        cost_s = np.where(rat[:, None] == rat, within_s, across_s)
        np.fill_diagonal(cost_s, 0)
        self._cost_s: Floats = np.vstack([cost_s, np.full(len(rat), across_s)])  # the last row is NO_LINK's
        self.metered: Bools = np.tile(self._station_metered, (self.devices, 1))
        self._renewed: Bools | None = None

    def _draw_second(self) -> None:
        self.positions_m, self.snr_db, self.phy_mbps = next(self._seconds)
        if not self.scenario.relay.neighbours:
            return
        last, relays, stations = self.last, self.relays, len(self.stations)
        in_use = last.link[:, None] == self._columns[stations:]
        relays.update(self.positions_m, last.online & ~last.relayed, in_use)
        self.snr_db = np.hstack([self.snr_db, relays.snr_db])
        self.phy_mbps = np.hstack([self.phy_mbps, relays.phy_mbps])
        borrowed_metered = last.metered[relays.device] & (relays.device != NOBODY)
        self.metered = np.hstack([self.metered[:, :stations], borrowed_metered])
        self._renewed = np.hstack([np.zeros((self.devices, stations), bool), relays.renewed])

    def _measure_load(
        self, station: Ints, phy_mbps: Floats, share_mbps: Floats, associated: Bools, backlogged: Bools
    ) -> Floats:
        backhaul_mbps = self.backhaul_mbps

        def total(values: Floats | Bools) -> Floats:
            return totals(station, values, len(backhaul_mbps))

        carried_mbps, held_back = total(share_mbps), backlogged & associated
        wanting = total(held_back)
        return np.array(
            [
                np.minimum(total(airtime_for(share_mbps, phy_mbps)), 1),
                total(associated),
                carried_mbps,
                np.minimum((carried_mbps + 1e-12) / (backhaul_mbps + 1e-12), 1),  # a dead one has no room
                total(share_mbps * held_back) / np.where(wanting, wanting, np.nan),
            ]
        )
