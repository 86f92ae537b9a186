"""The cache's side of the group: answers members, sends them items, and carries placement's gossip."""

import asyncio
import time
from contextlib import aclosing, closing, suppress
from itertools import accumulate

from aiohttp import web

from agent.cache.delivery import Ledger
from agent.cache.download import ArrivingContent
from agent.cache.fetcher import Fetcher
from agent.cache.frames import send_frames
from agent.cache.messages import ASK, GOSSIP, ITEM, OFFER, Answer, Head, Offer, Question
from agent.cache.resource import FetchError, Resource
from agent.group.background import Background
from agent.group.channel import MemberError
from agent.group.members import MAX_MEMBERS, Member
from agent.group.service import Group
from agent.placement.decision import HandOff
from radio_backends.waiting import at_most

_MAX_SENDING = 64
_MAX_HAND_OFFS = 16
# Each item on its way takes up to a megabyte of buffers. The most valuable come first.
_BUFFER_BYTES, _MAX_BUFFERS_BYTES = 1_000_000, 2_000_000
_HAND_OFF_PATIENCE_S = 1.0
_GOSSIP_EVERY_S = 2.0
# News gathers this long, as a message costs far more in headers than in content.
_GOSSIP_PAUSE_S = 1.0


class Sharing:
    def __init__(self, group: Group, fetcher: Fetcher, ledger: Ledger) -> None:
        self._group, self._fetcher, self._ledger = group, fetcher, ledger
        self._keeper, self._placement = fetcher.keeper, fetcher.keeper.placement
        self._background = Background()
        self._met: set[str] = set()
        self._sending = 0

    async def run(self) -> None:
        group = self._group
        group.answer_calls(ASK, self._answer)
        group.answer_calls(GOSSIP, self._hear)
        group.channel.route(ITEM, self._send_item)
        group.channel.route(OFFER, self._consider_offer)
        self._keeper.hand_off = self._hand_off
        try:
            async with aclosing(self._background):
                while True:
                    await self._gossip()
                    await asyncio.sleep(_GOSSIP_PAUSE_S)
                    await at_most(_GOSSIP_EVERY_S, self._keeper.changed.wait())
        finally:
            for path in (ASK, GOSSIP, ITEM, OFFER):
                group.channel.unroute(path)

    def _answer(self, member: Member, message: bytes) -> bytes:
        question = Question.model_validate_json(message)
        key = question.key
        if self._keeper.find(key):
            return Answer(stage="held").encode()
        download = self._fetcher.downloads.get(key)
        if download and download.is_shared and download.spool.reaches_back_to(question.have_bytes or 0):
            wants_too = download.stage == "choosing" and len(download.rivals) < MAX_MEMBERS
            if wants_too and question.have_bytes is not None:
                download.rivals[member.id] = question.have_bytes
            return Answer(stage=download.stage, have_bytes=download.end).encode()
        if latest := self._keeper.latest(key):
            return Answer(stage="held", key=latest).encode()
        return Answer(stage="busy").encode() if key in self._fetcher.names else b""

    async def _send_item(self, member: Member, request: web.BaseRequest) -> web.StreamResponse:
        wanted = Head.model_validate(dict(request.query))
        download = self._fetcher.downloads.get(wanted.key)
        leaders = download.leaders if download else []
        if self._sending >= _MAX_SENDING or member.id in leaders:
            return web.Response(status=503)
        if not (content := self._fetcher.at_hand(wanted.key, wanted.offset)):
            return web.Response(status=404)
        content.is_for_member = True
        self._sending += 1
        try:
            with closing(content):
                response, sent_bytes = await send_frames(request, content, wanted.offset, leaders)
        finally:
            self._sending -= 1
        self._ledger.served_bytes += sent_bytes
        return response

    async def _hand_off(self, hand_offs: list[HandOff]) -> None:
        """Returns once the takers have begun to read, after which the files may be deleted."""
        buffers = accumulate(min(each.size_bytes, _BUFFER_BYTES) for each in hand_offs[:_MAX_HAND_OFFS])
        # Earlier ones may still be on their way. A few small items always fit.
        room_bytes = max(_MAX_BUFFERS_BYTES - self._sending * _BUFFER_BYTES, _BUFFER_BYTES // 2)
        count = sum(total <= room_bytes for total in buffers)
        offers = [self._background.start(self._offer(hand_off)) for hand_off in hand_offs[:count]]
        if offers:
            await asyncio.wait(offers, timeout=_HAND_OFF_PATIENCE_S)

    async def _offer(self, hand_off: HandOff) -> None:
        member = self._group.members.get(hand_off.neighbour)
        held = self._keeper.find(hand_off.item)
        download = self._fetcher.downloads.get(hand_off.item)
        known = held or (download and download.head)
        if member and known and known.size_bytes is not None:
            offer = Offer(key=hand_off.item, digest=known.digest, size_bytes=known.size_bytes)
            with suppress(MemberError):
                await self._group.call(member, OFFER, offer.encode(), patience_s=5)

    async def _consider_offer(self, member: Member, request: web.BaseRequest) -> web.Response:
        offer = Offer.model_validate_json(await request.read())
        await asyncio.shield(self._background.start(self._take(offer, member)))
        return web.Response(status=204)

    async def _take(self, offer: Offer, sender: Member) -> None:
        def is_new() -> bool:
            return offer.key not in self._fetcher.downloads and not self._keeper.find(
                offer.digest or offer.key
            )

        taking = sum(not download.resource.url for download in self._fetcher.downloads.values())
        if taking >= _MAX_HAND_OFFS or not is_new():
            return
        if await self._keeper.admit(offer.key, offer.size_bytes, sender.id) and is_new():
            head = Head(key=offer.key, digest=offer.digest, size_bytes=offer.size_bytes)
            with suppress(FetchError):
                download = self._fetcher.start(Resource(None, offer.digest), head, sender=sender.id)
                with closing(ArrivingContent(download, 0)) as content:
                    await content.head()

    def _hear(self, member: Member, message: bytes) -> bytes:
        self._placement.receive(member.id, message, time.monotonic())
        self._met.add(member.id)
        return b""

    async def _gossip(self) -> None:
        self._keeper.changed.clear()
        now_s = time.monotonic()
        present = {member.id for member in self._group.members.present()}
        for gone in self._met - present:
            self._placement.leave(gone, now_s)
        for new in present - self._met:
            self._placement.meet(new, now_s)
        self._met = present
        mail: dict[str, list[bytes]] = {}
        for recipients, message in self._placement.outgoing(now_s):
            for recipient in recipients:
                mail.setdefault(recipient, []).append(message)
        await asyncio.gather(*(self._tell(recipient, messages) for recipient, messages in mail.items()))
        if copies := self._placement.copies():
            await self._hand_off(copies)

    async def _tell(self, recipient: str, messages: list[bytes]) -> None:
        if member := self._group.members.get(recipient):
            with suppress(MemberError):
                for message in messages:
                    await self._group.call(member, GOSSIP, message)
