"""Lends an unmetered uplink to members that ask. Nothing is set up until one does."""

import asyncio
import logging
from collections.abc import Callable, Mapping
from contextlib import suppress
from ipaddress import IPv4Address
from typing import Any

from aiohttp import web

from agent.group.members import Member
from agent.group.service import Group
from agent.lending import tunnel
from agent.lending.forwarding import FIREWALL_REMEDY, INTERFACE, Exit, forwarding
from agent.service import Service
from radio_backends.contract import Health, Rat, Sample
from radio_backends.errors import BackendError
from radio_backends.waiting import at_most, pause

log = logging.getLogger(__name__)

SETUP_PATIENCE_S = 5.0
RETRY_S = 30.0
ANSWER_PATIENCE_S = 3.0  # a borrower probes at once, so an answer is due
BLOCKED = f"borrowers get no answers; if this machine's firewall drops their packets, {FIREWALL_REMEDY}"


def exit_of(sample: Sample, lent: str | None) -> Exit | None:
    """The uplink to lend. A device that borrows has none, so lending forms no loop."""
    if any(link.rat is Rat.NEIGHBOUR for link in sample.links):
        return None
    # Only a link that is being probed has a gateway. One that is lent may be slow for being lent.
    fit = [
        link
        for link in sample.links
        if link.health >= Health.DEGRADED and not link.metered and "gateway" in link.details
    ]
    best = max(
        fit, key=lambda link: (link.health, link.interface == lent, link.name == sample.active), default=None
    )
    if not (best and best.interface):
        return None
    gateway = _ipv4(best.details["gateway"])
    return Exit(best.interface, gateway, _ipv4(best.details.get("resolver")) or gateway)


def _ipv4(text: object) -> IPv4Address | None:
    with suppress(ValueError):
        return IPv4Address(str(text))
    return None


class Lender(Service):
    name = "lending"

    def __init__(self, group: Group) -> None:
        self._exit: Exit | None = None
        self._problem: str | None = None
        self._pipes: dict[bytes, tunnel.Pipe] = {}  # by the borrower's address
        self._lent_bytes = 0
        self._resting = self._asked = self._answered = False
        self._to_kernel: Callable[[bytes], None] | None = None
        self._wake, self._open = asyncio.Event(), asyncio.Event()
        group.answer_calls(tunnel.OFFER_PATH, lambda member, _: b"yes" if self._willing() else b"")
        group.channel.route(tunnel.TUNNEL_PATH, self._serve)

    def observe(self, sample: Sample, now_s: float) -> None:
        if (way_out := exit_of(sample, self._exit.interface if self._exit else None)) != self._exit:
            self._exit = way_out
            self._wake.set()

    def status(self) -> Mapping[str, Any]:
        return {
            "uplink": self._exit.interface if self._exit else None,
            "borrowers": len(self._pipes),
            "lent_bytes": self._lent_bytes + sum(pipe.carried_bytes for pipe in self._pipes.values()),
            "problem": self._problem,
        }

    async def run(self) -> None:
        while True:
            if not (self._pipes and self._exit):
                await pause(self._wake, None)
                continue
            try:
                await self._forward(self._exit)
            except (BackendError, OSError) as error:
                self._problem = str(error)
                log.warning("%s", error)
                self._resting = True
                await self._dismiss_borrowers()
                await asyncio.sleep(RETRY_S)
                self._resting = False

    def _willing(self) -> bool:
        return bool(self._exit) and not self._resting and len(self._pipes) < len(tunnel.BORROWERS)

    async def _forward(self, way_out: Exit) -> None:
        with tunnel.tun_device(INTERFACE, self._to_borrower) as write:
            async with forwarding(way_out):
                self._to_kernel, self._asked, self._answered = write, False, False
                self._open.set()
                try:
                    while self._pipes and self._exit == way_out:
                        was_asked = self._asked
                        woken = await pause(self._wake, None if self._answered else ANSWER_PATIENCE_S)
                        if was_asked and not (woken or self._answered):
                            raise BackendError(BLOCKED)
                finally:
                    self._to_kernel = None
                    self._open.clear()
        if not self._exit:
            await self._dismiss_borrowers()

    async def _dismiss_borrowers(self) -> None:
        """So that they look for another lender."""
        # One that is not yet connected raises, and is refused when its patience ends.
        await asyncio.gather(*(pipe.socket.close() for pipe in self._pipes.values()), return_exceptions=True)

    def _to_borrower(self, packet: bytes) -> None:
        if pipe := self._pipes.get(packet[tunnel.DESTINATION]):
            pipe.send(packet)
            if packet[tunnel.PROTOCOL] != tunnel.ICMP:  # that may be a firewall's rejection
                self._answered, self._problem = True, None

    def _from_borrower(self, packet: bytes) -> None:
        if self._to_kernel:
            self._to_kernel(packet)
            if not self._asked:
                self._asked = True
                self._wake.set()

    async def _serve(self, member: Member, request: web.BaseRequest) -> web.StreamResponse:
        if not self._willing():
            return web.Response(status=503)
        socket = web.WebSocketResponse(
            timeout=1, heartbeat=tunnel.HEARTBEAT_S, max_msg_size=tunnel.MAX_MESSAGE_BYTES, compress=False
        )
        address = next(address for address in tunnel.BORROWERS if address.packed not in self._pipes)
        pipe = self._pipes[address.packed] = tunnel.Pipe(socket)
        self._wake.set()
        try:
            if not await self._opened():
                return web.Response(status=503)
            await socket.prepare(request)
            log.info("lending the uplink to %s", member.name or member.address.host)
            with suppress(ConnectionError):
                await socket.send_str(tunnel.Lease(address=address).model_dump_json())
                await pipe.carry(self._from_borrower, tunnel.SOURCE, address)
            return socket
        finally:
            self._lent_bytes += self._pipes.pop(address.packed).carried_bytes
            self._wake.set()

    async def _opened(self) -> bool:
        await at_most(SETUP_PATIENCE_S, self._open.wait())
        return self._open.is_set()
