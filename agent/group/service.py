"""Keeps the member table fresh, and lets other services call members and answer them."""

import asyncio
import socket
import time
from collections.abc import Callable, Mapping
from contextlib import aclosing, suppress
from ipaddress import IPv4Address
from typing import Annotated, Any

from aiohttp import web
from pydantic import BaseModel, Field, ValidationError

from agent.addresses import split_address
from agent.cache.settings import CacheSettings
from agent.group.background import Background
from agent.group.channel import MAX_MESSAGE_BYTES, Channel, MemberError
from agent.group.file import GroupFile
from agent.group.interfaces import LOOPBACK, shareable_addresses
from agent.group.mdns import Mdns
from agent.group.members import MAX_MEMBERS, Address, Member, Members
from agent.service import Service
from radio_backends.contract import Sample
from radio_backends.netlink.settings import LinkSettings, declared_metered
from radio_backends.waiting import at_most

_TURN_S = 3.0
_DISCOVERY_S = 1.0


class Hello(BaseModel):
    id: str = Field(pattern=r"^[0-9a-f]{12}$")
    name: str = Field(max_length=64)
    is_new: bool = False  # asks for `others`, so that one listed member leads to the rest
    others: list[tuple[IPv4Address, Annotated[int, Field(ge=1, le=65535)]]] = Field(
        default=[], max_length=MAX_MEMBERS
    )


