"""All that is known about one uplink."""

import math
import time
from collections import deque
from dataclasses import replace

from radio_backends.contract import Health, Link, Rat
from radio_backends.netlink.allowance import Allowance
from radio_backends.netlink.evidence import FINE, Verdict
from radio_backends.netlink.hardware import identify
from radio_backends.netlink.interfaces import hardware_address
from radio_backends.netlink.messages import Netlink
from radio_backends.netlink.meter import HISTORY_S, Meter
from radio_backends.netlink.prober import Prober
from radio_backends.netlink.settings import LinkSettings
from radio_backends.netlink.targets import Targets
from radio_backends.netlink.topology import Uplink
from radio_backends.netlink.trust import Trust
from radio_backends.netlink.watch import Court, Watch

# What an idle link's probes may cost in a day, by whether it is in use.
IDLE_BYTES_A_DAY = {True: 800_000, False: 200_000}
# How much later than usual a probe may be. Radios pause to scan, and doze.
WIRED_MARGIN_S, RADIO_MARGIN_S = 0.12, 0.2
STALL_MARGIN_S = 0.035
CAPACITY_FRESH_S = 600.0
SWITCH_COST_S = 0.3  # the route moves at once, but programs reconnect and start slowly
NO_CARRIER, NO_ROUTE = Verdict(Health.DOWN, "no carrier"), Verdict(Health.DOWN, "no default route")
NOT_PROBED = Verdict(Health.DOWN, "not probed yet")
NO_TARGET = Verdict(Health.DOWN, "no probe target has an address of its IP version")


