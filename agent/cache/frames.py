"""An item as a stream between members, with signs of life while there is nothing to send."""

import asyncio
import time
from collections.abc import AsyncGenerator, Mapping
from contextlib import suppress

import aiohttp
from aiohttp import web

from agent.cache.content import Content
from agent.cache.messages import MAX_LEADERS, Frame, Head
from agent.cache.resource import FetchError
from agent.group.channel import MemberError
from agent.group.members import Member
from agent.group.service import Group

_SIGN_OF_LIFE_EVERY_S = 0.5
SILENCE_S = 2.5
_WITHOUT_BYTES_S = 70.0
_SLOWEST_WRITE_S = 30.0
# A write is copied four times on its way through TLS, whose buffers then stay as large for good.
_WRITE_BYTES = 128 * 1024
_KEEP_CONNECTION_BYTES = 1_000_000


async def send_frames(
    request: web.BaseRequest, content: Content, offset: int, leaders: list[str]
) -> tuple[web.StreamResponse, int]:
    """Returns the response, and the bytes of the item that were sent."""
    response, start = web.StreamResponse(), offset
    writing = asyncio.Lock()

    async def write(frame: bytes, data: bytes | memoryview = b"") -> None:
        async with writing, asyncio.timeout(_SLOWEST_WRITE_S):
            await response.write(frame + data[:_WRITE_BYTES])
            for at in range(_WRITE_BYTES, len(data), _WRITE_BYTES):
                await response.write(data[at : at + _WRITE_BYTES])

    async def show_life() -> None:
        with suppress(ConnectionError, TimeoutError):
            while True:
                await asyncio.sleep(_SIGN_OF_LIFE_EVERY_S)
                await write(Frame(leaders=leaders).encode())

    await response.prepare(request)
    living = asyncio.create_task(show_life())
    try:
        with suppress(ConnectionError, TimeoutError, FetchError):  # a stream without its end frame has failed
            head = await content.head()
            if not head.unshared:
                await write(Frame(head=head).encode())
                while data := await content.read(offset):
                    await write(Frame(count=len(data)).encode(), data)
                    offset += len(data)
                await write(Frame(end=True).encode())
    finally:
        living.cancel()
    return response, offset - start


async def receive_frames(
    group: Group, member: Member, path: str, query: Mapping[str, object], leaders: list[str]
) -> AsyncGenerator[Head | bytes]:
    """Ends only if the member sent everything; raises MemberError otherwise. Keeps `leaders` up to date."""
    timeout = aiohttp.ClientTimeout(connect=SILENCE_S, sock_read=SILENCE_S)
    try:
        async with group.channel.request(member.address, "GET", path, params=query, timeout=timeout) as reply:
            progress_s, transport = time.monotonic(), reply.connection and reply.connection.transport
            while reply.status == 200 and time.monotonic() - progress_s < _WITHOUT_BYTES_S:
                frame = Frame.model_validate_json(await reply.content.readline())
                if frame.end:
                    await reply.content.read(1)  # the end of the response, so that its connection is kept
                    if transport and reply.content.total_bytes > _KEEP_CONNECTION_BYTES:
                        transport.close()
                    return
                if group.id in frame.leaders:  # stale answers have closed a circle
                    break
                if frame.leaders:
                    leaders[1:] = frame.leaders[: MAX_LEADERS - 1]
                if frame.head:
                    yield frame.head
                if frame.count:
                    yield await reply.content.readexactly(frame.count)
                    progress_s = time.monotonic()
    except MemberError:
        member.silent = True
        raise
    except (ValueError, EOFError, OSError, aiohttp.http.HttpProcessingError):
        pass
    raise MemberError(f"{member.address.host} did not send the whole item")
