"""pip and uv: /TOOL/simple/PROJECT/ is the upstream's page, with its links pointed at /TOOL/files/."""

import re

from aiohttp import web
from yarl import URL

from agent.cache import validators
from agent.cache.adapters.simple_index import Links
from agent.cache.replies import Replies, credentials_of
from agent.cache.resource import FetchError, Resource, same_site

_PROJECT = re.compile(r"simple/([A-Za-z0-9][A-Za-z0-9._-]*)/?")
_FOR_EVER = {"Cache-Control": "max-age=31536000, immutable"}


async def answer(request: web.BaseRequest, replies: Replies, tool: str, upstream: str) -> web.StreamResponse:
    path = request.path.removeprefix(f"/{tool}/")
    links = Links(f"/{tool}/files", replies.fetcher.keeper.store.secret)
    credentials = credentials_of(request)
    if path.startswith("files/"):
        url, digest = links.resolve(request.rel_url.raw_path.removeprefix(f"/{tool}/files/"))
        # The program meant its password for the index, not for wherever the index points.
        sent = credentials if same_site(url, URL(upstream)) else {}
        resource = Resource(url, digest, sent, credentials=bool(credentials))
        return await replies.item(request, resource, _FOR_EVER if digest else None)
    if path in ("simple", "simple/"):
        return await replies.relay(request, URL(f"{upstream}/"), "it is the list of all projects")
    if not (project := _PROJECT.fullmatch(path)):
        raise FetchError("that is no project's page", 404)
    headers = {"Accept": request.headers.get("Accept", "text/html"), **credentials}
    page = await replies.pages.get(
        Resource(URL(f"{upstream}/{project[1]}/"), headers=headers, credentials=bool(credentials)),
        refresh=validators.wants_fresh(request.headers),
        rewrite=links.rewrite,
        variant=tool,
    )
    return web.Response(
        body=page.body, headers={"Content-Type": page.headers.get("Content-Type", "text/html")}
    )
