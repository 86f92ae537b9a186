"""apt, which names the local port as its proxy for plain-HTTP repositories. Nothing is rewritten."""

import re

from aiohttp import web
from yarl import URL

from agent.cache.replies import Replies, credentials_of
from agent.cache.resource import FetchError, Resource, same_site, told_url

_BY_HASH = re.compile(r"/by-hash/SHA256/([0-9a-f]{64})$")
_SIGNED_INDEXES = ("InRelease", "Release", "Release.gpg")


async def answer(
    request: web.BaseRequest, replies: Replies, repositories: tuple[str, ...]
) -> web.StreamResponse:
    url = told_url(request.raw_path)
    if not any(same_site(url, URL(repository)) for repository in repositories):
        raise FetchError("this is no open proxy; 'rat-agent cache setup apt' adds apt's repositories", 403)
    if url.name in _SIGNED_INDEXES:
        return await replies.relay(request, url, "a signed index always comes from the origin")
    by_hash, credentials = _BY_HASH.search(url.path), credentials_of(request)
    from_apt = "APT-HTTP" in request.headers.get("User-Agent", "")
    resource = Resource(
        url,
        by_hash[1] if by_hash else None,
        credentials,
        credentials=bool(credentials),
        self_checking=from_apt and url.name.endswith(".deb"),
    )
    return await replies.item(request, resource)
