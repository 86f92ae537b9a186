"""The ways to answer a program on the local port: with an item, or by passing its request on."""

import re
import socket
import struct
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass

import aiohttp
from aiohttp import web
from multidict import CIMultiDict
from yarl import URL

from agent.cache import validators
from agent.cache.delivery import Delivery, Ledger
from agent.cache.fetcher import Fetcher
from agent.cache.pages import Pages
from agent.cache.resource import FetchError, Resource, Unreachable

_HOP_BY_HOP = re.compile(
    r"host|connection|keep-alive|proxy-.*|te|trailer|transfer-encoding|upgrade|expect", re.I
)
_RANGE = re.compile(r"bytes=([0-9]{0,18})-([0-9]{0,18})")


def credentials_of(request: web.BaseRequest) -> dict[str, str]:
    return {name: request.headers[name] for name in ("Authorization", "Cookie") if name in request.headers}


@dataclass(frozen=True)
class Replies:
    fetcher: Fetcher
    pages: Pages
    ledger: Ledger

    def delivery(self, resource: Resource, *, withhold: bool = True) -> Delivery:
        return Delivery(self.fetcher, self.ledger, resource, withhold=withhold)

    async def item(
        self, request: web.BaseRequest, resource: Resource, extra: Mapping[str, str] | None = None
    ) -> web.StreamResponse:
        headers = {"Content-Type": "application/octet-stream", **(extra or {})}
        if request.method == "HEAD":
            return await self._describe(resource, headers)
        wanted = _RANGE.fullmatch(request.headers.get("Range", ""))
        start, stop = await self._span(resource, *wanted.groups()) if wanted else (0, None)
        version = request.headers.get("If-Range", "").strip('"') or None
        async with self.delivery(resource).opened() as delivery:
            head, data = await delivery.start(start, version)
            size_bytes, status = head.size_bytes, 200
            is_range = wanted and (start or stop) and head.offset == start and version in (None, head.key)
            if is_range and size_bytes is not None:
                if start >= size_bytes:
                    return web.Response(status=416, headers={"Content-Range": f"bytes */{size_bytes}"})
                stop, status = min(stop or size_bytes, size_bytes), 206
                headers["Content-Range"] = f"bytes {start}-{stop - 1}/{size_bytes}"
            else:
                start, stop = 0, size_bytes
            response = web.StreamResponse(status=status, headers={"ETag": f'"{head.key}"', **headers})
            response.content_length = None if stop is None else stop - start
            try:
                await response.prepare(request)
                while data:
                    data = data[: None if stop is None else stop - start]
                    if start + len(data) == stop:
                        await delivery.vouch()
                    delivery.count(len(data))
                    await response.write(data)
                    start += len(data)
                    data = await delivery.more() if start != stop else memoryview(b"")
            except (FetchError, ConnectionError):
                _break_off(request)
            return response

    async def _span(self, resource: Resource, first: str, last: str) -> tuple[int, int | None]:
        if first:
            is_valid = not last or int(last) >= int(first)
            return (int(first), int(last) + 1 if last else None) if is_valid else (0, None)
        size_bytes = await self._size_bytes(resource) if last else None
        return (max(0, size_bytes - int(last)), size_bytes) if size_bytes else (0, None)

    async def _size_bytes(self, resource: Resource) -> int | None:
        if resource.digest and (item := self.fetcher.keeper.find(resource.digest)):
            return item.size_bytes
        try:
            async with await self.fetcher.origins.open(resource, "HEAD") as response:
                return validators.whole_size_bytes(response.headers)
        except Unreachable:
            async with self.delivery(resource, withhold=False).opened() as delivery:
                return (await delivery.start(0))[0].size_bytes

    async def _describe(self, resource: Resource, headers: dict[str, str]) -> web.StreamResponse:
        # Invited to, uv reads a wheel in pieces: cheap if it is here, a waste of the uplink if not.
        if resource.digest and self.fetcher.keeper.find(resource.digest):
            headers["Accept-Ranges"] = "bytes"
        response = web.StreamResponse(headers=headers)
        response.content_length = await self._size_bytes(resource)
        return response

    async def relay(
        self, request: web.BaseRequest, url: URL, reason: str, relocate: Callable[[str], str] = str
    ) -> web.StreamResponse:
        """Pass a request on as it is, and keep nothing. `relocate` rewrites a redirect in the answer."""
        self.ledger.note_unshared(Resource(url).label, reason)
        body = request.content if request.body_exists else None
        async with await self.fetcher.origins.send(
            request.method,
            url,
            _end_to_end(request.headers),
            follow=request.method in ("GET", "HEAD"),
            body=body,
            patience_s=None if body else 60,
        ) as answer:
            response = web.StreamResponse(status=answer.status, headers=_end_to_end(answer.headers))
            if "Location" in response.headers:
                response.headers["Location"] = relocate(response.headers["Location"])
            try:
                await response.prepare(request)
                async for chunk in answer.content.iter_any():
                    await response.write(chunk)
                    self.ledger.bytes["origin"] += len(chunk)
                    self.ledger.unshared_bytes += len(chunk)
            except (aiohttp.ClientError, ConnectionError):
                _break_off(request)
            return response


def _end_to_end(headers: Mapping[str, str]) -> CIMultiDict[str]:
    """A header may come in several lines."""
    return CIMultiDict((name, value) for name, value in headers.items() if not _HOP_BY_HOP.fullmatch(name))


def _break_off(request: web.BaseRequest) -> None:
    """End a response so that no program takes it for complete: by a reset, not by a clean close."""
    if request.transport:
        with suppress(OSError):
            connection = request.transport.get_extra_info("socket")
            connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        request.transport.abort()
