"""One Wi-Fi interface: keeps its readings fresh, scans when that is worth it, and roams."""

import asyncio
import errno
import time
from contextlib import suppress

from radio_backends.contract import Health
from radio_backends.errors import BackendError
from radio_backends.system_bus import SystemBus
from radio_backends.waiting import at_most, pause
from radio_backends.wifi import roaming
from radio_backends.wifi.constants import Cmd
from radio_backends.wifi.marks import Marks
from radio_backends.wifi.neighbourhood import Neighbourhood, Rival
from radio_backends.wifi.nl80211 import AccessPoint, Nl80211
from radio_backends.wifi.owner import find_supplicant
from radio_backends.wifi.readings import Readings
from radio_backends.wifi.scanning import Need, ScanPlan
from radio_backends.wifi.supplicant import Supplicant

READ_S, NETWORKS_S = 1.0, 60.0
BETWEEN_SCANS_S = 0.25  # back on its own channel, the radio catches up
SCAN_PATIENCE_S = 1.0
JUST_HEARD_S = 2.0
FADED_DB = 10
KNOWN_CHANNELS = 4
COUNT_FRESH_S = 5.0
# A policy learns nothing from a sample that follows another sooner, and would leave a link unjudged.
MEASURE_S = 0.8


class Radio:
    def __init__(
        self, name: str, index: int, kernel: Nl80211, bus: SystemBus, marks: Marks, changed: asyncio.Event
    ) -> None:
        self.name, self.index = name, index
        self._kernel, self._bus, self._marks, self._changed = kernel, bus, marks, changed
        self.supplicant: Supplicant | None = None
        self.problem: str | None = None  # why it cannot roam
        self.around = Neighbourhood()
        self.current: AccessPoint | None = None
        self.current_heard_s = 0.0
        self.readings = Readings()
        self.scans = self.roams = self.refusals = 0
        self._need, self._plan = Need.NONE, ScanPlan()
        self._scanning: tuple[tuple[int, ...], float] | None = None  # our scan's channels, and its start
        self._scan_ended, self._wake, self._turn = asyncio.Event(), asyncio.Event(), asyncio.Lock()
        self._points_stale = True
        self._uncounted = False  # its access point's count of devices was heard before it joined
        self._networks_due_s = self._sampled_s = 0.0

    def hear_event(self, command: int | None) -> None:
        if command == Cmd.SCAN_ABORTED:
            self._scanning = None
        if command in (Cmd.NEW_SCAN_RESULTS, Cmd.SCAN_ABORTED):
            self._scan_ended.set()
        self._points_stale = True
        self._wake.set()

    def want(self, need: Need) -> None:
        if need > self._need:
            self._wake.set()
        self._need, self._sampled_s = need, time.monotonic()

    def is_counting(self, now_s: float) -> bool:
        """Whether a scan is about to renew an old count of its access point's devices."""
        counted = self.supplicant and self.current and self.current.elements.devices is not None
        stale = counted and now_s - self.current_heard_s > COUNT_FRESH_S
        return bool(stale and self._need and self._plan.is_due(now_s))

    def rivals(self) -> list[Rival]:
        return self.around.rivals(self.current, time.monotonic()) if self.current and self.supplicant else []

    async def run(self) -> None:
        while True:
            async with self._turn:
                await self.read()
                scanned = await self._scan_if_worth_it()
            await (asyncio.sleep(BETWEEN_SCANS_S) if scanned else pause(self._wake, READ_S))

    async def read(self) -> None:
        before, offered = self.current, len(self.rivals())
        now_s, stale, self._points_stale = time.monotonic(), self._points_stale, False
        peers = await asyncio.to_thread(self._kernel.peers, self.index)
        # Some firmware roams without a word.
        if stale or (before and all(peer.mac != before.bssid for peer in peers)):
            await self._read_access_points()
        elif now_s >= self._networks_due_s:
            await self._read_networks()
        bssid = self.current and self.current.bssid
        if moved := (before and before.bssid) != bssid:
            self.readings = Readings()
        self.readings.note_peer(next((peer for peer in peers if peer.mac == bssid), None))
        if now_s >= self.readings.survey_due_s:
            self.readings.note_survey(await asyncio.to_thread(self._kernel.survey, self.index), now_s)
        found = len(self.rivals()) > offered
        if moved or (found and self._need is Need.ANY):
            self._changed.set()
        elif found:
            asyncio.get_running_loop().call_later(self._sampled_s + MEASURE_S - now_s, self._changed.set)

    async def prepare(self, rival: Rival) -> AccessPoint:
        """The access point as it is now. It must still be there before the old one is given up for it."""
        point = rival.heard.point
        async with self._turn:
            await self._scan_for(point)
        if not (heard := self.around.heard.get(point.bssid)):
            raise BackendError(f"{point.bssid} is out of reach")
        if (point.signal_dbm or 0) - (heard.point.signal_dbm or 0) > FADED_DB:
            raise BackendError(f"{point.bssid} has faded since it was chosen")
        return heard.point

    async def roam(self, rival: Rival, usual_cost_s: float) -> None:
        async with self._turn:
            await self._read_networks()  # the user may just have removed it
            home = next((network for network in self.around.networks if network.current), None)
            if not (self.supplicant and self.current and home and rival.network in self.around.networks):
                raise BackendError(self.problem or f"{self.name} or its saved networks have just changed")
            start_s = time.monotonic()
            try:
                target = rival.heard.point, rival.network
                await roaming.move(
                    self.supplicant, (self.current, home), target, usual_cost_s, self._scan_for
                )
                self.roams += 1
                self._uncounted = rival.heard.point.elements.devices is not None
            except BackendError:
                self.refusals += 1
                self.around.note_refusal(rival.heard.point, start_s, time.monotonic())
                raise
            finally:
                self._points_stale = True
                await self.read()

    async def _read_access_points(self) -> None:
        scanned = self._scanning if self._scan_ended.is_set() else None
        heard = await asyncio.to_thread(self._kernel.access_points, self.index)
        points = [self._marks.applied_to(self.name, point) for point in heard]
        now_s = time.monotonic()
        current = next((point for point in points if point.associated), None)
        other_network = current and not (self.current and self.current.elements.ssid == current.elements.ssid)
        if other_network or now_s >= self._networks_due_s:
            await self._read_networks()
        self.current, self.current_heard_s = current, now_s - (current.age_s if current else 0)
        self.around.hear(points, now_s)
        if scanned:
            self._scanning = None
            for bssid in self.around.silent(scanned[0], scanned[1] - JUST_HEARD_S):
                if not (current and bssid == current.bssid):
                    del self.around.heard[bssid]

    async def _read_networks(self) -> None:
        self._networks_due_s = time.monotonic() + NETWORKS_S
        try:
            self.supplicant = self.supplicant or await find_supplicant(self.name, self._bus)
            self.around.networks, self.problem = await self.supplicant.networks(), None
        except BackendError as error:
            self.supplicant, self.problem = None, str(error)

    async def _scan_if_worth_it(self) -> bool:
        if not (self.current and self.supplicant):
            return False
        if self._uncounted:
            self._uncounted = False
            await self._scan((self.current.mhz,))
            return True
        now_s, rivals = time.monotonic(), self.rivals()
        # Its own channel costs nothing, and renews the load that the others are compared with.
        known_mhz = [self.current.mhz, *(rival.heard.point.mhz for rival in rivals[:KNOWN_CHANNELS])]
        has_rival = any(rival.health is Health.UP for rival in rivals)
        if (channels := self._plan.next_scan(self._need, known_mhz, has_rival, now_s)) is None:
            return False
        await self._scan(channels)
        return True

    async def _scan_for(self, point: AccessPoint) -> None:
        self._scan_ended.clear()
        with suppress(OSError):  # wpa_supplicant would wait for the end of a full scan
            await asyncio.to_thread(self._kernel.abort_scan, self.index)
            await at_most(SCAN_PATIENCE_S, self._scan_ended.wait())
        await self._scan((point.mhz,))

    async def _scan(self, channels_mhz: tuple[int, ...]) -> None:
        """Waits for a short scan. A long one's results come as an event."""
        self._scan_ended.clear()
        try:
            await asyncio.to_thread(self._kernel.start_scan, self.index, channels_mhz)
        except OSError as error:
            if error.errno != errno.EBUSY:  # a channel that this radio, or this country, does not have
                return
        else:
            self._scanning, self.scans = (channels_mhz, time.monotonic()), self.scans + 1
        await at_most(SCAN_PATIENCE_S, self._scan_ended.wait())
        await self.read()
