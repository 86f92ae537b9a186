"""The one control message: a fixed header, then 32-bit little-endian words."""

import functools
import math
import struct
import zlib
from collections.abc import Mapping
from itertools import chain
from typing import NamedTuple

from agent.placement.prices import SHARES, Prices

VERSION = 1
MAX_MESSAGE_BYTES = 65_536
MAX_DEVICES = 256
MAX_RUN = 128
_MAX_RUN_WORDS = 4096
MAX_WANTED = 16
CERTAIN = 255

# Version, flags, tag, since, until, the number of words in each of the six lists, then the prices.
_HEADER = struct.Struct(f"<BBIHH6Hf{len(SHARES)}f")
_SNAPSHOT, _RESEND = 1, 2

Words = tuple[int, ...]


class MessageError(ValueError):
    """A neighbour's message cannot be used. Nothing of it was applied."""


class Run(NamedTuple):
    """Consecutive requests of one device. `end` counts all that it had made by the last of them."""

    tag: int
    end: int
    marks: Words


class News(NamedTuple):
    # The sender's identity until it restarts.
    tag: int
    prices: Prices
    # `added` and `removed` lead from one revision of its holdings to another, or from nothing if `snapshot`.
    since: int = 0
    until: int = 0
    added: Words = ()
    removed: Words = ()
    snapshot: bool = False
    # It missed a message, and asks for a snapshot.
    resend: bool = False
    requests: tuple[Run, ...] = ()
    # By tag, its chance of contact with each device that it meets, out of CERTAIN.
    reach: Mapping[int, int] = {}
    # By tag, how many requests of each device it has heard of. It asks for the rest.
    heard: Mapping[int, int] = {}
    # Items that it would like a copy of.
    wanted: Words = ()


def key_of(name: str) -> int:
    """Two items that share a key share their statistics, and may cost a futile lookup; never wrong bytes."""
    return zlib.crc32(name.encode(errors="surrogatepass"))


def encode(news: News) -> bytes:
    runs: list[int] = []
    for run in news.requests:
        runs += (run.tag, run.end, len(run.marks), *run.marks)
    lists = (
        news.added,
        news.removed,
        runs,
        [*chain(*news.reach.items())],
        [*chain(*news.heard.items())],
        news.wanted,
    )
    flags = _SNAPSHOT * news.snapshot | _RESEND * news.resend
    words = [*chain(*lists)]
    capacity_bytes, worths = news.prices
    header = _HEADER.pack(
        VERSION, flags, news.tag, news.since, news.until, *map(len, lists), capacity_bytes, *worths
    )
    return header + struct.pack(f"<{len(words)}I", *words)


# Devices that are simulated in one process all read the same message in turn.
@functools.lru_cache(maxsize=1)
def decode(payload: bytes) -> News:
    if not _HEADER.size <= len(payload) <= MAX_MESSAGE_BYTES:
        raise MessageError(f"a message has {_HEADER.size} to {MAX_MESSAGE_BYTES} bytes, not {len(payload)}")
    version, flags, tag, since, until, *rest = _HEADER.unpack_from(payload)
    lengths, prices = rest[:6], Prices(rest[6], tuple(rest[7:]))
    if version != VERSION:
        raise MessageError(f"message version {version} is not {VERSION}: run one release on all devices")
    if len(payload) != _HEADER.size + 4 * sum(lengths) or not (min(rest) >= 0 and math.isfinite(sum(rest))):
        raise MessageError("the message's header is damaged")
    words, lists = struct.unpack_from(f"<{sum(lengths)}I", payload, _HEADER.size), []
    for length in lengths:
        lists.append(words[:length])
        words = words[length:]
    added, removed, runs, reach, heard, wanted = lists
    if len(wanted) > MAX_WANTED or len(runs) > _MAX_RUN_WORDS or max(reach[1::2], default=0) > CERTAIN:
        raise MessageError("the message is past its limits")
    snapshot, resend = bool(flags & _SNAPSHOT), bool(flags & _RESEND)
    return News(
        tag,
        prices,
        since,
        until,
        added,
        removed,
        snapshot,
        resend,
        _runs(runs),
        _pairs(reach),
        _pairs(heard),
        wanted,
    )


def _pairs(words: Words) -> dict[int, int]:
    if len(words) % 2 or len(words) > 2 * (MAX_DEVICES + 1):
        raise MessageError("the message's list of devices is damaged or too long")
    return dict(zip(words[::2], words[1::2], strict=True)) if words else {}


def _runs(words: Words) -> tuple[Run, ...]:
    runs: list[Run] = []
    at = 0
    while at < len(words):
        if at + 3 > len(words) or words[at + 2] > min(MAX_RUN, words[at + 1], len(words) - at - 3):
            raise MessageError("the message's list of requests is damaged or too long")
        tag, end, length = words[at : at + 3]
        at += 3 + length
        runs.append(Run(tag, end, words[at - length : at]))
    return tuple(runs)
