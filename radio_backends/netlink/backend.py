"""The uplinks of this machine, as a backend."""

import asyncio
import socket
import time
from collections.abc import Coroutine, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import replace
from ipaddress import ip_address
from typing import Any, Self

from radio_backends.contract import Backend, Link, Sample
from radio_backends.errors import BackendError
from radio_backends.netlink.capacity import Capacities
from radio_backends.netlink.hardware import marked_metered
from radio_backends.netlink.interfaces import Address, has_carrier
from radio_backends.netlink.links import Links
from radio_backends.netlink.messages import Netlink
from radio_backends.netlink.resolver import Redirection, assess
from radio_backends.netlink.router import Router
from radio_backends.netlink.settings import LinkSettings, ProbeSettings, declared_uplinks
from radio_backends.netlink.sockets import Sockets
from radio_backends.netlink.steering import Steering, steering
from radio_backends.netlink.targets import Targets
from radio_backends.netlink.traffic import Traffic
from radio_backends.system_bus import SystemBus
from radio_backends.waiting import pause

# RTNLGRP_*: links, IPv4 addresses, routes and rules, then the same for IPv6.
NEWS_GROUPS = sum(1 << (group - 1) for group in (1, 5, 7, 8, 9, 11, 19))
REFRESH_GAP_S, LONGEST_GAP_S, REFRESH_S = 0.01, 0.5, 30.0
FIRST_VERDICTS_S = 3.0
SUSPENDED_S = 2.0
FIRST_METERED_POLL_S, METERED_POLL_S = 0.5, 60.0


