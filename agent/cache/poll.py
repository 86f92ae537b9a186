"""Asks every member about one item at once, and picks whom to take it from."""

import asyncio
from collections.abc import Collection, Mapping
from contextlib import suppress

from agent.cache.messages import ASK, Answer, Question
from agent.group.background import Background
from agent.group.channel import MemberError
from agent.group.members import Member
from agent.group.service import Group

# Long enough for a Wi-Fi radio to wake. A member that misses it is not waited for again until it speaks.
PATIENCE_S = 0.4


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
        members = [member for member in group.members if member.id not in excluded] if group else []
        self._awaited = {member for member in members if not member.silent}
        message = question.encode()
        self._calls = [background.start(self._ask(group, member, message)) for member in members if group]

    async def _ask(self, group: Group, member: Member, message: bytes) -> None:
        with suppress(MemberError, ValueError):
            if reply := await group.call(member, ASK, message):
                self.answers[member.id] = answer = Answer.model_validate_json(reply)
                if answer.stage == "held":
                    self._decided.set()
        self._awaited.discard(member)
        if not self._awaited:
            self._decided.set()

    async def wait(self) -> None:
        """Until a holder answers, all have, or the patience is spent."""
        if self._awaited:
            try:
                await asyncio.wait_for(self._decided.wait(), PATIENCE_S)
            except TimeoutError:
                for member in self._awaited:
                    member.silent = True

    async def wait_for_all(self) -> None:
        if self._calls:
            await asyncio.wait(self._calls)
