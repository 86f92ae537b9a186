"""Adds a member's uplink as a link while this device's own are dead."""

import asyncio
import logging
from collections.abc import Mapping
from contextlib import aclosing, suppress
from dataclasses import replace
from ipaddress import IPv4Address

from pydantic import ValidationError

from agent.group.background import Background
from agent.group.channel import MemberError
from agent.group.members import Member
from agent.group.service import Group
from agent.lending import tunnel
from radio_backends.contract import Backend, Health, Link, Rat, Sample
from radio_backends.errors import BackendError
from radio_backends.netlink.backend import NetlinkBackend
from radio_backends.waiting import pause
from radio_backends.wrapper import Wrapper, stop

log = logging.getLogger(__name__)

INTERFACE = "rat-borrow"
FIRST_RETRY_S, LAST_RETRY_S = 0.25, 5.0
LINGER_S = 10.0  # for open connections, and in case the own link fails again
USELESS_AFTER_S = 5.0
LEASE_PATIENCE_S = 6.0


class Borrower(Wrapper):
    def __init__(self, inner: Backend, netlink: NetlinkBackend, group: Group) -> None:
        super().__init__(inner)
        self._netlink, self._group = netlink, group
        self._stranded = asyncio.Event()
        self._lender: Member | None = None
        self._needed_s = self._worked_s = 0.0
        self._give_up = asyncio.Event()
        self._let_down_by: set[str] = set()
        self._has_worked = False
        self._problem: str | None = None

    async def sample(self) -> Sample:
        sample, now_s = await self.inner.sample(), self.now_s()
        if any(link.health > Health.DOWN for link in sample.links if link.name != INTERFACE):
            self._stranded.clear()
            self._problem = None
        else:
            self._stranded.set()
        if self._lender:
            borrowed = sample.link(INTERFACE)
            if self._stranded.is_set() or sample.active == INTERFACE:
                self._needed_s = now_s
            if borrowed and borrowed.health > Health.DOWN:
                self._worked_s, self._has_worked, self._problem = now_s, True, None
            elif now_s - self._worked_s > USELESS_AFTER_S:
                self._let_down_by.add(self._lender.id)
                self._give_up.set()
            if now_s - self._needed_s > LINGER_S:
                self._give_up.set()
        return replace(sample, links=tuple(map(self._describe, sample.links)))

    def status(self) -> Mapping[str, object]:
        status = self.inner.status()
        return {**status, "problem": status.get("problem") or self._problem}

    def _describe(self, link: Link) -> Link:
        if link.name != INTERFACE:
            return link
        lender = self._lender.name if self._lender else ""
        return replace(
            link,
            network=f"neighbour:{lender}",
            rat=Rat.NEIGHBOUR,
            health=min(link.health, Health.DEGRADED),
            problem=link.problem or f"borrowed from {lender or 'a member'}",
        )

    async def work(self) -> None:
        retry_s = FIRST_RETRY_S
        while self.steers:
            if not self._stranded.is_set():
                retry_s = FIRST_RETRY_S
                await self._stranded.wait()
            if lender := await self._find_lender():
                try:
                    await self._borrow(lender)
                    retry_s = FIRST_RETRY_S
                except (MemberError, ValidationError, TimeoutError, TypeError):
                    self._let_down_by.add(lender.id)
            await asyncio.sleep(retry_s)
            retry_s = min(1.2 * retry_s, LAST_RETRY_S)

    async def _find_lender(self) -> Member | None:
        """The first to say yes. Those that failed us are asked again once nobody else is willing."""

        async def ask(member: Member) -> Member | None:
            with suppress(MemberError):
                return member if await self._group.call(member, tunnel.OFFER_PATH, b"") else None
            return None

        members = [member for member in self._group.members if member.id not in self._let_down_by]
        async with aclosing(Background()) as asking:
            for answer in asyncio.as_completed([asking.start(ask(member)) for member in members]):
                if lender := await answer:
                    return lender
        self._let_down_by.clear()
        return None

    async def _borrow(self, lender: Member) -> None:
        async with self._group.channel.websocket(
            lender.address,
            tunnel.TUNNEL_PATH,
            heartbeat=tunnel.HEARTBEAT_S,
            max_msg_size=tunnel.MAX_MESSAGE_BYTES,
        ) as socket:
            address = tunnel.Lease.model_validate_json(
                await socket.receive_str(timeout=LEASE_PATIENCE_S)
            ).address
            if address not in tunnel.BORROWERS:
                raise MemberError(f"{lender.address.host} offered the address {address}")
            pipe = tunnel.Pipe(socket)
            with tunnel.tun_device(INTERFACE, pipe.send) as write:
                self._netlink.adopt(INTERFACE, str(tunnel.LENDER))
                self._lender, self._needed_s, self._worked_s = lender, self.now_s(), self.now_s()
                self._has_worked, name = False, lender.name or lender.address.host
                self._give_up.clear()
                carrying = asyncio.create_task(pipe.carry(write, tunnel.DESTINATION, address))
                carrying.add_done_callback(lambda _: self._give_up.set())
                try:
                    await _bring_up(address)
                    log.info("borrowing the uplink of %s", name)
                    await pause(self._give_up, None)
                    if not self._has_worked:
                        self._problem = f"nothing came back through {name}; its firewall may block lending"
                finally:
                    self._lender = None
                    self._netlink.disown(INTERFACE)
                    await stop(carrying)


async def _bring_up(address: IPv4Address) -> None:
    ip = await asyncio.create_subprocess_exec(
        *("ip", "-batch", "-"),
        stdin=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.PIPE,
        env={"PATH": tunnel.SYSTEM_PATH},
    )
    script = f"address add {address} peer {tunnel.LENDER} dev {INTERFACE}\nlink set {INTERFACE} up\n"
    _, complaint = await ip.communicate(script.encode())
    if ip.returncode:
        raise BackendError(f"cannot borrow an uplink: {complaint.decode(errors='replace').strip()}")
