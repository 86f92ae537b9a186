"""Hugging Face: files under /huggingface/REPO/resolve/REVISION/ are items, and the rest passes through."""

import re
import time
from functools import partial
from typing import NamedTuple

from aiohttp import web
from yarl import URL

from agent.cache.replies import Replies, credentials_of
from agent.cache.resource import FetchError, Resource, same_site, told_url

_FILE = re.compile(r"(?!/api/)((?:/[^/]+){1,3}?/resolve/)([^/]+)(/.+)")
_MAX_REDIRECTS = 5
_MAX_PROMISES = 256
_PROMISE_S = 30.0


class File(NamedTuple):
    resource: Resource
    headers: dict[str, str]
    size: str | None


class HuggingFace:
    def __init__(self, replies: Replies) -> None:
        self._replies = replies
        # The client files what it gets under the ETag of its HEAD just before, so the two must agree.
        self._promised: dict[tuple[str, ...], tuple[float, File]] = {}

    async def answer(self, request: web.BaseRequest, upstream: str) -> web.StreamResponse:
        path = request.rel_url.raw_path.removeprefix("/huggingface")
        parts = _FILE.fullmatch(path)
        if not parts or request.method not in ("GET", "HEAD"):
            url = URL(upstream + request.rel_url.raw_path_qs.removeprefix("/huggingface"), encoded=True)
            relocate = partial(_within_port, upstream, url)
            return await self._replies.relay(request, url, "it is a call to the hub, not a file", relocate)
        credentials = credentials_of(request)
        asker = (upstream, path, *credentials.values())
        promised_s, file = self._promised.pop(asker, (0.0, None))
        if not file or request.method == "HEAD" or time.monotonic() - promised_s > _PROMISE_S:
            file = await self._look_up(upstream, parts, credentials)
        if request.method == "GET":
            return await self._replies.item(request, file.resource, file.headers)
        self._promised[asker] = time.monotonic(), file
        if len(self._promised) > _MAX_PROMISES:
            del self._promised[next(iter(self._promised))]
        response = web.StreamResponse(headers=file.headers)
        response.content_length = int(file.size) if file.size and file.size.isdecimal() else None
        return response

    async def _look_up(self, upstream: str, parts: re.Match[str], credentials: dict[str, str]) -> File:
        """Without the user's token if that works: only what a stranger may have is shared."""
        try:
            return await self._look_up_as(upstream, parts, {})
        except FetchError as error:
            if not credentials or error.status not in (401, 403, 404, 429):
                raise
        return await self._look_up_as(upstream, parts, credentials)

    async def _look_up_as(self, upstream: str, parts: re.Match[str], credentials: dict[str, str]) -> File:
        url = URL(upstream + parts[0], encoded=True)
        told: dict[str, str] = {}
        for _ in range(_MAX_REDIRECTS):
            resource = Resource(url, headers=credentials, credentials=bool(credentials))
            page = await self._replies.pages.get(resource, "HEAD", follow=False, refresh=True)
            told |= page.headers
            if "Location" not in page.headers:
                told.setdefault("X-Linked-Size", page.headers.get("Content-Length", ""))
                break
            target = url.join(told_url(page.headers["Location"]))
            if "X-Linked-Size" in told or not same_site(target, url):
                break
            url = target
        commit = told.get("X-Repo-Commit", "")
        revision = commit if re.fullmatch(r"[0-9a-f]{40}", commit) else parts[2]
        # A small file's ETag is its git id, not its SHA-256, so it is shared as a plain URL.
        digest = re.fullmatch(r'"?([0-9a-f]{64})"?', told.get("X-Linked-Etag", ""))
        pinned = URL(upstream + parts[1] + revision + parts[3], encoded=True)
        headers = {"X-Repo-Commit": commit, "ETag": told.get("X-Linked-Etag") or told.get("ETag", "")}
        return File(
            Resource(pinned, digest[1] if digest else None, credentials, credentials=bool(credentials)),
            {name: value for name, value in headers.items() if value},
            told.get("X-Linked-Size"),
        )


def _within_port(upstream: str, asked: URL, location: str) -> str:
    """The hub redirects calls about a repository that was renamed."""
    target, hub = str(asked.join(told_url(location))), str(URL(f"{upstream}/"))
    return f"/huggingface/{target.removeprefix(hub)}" if target.startswith(hub) else target
