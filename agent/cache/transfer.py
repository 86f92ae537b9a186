"""Fills a download: from a neighbour that has the item or is getting it, else from the origin."""

import asyncio
import time
from collections.abc import Iterator
from contextlib import aclosing, suppress

from agent.cache import validators
from agent.cache.download import Download
from agent.cache.frames import receive_frames
from agent.cache.messages import ITEM, Answer, Head, Question
from agent.cache.origin import Origins, Response, arriving, version_key
from agent.cache.poll import Poll, choose_leader
from agent.cache.resource import Alias, FetchError, Lost, Spoilt, Superseded, Unreachable
from agent.group.background import Background
from agent.group.channel import MemberError
from agent.group.service import Group

# Below the time-outs of pip and others, so that they do not notice a resume.
STALL_S = 8.0
_LONGEST_STALL_S = 60.0
_PAUSES_S = (0.0, 0.5, 2.0, 4.0, 8.0)
_FRUITLESS_LEADERS = 3
_CLOSE_BYTES = 1_000_000


class WrongBytes(Superseded):
    def __init__(self, suspects: set[str]) -> None:
        super().__init__("the bytes from a neighbour did not match the digest")
        self.suspects = suspects


class Transfer:
    def __init__(
        self, download: Download, origins: Origins, group: Group | None, background: Background
    ) -> None:
        self._download, self._origins, self._group, self._background = download, origins, group, background
        self._excluded: set[str] = set()
        self._contributors: set[str] = set()
        self._stall_s = STALL_S
        self._fruitless = 0
        self._ask_again_s = 0.5
        self._pauses_s: Iterator[float] = iter(())  # between resumes; refilled by progress
        #: The origin's response, if the caller has already asked for it.
        self.response: Response | None = None

    async def run(self, distrusted: set[str], sender: str | None = None) -> None:
        """Raises FetchError unless the download is complete and right."""
        download = self._download
        self._excluded |= distrusted
        if not sender:
            await download.restore()
        is_whole = bool(sender and await self._follow(sender))
        if not (is_whole or download.resource.url):  # no program here has asked for it
            raise Superseded("the neighbour that offered it has gone")
        while not is_whole:
            is_whole = await self._next_source()
        download.stage = "origin"
        digest = await download.verify()
        if download.head.digest not in (None, digest) and not download.head.offset:
            if download.is_doubtful:
                raise WrongBytes(self._contributors)
            raise Spoilt(f"the origin sent bytes with SHA-256 {digest}, not {download.head.digest}")
        await download.complete(digest)

    async def _next_source(self) -> bool:
        download = self._download
        group = self._group if download.is_shared else None
        download.stage, download.rivals, download.leaders[:] = "choosing", {}, []
        self._ask_members()
        await self._poll.wait()
        rivals = {m: Answer(stage="choosing", have_bytes=have) for m, have in download.rivals.items()}
        # One that was busy when asked may have begun to choose since, and have said so by asking.
        useful = {member: answer for member, answer in self._poll.answers.items() if answer.stage != "busy"}
        answers = {
            member: answer
            for member, answer in (rivals | useful).items()
            if member not in self._excluded
            and (answer.stage == "held" or self._fruitless < _FRUITLESS_LEADERS)
        }
        leader = choose_leader(group.id, download.end, answers) if group else None
        if not leader:
            try:
                if await self._from_origin():
                    return True
            except Spoilt:
                raise
            except FetchError as error:
                await self._poll.wait_for_all()
                if not self._late_leader():
                    if not isinstance(error, Unreachable) or (pause_s := next(self._pauses_s, None)) is None:
                        raise
                    await asyncio.sleep(pause_s)
                    return False
            leader = self._late_leader()
        return bool(leader and await self._follow(leader))

    def _ask_members(self) -> None:
        download = self._download
        question = Question(key=download.head.key, have_bytes=download.end)
        self._poll = Poll(
            self._group if download.is_shared else None, self._background, question, self._excluded
        )
        self._asked_s = time.monotonic()

    def _late_leader(self) -> str | None:
        """A member to follow after all, though this one has already turned to the origin."""
        for member, answer in self._poll.answers.items():
            if answer.stage == "held":
                return member
            if answer.stage == "origin" and self._group and self._fruitless < _FRUITLESS_LEADERS:
                # The one that is further on keeps going. If they are close, the ids settle it.
                margin_bytes = -_CLOSE_BYTES if member < self._group.id else _CLOSE_BYTES
                if answer.have_bytes > self._download.end + margin_bytes:
                    return member
        return None

    def _should_yield(self) -> bool:
        """Asks again now and then: a slow answer or a late discovery must not cost a second copy."""
        if self._late_leader():
            return True
        if time.monotonic() - self._asked_s > self._ask_again_s:
            self._ask_again_s = min(2 * self._ask_again_s, _LONGEST_STALL_S)
            self._ask_members()
        return False

    async def _follow(self, leader: str) -> bool:
        download, start = self._download, self._download.end
        download.stage, download.leaders[:] = "busy", [leader]
        self._excluded.add(leader)
        if self.response:
            self.response.close()
            self.response = None
        if not self._group or not (member := self._group.members.get(leader)):
            return False
        query = {"key": download.head.key, "offset": start}
        with suppress(MemberError):
            async with aclosing(receive_frames(self._group, member, ITEM, query, download.leaders)) as frames:
                async for part in frames:
                    if isinstance(part, Head):
                        await self._adopt(part)
                    elif download.begun and not self._overruns(len(part)):
                        self._contributors.add(leader)
                        self._pauses_s = iter(_PAUSES_S)
                        await download.append(part, "peer")
                    else:
                        raise MemberError("it sent more than the item")
            if download.begun and download.head.size_bytes in (None, download.end):
                return True
        self._fruitless += download.end == start
        return False

    async def _adopt(self, told: Head) -> None:
        head = self._download.head
        if None not in (head.size_bytes, told.size_bytes) and head.size_bytes != told.size_bytes:
            raise MemberError("its copy has another size")
        if not self._download.begun:
            head.size_bytes = told.size_bytes if head.size_bytes is None else head.size_bytes
        head.digest = head.digest or told.digest
        head.alias, head.label = head.alias or told.alias, head.label or told.label
        await self._download.begin()

    def _overruns(self, count: int) -> bool:
        size_bytes = self._download.head.size_bytes
        return size_bytes is not None and self._download.end + count > size_bytes

    async def _from_origin(self) -> bool:
        """False if a neighbour turned up that should be followed instead."""
        download = self._download
        download.stage, start = "origin", download.end
        if download.begun and start == download.head.size_bytes:
            return True
        response, self.response = self.response, None
        if response and start:
            response.close()
            response = None
        patience_s = self._stall_s if download.begun else _LONGEST_STALL_S
        response = response or await self._origins.open(download.resource, "GET", start, patience_s)
        try:
            resumable = await self._accept(response)
            skip = start if response.status == 200 else 0
            async for chunk in arriving(response, self._stall_s if resumable else _LONGEST_STALL_S):
                data, skip = memoryview(chunk)[skip:], max(0, skip - len(chunk))
                if self._overruns(len(data)):
                    raise self._disagreement()
                if data:
                    await download.append(data, "origin")
                    self._pauses_s = iter(_PAUSES_S if resumable else ())
                if self._group and self._group.pays and not download.is_wanted_here:
                    raise Lost("only neighbours still want it, and the uplink is metered")
                if not response.content.at_eof() and self._should_yield():
                    return False
        except Unreachable:
            if response.status == 200 and start:  # each resume starts over, so be slower to give up on one
                self._stall_s = min(2 * self._stall_s, _LONGEST_STALL_S)
            raise
        finally:
            response.release() if response.content.at_eof() else response.close()
        if skip or download.head.size_bytes not in (None, download.end):
            raise Unreachable(f"{response.url.host} broke off")
        return True

    async def _accept(self, response: Response) -> bool:
        """Check that the response is of the item wanted. Returns whether it could be resumed."""
        download, head, resource = self._download, self._download.head, self._download.resource
        version, size_bytes = version_key(resource, response), validators.whole_size_bytes(response.headers)
        # A part always tells the whole size, which the first response may not have.
        is_same = head.key in (version, version_key(resource, response, sized=False))
        if not resource.digest and not is_same and (download.begun or not head.unshared):
            raise Superseded("it changed at the origin during the download")
        if download.begun and None not in (size_bytes, head.size_bytes) and size_bytes != head.size_bytes:
            raise self._disagreement()
        if not download.begun:
            head.size_bytes = size_bytes
            head.unshared = head.unshared or validators.why_private(response.headers)
            if not resource.digest and not _marks_its_end(response):
                head.unshared = head.unshared or "the origin does not mark its end, so it may be cut short"
            if download.is_shared and version:
                head.alias = Alias(resource.name, version)
            self._pauses_s = iter(_PAUSES_S if resource.digest or version else ())
            await download.begin()
        return bool(resource.digest or version)

    def _disagreement(self) -> FetchError:
        if self._download.is_doubtful or self._fruitless:
            return WrongBytes(self._excluded)
        return Superseded("it changed at the origin during the download")


def _marks_its_end(response: Response) -> bool:
    return any(
        name in response.headers for name in ("Content-Length", "Transfer-Encoding", "Content-Encoding")
    )
