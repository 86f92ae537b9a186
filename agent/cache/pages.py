"""Small answers that name digests, such as an index page. Each device takes them from the origin itself."""

import asyncio
import io
import json
import time
import zlib
from collections.abc import Callable
from dataclasses import dataclass, replace

from yarl import URL

from agent.cache import validators
from agent.cache.origin import Origins, Response, arriving, refusal
from agent.cache.resource import FetchError, Resource, Unreachable, hash_of
from agent.cache.store import Store

MAX_PAGE_BYTES = 32_000_000
# However long the origin allows: a new release should not stay hidden.
LONGEST_FRESH_S = 60.0
_MEMORY_BYTES = 2_000_000
_INLINE_BYTES = 20_000
_PATIENCE_WITH_COPY_S = 5.0
_WITHDRAWN = (401, 403, 404, 410)
_KEPT_HEADERS = (
    "Content-Type",
    "Content-Length",
    "ETag",
    "Last-Modified",
    "Location",
    "Docker-Content-Digest",
)
_KEPT_HEADERS_OF_HUBS = ("X-Linked-Etag", "X-Linked-Size", "X-Repo-Commit")


@dataclass(frozen=True, slots=True)
class Page:
    url: str  # after redirects
    headers: dict[str, str]
    body: bytes
    fresh_until_s: float = 0.0

    def packed(self) -> bytes:
        return json.dumps([self.url, self.headers]).encode() + b"\n" + zlib.compress(self.body, 1)

    @classmethod
    def unpacked(cls, packed: bytes) -> "Page | None":
        line, _, body = packed.partition(b"\n")
        try:
            url, headers = json.loads(line)
            return cls(url, headers, zlib.decompress(body))
        except (ValueError, zlib.error):
            return None


Rewrite = Callable[[bytes, str, URL], bytes]  # of the body, given its type and address


class Pages:
    """The last copy of a page is used while it is unchanged, and while the origin is away."""

    def __init__(self, origins: Origins, store: Store, budget_bytes: int) -> None:
        self._origins, self._store, self._budget_bytes = origins, store, budget_bytes
        self._recent: dict[str, Page] = {}
        self._recent_bytes = 0

    def forget(self) -> None:
        self._recent, self._recent_bytes = {}, 0

    async def get(
        self,
        resource: Resource,
        method: str = "GET",
        *,
        follow: bool = True,
        refresh: bool = False,
        rewrite: Rewrite | None = None,
        variant: str = "",
    ) -> Page:
        name = hash_of(method, resource.name, resource.headers.get("Accept"), variant)
        known = None if resource.is_private else self._recent.get(name) or await self._load(name)
        if known and not refresh and time.monotonic() < known.fresh_until_s:
            return known
        if known and self._origins.was_silent(resource.url):
            return known
        try:
            page, is_private = await self._fetch(resource, method, follow, known, rewrite)
        except Unreachable:
            if not known:
                raise
            return known
        except FetchError as error:
            if known and error.status in _WITHDRAWN:
                await self._drop(name)
            raise
        if known and is_private:
            await self._drop(name)
        if not is_private and not resource.is_private:
            self._remember(name, page)
            if not known or (page.body, page.headers) != (known.body, known.headers):
                await self._store.work(
                    lambda index: index.save_page(name, page.packed(), time.time(), self._budget_bytes)
                )
        return page

    async def _load(self, name: str) -> Page | None:
        packed = self._store.look(lambda index: index.page(name))
        return await asyncio.to_thread(Page.unpacked, packed) if packed else None

    async def _drop(self, name: str) -> None:
        self._forget_one(name)
        await self._store.work(lambda index: index.drop_page(name))

    def _forget_one(self, name: str) -> None:
        if old := self._recent.pop(name, None):
            self._recent_bytes -= _weight_bytes(old)

    def _remember(self, name: str, page: Page) -> None:
        self._forget_one(name)
        if _weight_bytes(page) > _MEMORY_BYTES:  # it would push out every other page, and then itself
            return
        self._recent[name] = page
        self._recent_bytes += _weight_bytes(page)
        while self._recent_bytes > _MEMORY_BYTES:
            self._forget_one(next(iter(self._recent)))

    async def _fetch(
        self, resource: Resource, method: str, follow: bool, known: Page | None, rewrite: Rewrite | None
    ) -> tuple[Page, bool]:
        extra = {"Accept-Encoding": "gzip"} if method == "GET" else {}
        if known and method == "GET" and "ETag" in known.headers:
            extra["If-None-Match"] = known.headers["ETag"]
        patience_s = _PATIENCE_WITH_COPY_S if known else 60
        async with await self._origins.request(
            method, resource, extra, follow=follow, patience_s=patience_s
        ) as response:
            is_private = bool(validators.why_private(response.headers))
            fresh_until_s = time.monotonic() + min(LONGEST_FRESH_S, validators.fresh_s(response.headers))
            if known and response.status == 304:
                return replace(known, fresh_until_s=fresh_until_s), is_private
            if response.status != 200 and (follow or "Location" not in response.headers):
                raise refusal(response)
            body = await read_page(response) if method == "GET" else b""
        kept = (*_KEPT_HEADERS, *_KEPT_HEADERS_OF_HUBS)
        headers = {name: response.headers[name] for name in kept if name in response.headers}
        if validators.encoding(response.headers):  # the length is that of the compressed bytes
            headers.pop("Content-Length", None)
        if rewrite:
            parts = body, response.content_type, response.url
            body = rewrite(*parts) if len(body) < _INLINE_BYTES else await asyncio.to_thread(rewrite, *parts)
        return Page(str(response.url), headers, body, fresh_until_s), is_private


async def read_page(response: Response, limit_bytes: int = MAX_PAGE_BYTES) -> bytes:
    body = io.BytesIO()
    async for chunk in arriving(response, patience_s=30):
        body.write(chunk)
        if body.tell() > limit_bytes:
            raise FetchError(f"{response.url.host} sent a page over the limit of {limit_bytes:,} bytes")
    return body.getvalue()


def _weight_bytes(page: Page) -> int:
    return len(page.body) + 2000
