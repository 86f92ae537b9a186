"""Finds an item: held here, already on its way, or to be downloaded."""

import asyncio
import secrets
import time
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress

from agent.cache import validators
from agent.cache.blocks import BLOCK_BYTES
from agent.cache.content import Content, HeldContent
from agent.cache.download import ArrivingContent, Download
from agent.cache.keeper import Keeper
from agent.cache.messages import Head, Question
from agent.cache.origin import Origins, Response, version_key
from agent.cache.poll import Poll
from agent.cache.resource import NEEDS_CREDENTIALS, Alias, FetchError, Lost, Resource, Spoilt, Unreachable
from agent.cache.transfer import Transfer, WrongBytes
from agent.group.background import Background
from agent.group.service import Group
from radio_backends.waiting import at_most

MAX_DOWNLOADS = 256
_MAX_DISTRUSTED = 1024
# A range that starts further in than this is not worth the bytes before it.
_FAR_BYTES = 1_000_000
_WORTH_A_SECOND_BYTES = 1_000_000
_CONFIRM_PATIENCE_S = 10.0


class Fetcher:
    def __init__(self, keeper: Keeper, origins: Origins, group: Group | None, background: Background) -> None:
        self.keeper, self.origins = keeper, origins
        self.downloads: dict[str, Download] = {}
        #: Plain URLs that this device is confirming or downloading now.
        self.names: Counter[str] = Counter()
        #: By key, for items of which a program may have wrong bytes: the members that had a hand in it.
        self.distrusted: dict[str, set[str]] = {}
        self._group, self._background = group, background

    def at_hand(
        self, key: str, offset: int, asked: Resource | None = None, withhold: bool = False
    ) -> Content | None:
        """The item, if that takes no new download."""
        digest = asked.digest if asked else None
        item = self.keeper.find(key)
        if item and digest in (None, item.digest):
            with suppress(OSError):
                return HeldContent(key, item, self.keeper.store, self.keeper.discard)
        download = self.downloads.get(key)
        if not download or download.error or digest not in (None, download.head.digest):
            return None
        is_in_reach = download.spool.reaches_back_to(offset)
        return ArrivingContent(download, offset, asked, withhold=withhold) if is_in_reach else None

    def doubt(self, key: str, suspects: Iterable[str] = ()) -> None:
        """From now on no program may resume this item, and these members may not supply it."""
        self.distrusted[key] = self.distrusted.pop(key, set()).union(suspects)
        if len(self.distrusted) > _MAX_DISTRUSTED:
            del self.distrusted[next(iter(self.distrusted))]

    async def open(self, resource: Resource, offset: int, *, withhold: bool, again: bool = False) -> Content:
        """`again` after a failure: the origin's word on a HEAD request is not taken a second time."""
        if resource.digest:
            head = Head(key=resource.digest, digest=resource.digest)
            return await self._open(resource, head, offset, withhold, None)
        self.names[resource.name] += 1
        try:
            head, response = await self._identify(resource, by_get=again, resuming=bool(offset))
            return await self._open(resource, head, offset, False, response)
        finally:
            self.names -= Counter([resource.name])

    async def _open(
        self, resource: Resource, head: Head, offset: int, withhold: bool, response: Response | None
    ) -> Content:
        head.label = resource.label
        if resource.is_private:
            head.unshared = NEEDS_CREDENTIALS
        try:
            content = None if head.unshared else self._requested(resource, head, offset, withhold)
            if not content:
                if not head.unshared:
                    await self._await_discovery()
                if await self._is_far(head, offset):
                    head.offset = offset
                elif not head.unshared:
                    content = self._requested(resource, head, offset, withhold)
            if not content:
                content = ArrivingContent(self.start(resource, head, response), offset, withhold=withhold)
                response = None
            return content
        finally:
            if response:
                response.close()

    def _requested(self, resource: Resource, head: Head, offset: int, withhold: bool) -> Content | None:
        content = self.at_hand(head.key, offset, resource, withhold)
        if isinstance(content, HeldContent):
            self.keeper.note_request(content.item.key, content.item.size_bytes)
        return content

    async def _await_discovery(self) -> None:
        if self._group and not self._group.settled.is_set():
            await at_most(3, self._group.settled.wait())

    async def _is_far(self, head: Head, offset: int) -> bool:
        if offset <= _FAR_BYTES or head.unshared:
            return offset > _FAR_BYTES
        with suppress(OSError):
            if offset <= self.keeper.store.partial_paths(head.key)[0].stat().st_size + _FAR_BYTES:
                return False
        return not (await self._ask(head.key)).answers

    async def _ask(self, key: str) -> Poll:
        poll = Poll(self._group, self._background, Question(key=key))
        await poll.wait()
        return poll

    async def _identify(
        self, resource: Resource, by_get: bool, resuming: bool
    ) -> tuple[Head, Response | None]:
        """Ask the origin which version a plain URL has now: by HEAD if anyone may have it, else by GET."""
        name = resource.name
        last = self.keeper.latest(name)
        known = bool(last) or self.names[name] > 1 or resuming
        poll = None
        if not known and not resource.is_private:
            await self._await_discovery()
            poll = await self._ask(name)
            known = bool(poll.answers)
        if (
            resource.self_checking
            and self.origins.was_silent(resource.url)
            and (head := _last(name, last, poll))
        ):
            return head, None
        try:
            response = await self._confirm(resource, by_head=known and not by_get)
        except Unreachable:
            if resource.self_checking and poll:
                await poll.wait_for_all()
            if resource.self_checking and (head := _last(name, last, poll)):
                return head, None
            raise
        key = version_key(resource, response)
        unshared = validators.why_private(response.headers) or validators.why_unversioned(
            response.headers, time.time()
        )
        head = Head(key=key or secrets.token_hex(32), unshared=unshared)
        if key and not unshared:
            head.alias, head.size_bytes = Alias(name, key), validators.whole_size_bytes(response.headers)
        return head, response if response.method == "GET" else None

    async def _confirm(self, resource: Resource, by_head: bool) -> Response:
        response = None
        if by_head:
            try:
                response = await self.origins.open(resource, "HEAD", patience_s=_CONFIRM_PATIENCE_S)
                response.release()
            except FetchError as error:
                # Some origins refuse HEAD alone.
                if isinstance(error, Unreachable) and error.status not in (500, 501):
                    raise
        response = response or await self.origins.open(resource)
        is_large = (validators.whole_size_bytes(response.headers) or 0) >= _WORTH_A_SECOND_BYTES
        if is_large and validators.why_unversioned(response.headers, time.time()) == validators.JUST_CHANGED:
            response.close()
            await asyncio.sleep(1)
            return await self.origins.open(resource, response.method)
        return response

    def start(
        self, resource: Resource, head: Head, response: Response | None = None, sender: str | None = None
    ) -> Download:
        if len(self.downloads) >= MAX_DOWNLOADS:
            raise FetchError(f"{MAX_DOWNLOADS} downloads are under way, which is the limit; try later", 503)
        download = Download(resource, head, self.keeper)
        transfer = Transfer(download, self.origins, self._group, self._background)
        transfer.response = response
        # One that is not shared is filed under a key that nobody asks for.
        slot = head.key if download.is_shared else secrets.token_hex()
        if (replaced := self.downloads.get(slot)) and replaced.spool.is_on_disk:
            replaced.on_deserted()
        self.downloads[slot] = download
        self.names[resource.name] += 1
        task = self._background.start(self._run(download, transfer, sender))

        def retire() -> None:
            if self.downloads.get(slot) is download:
                del self.downloads[slot]

        def deserted() -> None:
            retire()
            task.cancel()

        def ended(_: object) -> None:
            retire()
            self.names -= Counter([resource.name])
            download.on_deserted = lambda: None
            if transfer.response:
                transfer.response.close()
            if not download.done:
                download.fail(Lost("the download was stopped"))

        download.on_deserted = deserted
        task.add_done_callback(ended)
        return download

    async def _run(self, download: Download, transfer: Transfer, sender: str | None) -> None:
        key, failure = download.head.key, None
        try:
            await transfer.run(self.distrusted.get(key, set()), sender)
        except FetchError as error:
            if isinstance(error, Spoilt) and download.begun:
                self.doubt(key, error.suspects if isinstance(error, WrongBytes) else ())
                if download.is_shared:
                    await download.drop_from_disk()
            failure = error
        finally:
            # Less than a block leaves nothing on disk to resume from.
            empty = not download.done and download.end < BLOCK_BYTES and download.is_shared
            if empty and (download.begun or sender) and self.downloads.get(key) in (None, download):
                await download.drop_from_disk()
        if failure:  # only now, as its readers start afresh at once
            download.fail(failure)


def _last(name: str, own_key: str | None, poll: Poll | None) -> Head | None:
    """The version of a URL that this device holds, or else a neighbour."""
    told = (answer.key for answer in (poll.answers.values() if poll else ()) if answer.key)
    key = own_key or next(told, None)
    return Head(key=key, alias=Alias(name, key)) if key else None
