"""The HTTP port for this device's own programs: who may use it, and which adapter answers."""

import re
from collections.abc import Callable

from aiohttp import web

from agent.cache.adapters import apt, python
from agent.cache.adapters.huggingface import HuggingFace
from agent.cache.adapters.registry import Registry
from agent.cache.replies import Replies
from agent.cache.resource import FetchError
from agent.cache.settings import Upstreams
from agent.console import printable

_LOOPBACK_HOST = re.compile(r"(localhost|127(\.[0-9]{1,3}){3}|\[::1\])(:[0-9]+)?", re.I)
_SENT_BY_BROWSERS = ("Origin", "Referer", "Sec-Fetch-Site")
_DOT_SEGMENT = re.compile(r"/\.\.?(/|$)")


class LocalPort:
    def __init__(self, replies: Replies, upstreams: Callable[[], Upstreams]) -> None:
        self._replies, self._upstreams = replies, upstreams
        self._hugging_face, self._registry = HuggingFace(replies), Registry(replies)

    async def answer(self, request: web.BaseRequest) -> web.StreamResponse:
        try:
            return await self._dispatch(request)
        except FetchError as error:
            # Most programs show the reason phrase and not the body.
            cause = printable(f"rat-agent: {error}").encode("ascii", "replace").decode()
            return web.Response(status=error.status, reason=cause[:200], text=cause, headers=error.headers)

    async def _dispatch(self, request: web.BaseRequest) -> web.StreamResponse:
        headers, upstreams = request.headers, self._upstreams()
        as_proxy = not request.raw_path.startswith("/")
        # A page cannot hide these headers, nor the name by which it reached this port (DNS rebinding).
        if (
            any(name in headers for name in _SENT_BY_BROWSERS)
            or headers.get("User-Agent", "").startswith("Mozilla/")
            or not (as_proxy or _LOOPBACK_HOST.fullmatch(headers.get("Host", "")))
        ):
            raise FetchError("this port serves programs on this device, not web pages", 403)
        if request.method == "CONNECT" or _DOT_SEGMENT.search(request.path):
            raise FetchError("this is no open proxy, and opens no tunnels", 403)
        tool = "" if as_proxy else request.rel_url.raw_path.split("/")[1]
        if tool == "huggingface" and upstreams.huggingface:
            return await self._hugging_face.answer(request, upstreams.huggingface)
        if request.method not in ("GET", "HEAD"):
            raise FetchError("only downloads pass through here", 405)
        if as_proxy:
            return await apt.answer(request, self._replies, upstreams.apt)
        if index := {"pip": upstreams.pip, "uv": upstreams.uv}.get(tool):
            return await python.answer(request, self._replies, tool, index)
        if tool == "v2" and upstreams.registries:
            return await self._registry.answer(request, upstreams.registries)
        raise FetchError("nothing is set up at this path; see 'rat-agent cache setup --help'", 404)
