"""Who is in the group now, and whom to greet next. No I/O."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

MAX_MEMBERS = 128
MAX_LEADS = 512
FORGET_AFTER_S = 120.0
_QUIET_S = 10.0
_LONGEST_RETRY_S = 30.0


class Address(NamedTuple):
    host: str
    port: int


@dataclass(eq=False, slots=True)
class Member:
    id: str  # random, and new each time its agent starts
    address: Address
    heard_s: float
    name: str = ""
    silent: bool = False  # its last call failed, so nobody waits for it
    greeted_s: float = 0.0


@dataclass(slots=True)
class _Lead:
    lasting: bool
    due_s: float = 0.0
    retry_s: float = 0.5


class Members:
    def __init__(self) -> None:
        self._by_id: dict[str, Member] = {}
        self._leads: dict[Address, _Lead] = {}

    def __iter__(self) -> Iterator[Member]:
        return iter(list(self._by_id.values()))

    def get(self, member_id: str) -> Member | None:
        return self._by_id.get(member_id)

    def present(self) -> list[Member]:
        return [member for member in self._by_id.values() if not member.silent]

    def heard(self, member_id: str, address: Address, now_s: float) -> Member | None:
        """Record proof of life. None when the table is full."""
        member = self._by_id.get(member_id)
        if member is None:
            for restarted in [other for other in self if other.address == address]:
                del self._by_id[restarted.id]
            if len(self._by_id) >= MAX_MEMBERS:
                return None
            member = self._by_id[member_id] = Member(member_id, address, now_s)
        if member.silent:
            member.address = address
        member.heard_s, member.silent = now_s, False
        return member

    def add_lead(self, address: Address, *, lasting: bool) -> None:
        """An address where a member may be. One that is not lasting is tried once."""
        known = self._leads.get(address)
        if (known and lasting) or (not known and len(self._leads) < MAX_LEADS):
            self._leads[address] = _Lead(lasting)

    def drop_lead(self, address: Address) -> None:
        self._leads.pop(address, None)

    def rest_lead(self, address: Address, now_s: float) -> None:
        """It answered, perhaps as a member that is known under another address."""
        if lead := self._leads.get(address):
            lead.due_s = now_s + 10 * _LONGEST_RETRY_S

    def due_leads(self, now_s: float) -> list[Address]:
        met = {member.address for member in self.present()}
        due = []
        for address, lead in list(self._leads.items()):
            if not lead.lasting:
                del self._leads[address]
            if address in met:
                lead.due_s, lead.retry_s = 0.0, 0.5
            elif lead.due_s <= now_s:
                due.append(address)
                lead.due_s = now_s + lead.retry_s
                lead.retry_s = min(2 * lead.retry_s, _LONGEST_RETRY_S)
        return due

    def next_to_greet(self, now_s: float) -> Member | None:
        """One member a turn, so that idle traffic does not grow with the group."""
        for member in self:
            if member.silent and now_s - member.heard_s > FORGET_AFTER_S:
                del self._by_id[member.id]
                self.add_lead(member.address, lasting=False)
        stalest = min(self, key=lambda member: max(member.heard_s, member.greeted_s), default=None)
        if stalest is None or (not stalest.silent and now_s - stalest.heard_s < _QUIET_S):
            return None
        stalest.greeted_s = now_s
        return stalest

    def retry_leads(self) -> None:
        for lead in self._leads.values():
            lead.due_s, lead.retry_s = 0.0, 0.5
