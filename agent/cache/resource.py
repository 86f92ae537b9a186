"""What a program asks for, and the ways in which that fails."""

import hashlib
import re
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from typing import Annotated, Literal, NamedTuple

from pydantic import Field
from yarl import URL

#: Identifies an item's bytes: their SHA-256 or, for a plain URL, a hash of the URL and its validators.
Key = Annotated[str, Field(pattern=r"^[0-9a-f]{64}$")]
Source = Literal["local", "peer", "origin"]

MAX_LABEL_LENGTH = 120
NEEDS_CREDENTIALS = "it needed credentials"
_SECRET_NAME = re.compile(
    r"token|sig|key|credential|auth|secret|pass|pwd|session|jwt|hmac|ticket|licen[cs]e|expire|^code$", re.I
)
# A UUID, or a long run of letters and digits.
_SECRET_VALUE = re.compile(
    r"[0-9a-f]{8}(-[0-9a-f]{4}){3}|(?=[a-z]{0,15}[0-9])(?=[0-9]{0,15}[a-z])[a-z0-9]{16}", re.I
)


def hash_of(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()


class Alias(NamedTuple):
    """The version that a URL had when its origin was last asked."""

    name: Key
    key: Key


@dataclass(frozen=True, slots=True)
class Resource:
    url: URL | None  # None for an item that a neighbour hands over
    digest: str | None = None
    headers: Mapping[str, str] = field(default_factory=dict)
    credentials: bool = False
    #: The program checks the bytes against a signature, so the last version will do while the origin is away.
    self_checking: bool = False
    #: Turns a WWW-Authenticate challenge into headers, for origins that want a token even from strangers.
    answer_challenge: Callable[[str], Awaitable[Mapping[str, str]]] | None = None

    @property
    def name(self) -> str:
        return hash_of("url", str(self.url))

    @property
    def label(self) -> str:
        return (self.url.name or self.url.host or "")[-MAX_LABEL_LENGTH:] if self.url else ""

    @property
    def is_private(self) -> bool:
        if self.credentials or not self.url:
            return self.credentials
        in_url = self.url.raw_user or self.url.raw_password or _SECRET_VALUE.search(self.url.query_string)
        return bool(in_url) or any(map(_SECRET_NAME.search, self.url.query))


class FetchError(Exception):
    """One line for the user. `status` and `headers` are for a program that speaks HTTP."""

    def __init__(self, cause: str, status: int = 502, headers: Mapping[str, str] | None = None) -> None:
        super().__init__(cause)
        self.status, self.headers = status, headers or {}


def same_site(one: URL, other: URL) -> bool:
    return (one.scheme, one.host, one.port) == (other.scheme, other.host, other.port)


def told_url(text: str) -> URL:
    """An address, already percent-encoded, that came from the network."""
    try:
        url = URL(text, encoded=True)
        _ = url.host, url.port  # these are parsed only when asked for
    except (ValueError, IndexError):
        raise FetchError(f"{text.partition('?')[0]!r:.80} is not a valid address") from None
    return url


class Unreachable(FetchError):
    """The origin is away or failing, as opposed to refusing."""


class Lost(FetchError):
    """What was read so far is right, but the rest must be looked for again."""


class Spoilt(FetchError):
    """What was read so far is worthless."""


class Superseded(Spoilt):
    """What was read so far is worthless, but a fresh start may succeed."""