class NetlinkBackend(Backend):
    def __init__(self, probe: ProbeSettings, links: Mapping[str, LinkSettings], steer: bool) -> None:
        super().__init__()
        self.steers = steer
        self._declared = declared_uplinks(links)
        self._targets = Targets(probe.targets)
        self._links = Links(links, self._targets, self._spawn, self._refresh)
        self._capacities, self._redirection = Capacities(self._links), Redirection()
        self._tasks: set[asyncio.Task[None]] = set()
        self._crash: BaseException | None = None
        self._news, self._reattached, self._moved = asyncio.Event(), asyncio.Event(), asyncio.Event()
        self._barred: set[str] = set()
        self._marked: dict[str, bool] = {}
        self._lent_resolvers: dict[str, Address] = {}
        self._knows_marks = False
        self._reported: object = None

    async def __aenter__(self) -> Self:
        with ExitStack() as stack:
            self._kernel = stack.enter_context(closing(Netlink()))
            self._steering: Steering | None = (
                stack.enter_context(steering(self._kernel)) if self.steers else None
            )
            sockets = stack.enter_context(closing(Sockets()))
            self._router = Router(self._kernel, sockets, self._links, self._declared, self._steering)
            self._traffic = stack.enter_context(Traffic(self._links))
            stack.enter_context(self._listening())
            stack.callback(self._redirection.clear)
            stack.callback(self._cancel_tasks)
            self._refresh()
            jobs = (
                self._follow_news,
                self._watch_traffic,
                self._keep_house,
                self._follow_metered,
                self._keep_names,
            )
            for job in (*jobs, self._targets.keep_resolved):
                self._spawn(job())
            await self._first_verdicts()
            self._stack = stack.pop_all()
        return self

    async def __aexit__(self, *_: object) -> None:
        self._stack.close()

    async def sample(self) -> Sample:
        if self._crash:
            raise self._crash
        backlogged, links = self._capacities.update(), dict[str, Link]()
        standings = self._links.standings()
        for name in sorted(standings, key=lambda name: self._links[name].uplink.metric):
            self._links[name].learn_network(self._kernel)
            link = self._links[name].describe(standings[name])
            if any(other.network == link.network for other in links.values()):  # two cables to one router
                link = replace(link, network=f"{link.network}/{name}")
            links[name] = link
        active = self._links.active
        return Sample(tuple(links.values()), active.name if active else None, backlogged)

    async def select(self, link: str) -> None:
        if not self.steers:
            raise BackendError("the agent only watches; set steer = true to let it act")
        self._router.select(link)
        self._report()

    def status(self) -> Mapping[str, object]:
        return {
            "vpn": self.vpn,
            "system_link": self._router.usual,
            "problem": self._router.problem,
            "connections_on_old_links": len(self._router.lingering.connections),
            "connections_ended": self._router.lingering.ended,
            "resolvers_redirected": {str(old): str(new) for old, new in self._redirection.redirected.items()},
        }

    @property
    def vpn(self) -> str | None:
        """The tunnel that carries the internet's traffic."""
        return self._router.vpn

    def recheck(self, interface: str) -> None:
        """The interface is attached elsewhere now, so its past says nothing."""
        if interface in self._links:
            self._links[interface].start_afresh()
        self._reattached.set()
        self._refresh()

    @contextmanager
    def roaming(self, interface: str) -> Iterator[None]:
        """Meanwhile the interface keeps its verdict and its connections, whatever happens to its carrier."""
        if link := self._links.get(interface):
            link.held = link.verdict()
            link.stop()
        try:
            yield
        finally:
            if link:
                link.held = None
            self.recheck(interface)

    def adopt(self, interface: str, resolver: str | None = None) -> None:
        """Takes one tunnel for an uplink. It needs an address, but no route."""
        self._router.adopted.add(interface)
        self._lent_resolvers |= {interface: ip_address(resolver)} if resolver else {}
        self.recheck(interface)

    def disown(self, interface: str) -> None:
        self._router.adopted.discard(interface)
        self._lent_resolvers.pop(interface, None)
        self._news.set()

    def bar(self, interface: str, barred: bool) -> None:
        """A barred link gets no probes, and no traffic even if there is no other link."""
        if barred != (interface in self._barred):
            self._barred ^= {interface}
            self._refresh()

    def mark_metered(self, interface: str, metered: bool) -> None:
        if metered != self._marked.get(interface, False):
            self._marked[interface] = metered
            self._refresh()

    def _refresh(self) -> None:
        known, owners = set(self._links), self._router.topology.owners()
        self._pass_on_marks()
        self._router.refresh()
        self._traffic.follow(self._router.topology)
        if self._links.keys() - known or self._router.topology.owners().keys() - owners.keys():
            self._pass_on_marks()
            self._reattached.set()
        self._links.tick(time.monotonic())
        self._report()

    def _pass_on_marks(self) -> None:
        for name, link in self._links.items():
            link.is_barred, link.marks["radio"] = name in self._barred, self._marked.get(name, False)

    def _report(self) -> None:
        standings = self._links.standings()
        facts = [
            (name, standings[name].health, link.is_active, link.is_metered)
            for name, link in self._links.items()
        ]
        if (facts, self.vpn) != self._reported:
            self._reported = facts, self.vpn
            self.changed.set()
            self._moved.set()

    @contextmanager
    def _listening(self) -> Iterator[None]:
        """The kernel's news only say that something changed. The tables are then read anew."""

        def drain() -> None:
            self._news.set()
            with suppress(OSError):  # it is empty, or has overflowed
                for _ in range(256):
                    news.recv(1)

        with socket.socket(socket.AF_NETLINK, socket.SOCK_RAW | socket.SOCK_NONBLOCK) as news:
            news.bind((0, NEWS_GROUPS))
            asyncio.get_running_loop().add_reader(news.fileno(), drain)
            try:
                yield
            finally:
                asyncio.get_running_loop().remove_reader(news.fileno())

    async def _follow_news(self) -> None:
        gap_s = REFRESH_GAP_S
        while True:
            # News that never stop, as in a tug of war with another program, are read less and less often.
            gap_s = min(1.2 * gap_s, LONGEST_GAP_S) if self._news.is_set() else REFRESH_GAP_S
            await pause(self._news, REFRESH_S)  # a sysctl changes without news
            self._refresh()
            await asyncio.sleep(gap_s)

    async def _watch_traffic(self) -> None:
        while True:
            await self._traffic.measure()
            now_s, active = time.monotonic(), self._links.active
            # The kernel may sit on the news of a lost carrier for a second.
            in_use = active.uplink.interface if active and now_s - self._traffic.moved_s < 1 else None
            if in_use and in_use.carrier and not has_carrier(self._kernel, in_use.index):
                self._refresh()
            self._links.tick(now_s)
            if self._router.lingering.review(self._router.topology):
                self._news.set()
            await asyncio.sleep(self._traffic.period_s)

    async def _keep_house(self) -> None:
        slept_s = _time_asleep_s()
        while True:
            await asyncio.sleep(1)
            earlier_s, slept_s = slept_s, _time_asleep_s()
            if slept_s - earlier_s > SUSPENDED_S:  # the device may have woken up anywhere
                for name in list(self._links):
                    self.recheck(name)
            if self._steering:
                self._steering.renew()
            if self._router.is_behind():
                self._refresh()

    async def _follow_metered(self) -> None:
        wait_s = FIRST_METERED_POLL_S
        with closing(SystemBus()) as bus:
            while True:
                for name, link in list(self._links.items()):
                    if (is_metered := await marked_metered(bus, name)) is not None:
                        link.marks["system"] = is_metered
                self._knows_marks = True
                self._report()
                # The system knows that a network is a phone's only some time after joining it.
                is_new = await pause(self._reattached, wait_s)
                wait_s = FIRST_METERED_POLL_S if is_new else min(2 * wait_s, METERED_POLL_S)

    async def _keep_names(self) -> None:
        while self.steers:
            await pause(self._moved, 5)
            await self._redirection.follow(
                assess(self._links, self._router, self._targets, self._lent_resolvers)
            )

    async def _first_verdicts(self) -> None:
        deadline_s = time.monotonic() + FIRST_VERDICTS_S
        while time.monotonic() < deadline_s and not self._crash:
            watches = (link.main_watch for link in self._links.values() if not link.is_barred)
            if self._knows_marks and all(watch.verdict for watch in watches if watch):
                return
            await asyncio.sleep(0.01)

    def _spawn(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        self._tasks.add(task := asyncio.create_task(work))
        task.add_done_callback(self._reap)
        return task

    def _reap(self, task: asyncio.Task[None]) -> None:
        self._tasks.discard(task)
        if not task.cancelled() and task.exception():
            # Half a backend must not steer: the next sample fails, and routing returns to the system.
            self._crash = self._crash or task.exception()
            self.changed.set()

    def _cancel_tasks(self) -> None:
        for task in self._tasks:
            task.cancel()


def _time_asleep_s() -> float:
    return time.clock_gettime(time.CLOCK_BOOTTIME) - time.monotonic()
