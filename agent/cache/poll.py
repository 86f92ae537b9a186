"""Asks every member about one item at once, and picks whom to take it from."""

import asyncio
import time
from collections.abc import Collection, Mapping
from contextlib import suppress

from agent.cache.messages import ASK, Answer, Question
from agent.group.background import Background
from agent.group.channel import MemberError
from agent.group.members import Member
from agent.group.service import Group
from radio_backends.waiting import at_most

# Long enough for a Wi-Fi radio to wake. A member that misses it is not waited for again until it speaks.
PATIENCE_S = 0.5


def choose_leader(own_id: str, have_bytes: int, answers: Mapping[str, Answer]) -> str | None:
    """Whom to follow, or None to go to the origin.

    A member records a wish before it asks, so of any two that want an item, each learns of the other or
    the later one finds the first at work. All rank alike, and follow only upwards, so there is no circle.
    """
    for stage in ("held", "origin"):
        if found := [member for member, answer in answers.items() if answer.stage == stage]:
            return found[0] if stage == "held" else min(found)
    rivals = [(-a.have_bytes, member) for member, a in answers.items() if a.stage == "choosing"]
    best = min([(-have_bytes, own_id), *rivals])[1]
    return None if best == own_id else best


class Poll:
    """Answers that come after the wait are still recorded."""

    def __init__(
        self, group: Group | None, background: Background, question: Question, excluded: Collection[str] = ()
    ) -> None:
        self.answers: dict[str, Answer] = {}
        self._decided = asyncio.Event()
        self._asked_s, self._slowest_s = time.monotonic(), 0.0
        members = [member for member in group.members if member.id not in excluded] if group else []
        self._awaited = {member for member in members if not member.silent}
        message = question.encode()
        self._calls = [background.start(self._ask(group, member, message)) for member in members if group]

    async def _ask(self, group: Group, member: Member, message: bytes) -> None:
        with suppress(MemberError, ValueError):
            reply = await group.call(member, ASK, message)
            self._slowest_s = time.monotonic() - self._asked_s
            if reply:
                self.answers[member.id] = answer = Answer.model_validate_json(reply)
                if answer.stage == "held":
                    self._decided.set()
        self._awaited.discard(member)
        if not self._awaited:
            self._decided.set()

    async def wait(self) -> None:
        """Until a holder answers, all have, or the patience is spent."""
        while self._awaited and not self._decided.is_set():
            # Where the answers so far were slow, the network or this device is, and the rest may yet come.
            left_s = self._asked_s + max(PATIENCE_S, 3 * self._slowest_s) - time.monotonic()
            if left_s <= 0:
                for member in self._awaited:
                    member.silent = True
                return
            await at_most(left_s, self._decided.wait())

    async def wait_for_all(self) -> None:
        if self._calls:
            await asyncio.wait(self._calls)