class Group(Service):
    name = "group"

    def __init__(
        self, file: GroupFile, settings: CacheSettings, device: str, links: Mapping[str, LinkSettings]
    ) -> None:
        self.members = Members()
        self.channel = Channel(file, self.members, settings.group_port)
        self.id = self.channel.id
        #: Set once members that were there before this one have had time to answer.
        self.settled = asyncio.Event()
        #: Whether this device's own downloads cost money now.
        self.pays = False
        self._settings, self._device = settings, device
        self._marked_metered = declared_metered(links)
        self._metered: dict[str, bool] | None = None
        self._wake = asyncio.Event()
        self._background = Background()
        self._mdns = Mdns(file.tag, self._add_lasting_lead, self._drop_lead)
        self._announcing: asyncio.Task[None] | None = None
        self._listed = [Address(*split_address(text, settings.group_port)) for text in settings.members]
        self.answer_calls("/1/hello", self._greeted)

    def answer_calls(self, path: str, answer: Callable[[Member, bytes], bytes]) -> None:
        """`answer` returns at once, and raises ValueError at a bad message."""

        async def handle(member: Member, request: web.BaseRequest) -> web.Response:
            reply = answer(member, await request.read())
            return web.Response(body=reply, status=200 if reply else 204, headers={"Server": ""})

        self.channel.route(path, handle)

    async def call(self, member: Member, path: str, message: bytes, patience_s: float = 2.0) -> bytes:
        """The member's answer, or MemberError. A message may arrive twice."""
        try:
            status, reply = await self._exchange(member.address, path, message, patience_s)
        except MemberError:
            member.silent = True
            raise
        member.heard_s, member.silent = time.monotonic(), False
        if status >= 300:
            raise MemberError(f"{member.address.host} answered {status}")
        return reply

    async def _exchange(self, to: Address, path: str, message: bytes, patience_s: float) -> tuple[int, bytes]:
        try:
            async with (
                asyncio.timeout(patience_s),
                self.channel.request(to, "PUT", path, data=message) as response,
            ):
                if response.status != 200:
                    return response.status, b""
                if (response.content_length or MAX_MESSAGE_BYTES) >= MAX_MESSAGE_BYTES:
                    raise MemberError(f"{to.host} sent an answer that is too long")
                return response.status, await response.read()
        except TimeoutError:
            raise MemberError(f"{to.host} did not answer") from None

    def observe(self, sample: Sample, now_s: float) -> None:
        self.pays = sample.metered
        # A radio has a link for each access point in reach. The one that it has joined has the last word.
        links = sorted(sample.links, key=lambda link: "gateway" in link.details)
        sampled = {link.interface: link.metered for link in links if link.interface}
        # A link that drops out of the sample may keep its address, and is no less metered for that.
        metered = {name: True for name, was in (self._metered or {}).items() if was} | sampled
        if metered != self._metered:
            self._metered = metered
            self._wake.set()

    def status(self) -> Mapping[str, Any]:
        return {"neighbours": len(self.members.present()), "port": self.channel.port}

    async def run(self) -> None:
        while self._metered is None:  # nothing is opened until it is known which links are metered
            await self._wake.wait()
        for address in self._listed:
            self.members.add_lead(address, lasting=True)
        async with self.channel.opened(), aclosing(self._background):
            asyncio.get_running_loop().call_later(_DISCOVERY_S, self.settled.set)
            seen_before, next_turn_s = self._shareable(), 0.0
            while True:
                self._wake.clear()
                now_s, shareable = time.monotonic(), self._shareable()
                # A new address waits a turn: time for the backend to say whether it is metered.
                await self._use(shareable & seen_before)
                if now_s >= next_turn_s:
                    seen_before, next_turn_s = shareable, now_s + _TURN_S
                    if member := self.members.next_to_greet(now_s):
                        self._background.start(self._greet(member.address, member))
                for address in self.members.due_leads(now_s):
                    self._background.start(self._greet(address))
                await at_most(next_turn_s - now_s + 0.01, self._wake.wait())

    def _shareable(self) -> set[str]:
        return shareable_addresses(self._settings.interfaces, (self._metered or {}) | self._marked_metered)

    async def _use(self, hosts: set[str]) -> None:
        before = set(self.channel.hosts)
        if hosts == before:
            return
        await self.channel.use(hosts)
        if self.channel.hosts == before:
            return
        self.members.retry_leads()
        if self._announcing:
            self._announcing.cancel()
            await asyncio.wait([self._announcing])
        if self._settings.mdns:
            announced = sorted(self.channel.hosts - {LOOPBACK}) or [LOOPBACK]
            self._announcing = self._background.start(self._mdns.run(self.id, announced, self.channel.port))

    def _add_lasting_lead(self, address: Address) -> None:
        self.members.add_lead(address, lasting=True)
        self._wake.set()

    def _drop_lead(self, address: Address) -> None:
        if address not in self._listed:
            self.members.drop_lead(address)

    async def _greet(self, lead: Address, known: Member | None = None) -> None:
        hello = Hello(id=self.id, name=self._device, is_new=lead in self._listed and not known)
        try:
            address = Address(await _resolve(lead.host), lead.port)
            _, reply = await self._exchange(address, "/1/hello", _encode(hello), patience_s=5)
            answer = Hello.model_validate_json(reply)
        except (MemberError, ValidationError, OSError, UnicodeError):
            if known:
                known.silent = True
            return
        self.members.rest_lead(lead, time.monotonic())
        if member := self.members.heard(answer.id, address, time.monotonic()):
            member.name = answer.name
        for host, port in answer.others:
            self.members.add_lead(Address(str(host), port), lasting=False)
            self._wake.set()

    def _greeted(self, member: Member, message: bytes) -> bytes:
        hello = Hello.model_validate_json(message)
        member.name = hello.name
        others = [other.address for other in self.members.present() if hello.is_new and other is not member]
        listed = [(IPv4Address(host), port) for host, port in others]
        return _encode(Hello(id=self.id, name=self._device, others=listed))


def _encode(hello: Hello) -> bytes:
    return hello.model_dump_json(exclude_defaults=True).encode()


async def _resolve(host: str) -> str:
    with suppress(ValueError):
        return str(IPv4Address(host))
    found = await asyncio.get_running_loop().getaddrinfo(host, None, family=socket.AF_INET)
    return str(found[0][4][0])