class LinkState:
    def __init__(self, uplink: Uplink, settings: LinkSettings, targets: Targets, court: Court) -> None:
        self.name, self.uplink = uplink.interface.name, uplink
        self._settings, self._targets, self._court = settings, targets, court
        self.hardware = identify(uplink.interface)
        self.meter, self.allowance, self.trust = Meter(), Allowance(time.monotonic()), Trust()
        self.watches: dict[int, Watch] = {}
        self.is_active = self.is_barred = self.was_fine = False
        self.marks: dict[str, bool] = {}  # who says that it is metered
        self.held: Verdict | None = None  # the verdict that stands while its radio roams
        self.capacity_mbps: float | None = None
        self.capacity_s = -math.inf
        self._full_mbps: deque[float] = deque(maxlen=30)  # the last rates at which it had a queue
        self._afresh_s = -math.inf  # the meter's history from before this is another access point's
        self._gateway_mac: bytes | None = None

    @property
    def is_metered(self) -> bool:
        if self._settings.metered is not None:
            return self._settings.metered
        return self.hardware.rat is Rat.CELLULAR or any(self.marks.values())

    @property
    def main_watch(self) -> Watch | None:
        """That of IPv4 where it can be probed, since few networks are whole without it."""
        return next((watch for watch in self.watches.values() if watch.prober.endpoints()), None)

    @property
    def stall_s(self) -> float:
        """How long a connection may wait for an answer before the link is suspected."""
        known = (watch.prober.round_trip for watch in self.watches.values())
        return max((each.limit_s(STALL_MARGIN_S) for each in known if each), default=STALL_MARGIN_S)

    def follow(self, uplink: Uplink) -> None:
        earlier, self.uplink = self.uplink, uplink
        if uplink.interface.index != earlier.interface.index:
            self.hardware = identify(uplink.interface)
        ways = uplink.ways if uplink.interface.carrier else {}
        watches, self.watches = self.watches, {}
        for family, way in ways.items():
            if family in watches and watches[family].prober.way.hop == way.hop:
                self.watches[family] = watches.pop(family)
                self.watches[family].prober.way = way
            else:
                margin_s = RADIO_MARGIN_S if self.hardware.rat in (Rat.WIFI, Rat.CELLULAR) else WIRED_MARGIN_S
                prober = Prober(way, self._targets, self.meter, self.allowance, margin_s)
                self.watches[family] = Watch(prober, self.meter, self.allowance, self._court)
        for watch in watches.values():
            watch.stop()

    def stop(self) -> None:
        for watch in self.watches.values():
            watch.stop()
        self.watches = {}

    def start_afresh(self) -> None:
        self.stop()
        self.trust, self.was_fine, self._afresh_s = Trust(), False, time.monotonic()
        self._forget_capacity()
        self.follow(self.uplink)

    def tick(self, now_s: float, *, is_offline: bool) -> None:
        self.allowance.fill(now_s, self.meter.total_bytes, metered=self.is_metered)
        if not (self.is_barred or self.held):
            for watch in self.watches.values():
                watch.metered, watch.probation_s = self.is_metered, self.trust.probation_left_s(now_s)
                watch.tick(now_s, IDLE_BYTES_A_DAY[self.is_active] / len(self.watches), is_offline=is_offline)

    def verdict(self) -> Verdict:
        """Of this link alone, as it is now."""
        if self.held:
            return self.held
        if not self.watches:
            return NO_ROUTE if self.uplink.interface.carrier else NO_CARRIER
        if not (watch := self.main_watch):
            return NO_TARGET
        if watch.verdict is None:
            return FINE if self.is_active else NOT_PROBED  # traffic does not leave for want of a first probe
        if (
            watch.verdict.portal is None
            and not watch.is_fine
            and any(w.is_fine for w in self.watches.values())
        ):
            return Verdict(Health.DEGRADED, f"IPv4: {watch.verdict.problem}")
        return watch.verdict

    def verdict_for(self, family: int) -> Verdict:
        watch = self.watches.get(family)
        return watch.verdict if watch and watch.verdict and not self.held else self.verdict()

    def is_backlogged(self, now_s: float) -> bool:
        """Whether the link's bottleneck, and not the programs, sets the pace."""
        if now_s - self._afresh_s < HISTORY_S or not self.meter.is_sustained():
            return False
        carried_mbps = self.meter.throughput_mbps()
        if any(sum(watch.prober.queued) >= 3 for watch in self.watches.values()):
            self._full_mbps.append(carried_mbps)
            return True
        # Some bottlenecks drop and never queue. Loss far below the known rate is only noise.
        return now_s - self.meter.strained_s < 1 and carried_mbps >= max(self._full_mbps, default=0) * 0.7

    def _forget_capacity(self) -> None:
        self.capacity_mbps, self.capacity_s = None, -math.inf
        self._full_mbps.clear()

    def learn_network(self, kernel: Netlink) -> None:
        way = next(iter(self.uplink.ways.values()), None)
        if way and way.hop.gateway and (mac := hardware_address(kernel, way.hop.index, way.hop.gateway)):
            if self._gateway_mac not in (None, mac):
                self._forget_capacity()
            self._gateway_mac = mac

    def _network(self) -> str:
        kind, mac = self.hardware.rat.name.lower(), self._gateway_mac
        way = next(iter(self.uplink.ways.values()), None)
        if self.hardware.serial:
            return f"{kind}:{self.hardware.serial}"
        if mac and any(mac) and not mac[0] & 0x02:  # phones and virtual machines make theirs up each time
            return f"{kind}:{mac.hex(':')}"
        return f"{kind}:{way.hop.gateway if way and way.hop.gateway else self.name}"

    def describe(self, verdict: Verdict) -> Link:
        way, watch = next(iter(self.uplink.ways.values()), None), self.main_watch
        counters = self.meter.counters
        details: dict[str, str | float] = {
            "gateway": str(way.hop.gateway or "") if way else "",
            "probe_bytes": self.allowance.spent_bytes,
        }
        for family, each in self.watches.items():
            details[f"ipv{family}"] = (each.verdict.problem or "up") if each.verdict else "not probed"
        # A quiet device gauges nothing, so an old, low figure would keep it off this link for ever.
        is_current = self.is_active or time.monotonic() - self.capacity_s <= CAPACITY_FRESH_S
        link = Link(
            name=self.name,
            network=self._network(),
            rat=self.hardware.rat,
            health=verdict.health,
            problem=verdict.problem,
            metered=self.is_metered,
            switch_cost_s=0.0 if self.is_active else SWITCH_COST_S,
            interface=self.name,
            station=self._gateway_mac.hex(":") if self._gateway_mac else None,
            capacity_mbps=self.capacity_mbps if is_current else None,
            throughput_mbps=self.meter.throughput_mbps() if self.is_active else None,
            carried_bytes=counters.received_bytes + counters.sent_bytes if counters else None,
            details=details,
        )
        if watch and watch.prober.round_trip and verdict.health > Health.DOWN:
            return replace(link, rtt_ms=watch.prober.rtt_s * 1000, loss=watch.prober.loss)
        return link
