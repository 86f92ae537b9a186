"""What members, and `rat-agent get`, say about items."""

from typing import Annotated, Literal

from pydantic import BaseModel, Field

from agent.cache.resource import MAX_LABEL_LENGTH, Alias, Key, Source

ASK, ITEM, OFFER, GOSSIP = "/1/ask", "/1/item", "/1/offer", "/1/gossip"
MAX_LEADERS = 16
MAX_FRAME_BYTES = 1024 * 1024

Count = Annotated[int, Field(ge=0, lt=2**62)]
#: How far a member is with an item. `busy` is of no use to others: it follows somebody itself.
Stage = Literal["none", "held", "origin", "choosing", "busy"]


class Message(BaseModel):
    def encode(self) -> bytes:
        return self.model_dump_json(exclude_defaults=True).encode() + b"\n"


class Question(Message):
    key: Key  # or the name of a URL
    have_bytes: Count | None = None  # given by a member that would fetch it if nobody else does


class Answer(Message):
    stage: Stage = "none"
    have_bytes: Count = 0
    key: Key | None = None  # the version that is held of a URL


class Offer(Message):
    key: Key
    digest: Key | None = None
    size_bytes: Count


class Head(Message):
    key: Key
    offset: Count = 0
    size_bytes: Count | None = None
    digest: Key | None = None
    alias: Alias | None = None
    label: str = Field(default="", max_length=MAX_LABEL_LENGTH)
    unshared: str | None = None


class Frame(Message):
    """One line of a stream: a head, then bytes, then an end or an error. An empty one is a sign of life."""

    head: Head | None = None
    count: int = Field(default=0, ge=0, le=MAX_FRAME_BYTES)  # bytes that follow the line
    source: Source | None = None
    #: In a sign of life: the members on whom the sender waits, each following the next.
    leaders: list[str] = Field(default=[], max_length=MAX_LEADERS)
    end: bool = False
    error: str | None = None
    spoilt: bool = False  # after the error, the bytes so far are worthless
    again: bool = False  # after the error, a fresh start may succeed
