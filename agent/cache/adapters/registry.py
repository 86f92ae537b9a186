"""Container images: a pull-through mirror, which fetches only what a registry gives to strangers."""

import hashlib
import json
import re
from collections.abc import Mapping
from dataclasses import replace
from functools import partial

from aiohttp import web
from yarl import URL

from agent.cache.origin import refusal
from agent.cache.pages import read_page
from agent.cache.replies import Replies
from agent.cache.resource import FetchError, Resource
from agent.cache.settings import mirror_folder

_PATH = re.compile(
    r"/v2/((?:[a-z0-9][a-z0-9._-]*/)+)(manifests|blobs)/(?:sha256:([0-9a-f]{64})|\w[\w.-]{0,127})"
)
_MAX_MANIFEST_BYTES = 4 * 1024 * 1024
_MAX_TOKENS = 64
_DOCKER_HUB = "docker.io"
_IMAGE, _INDEX = "application/vnd.oci.image.manifest.v1+json", "application/vnd.oci.image.index.v1+json"


class Registry:
    def __init__(self, replies: Replies) -> None:
        self._replies = replies
        self._tokens: dict[URL, dict[str, str]] = {}

    async def answer(self, request: web.BaseRequest, registries: Mapping[str, str]) -> web.StreamResponse:
        if request.path == "/v2/":
            return web.json_response({}, headers={"Docker-Distribution-API-Version": "registry/2.0"})
        if not (path := _PATH.fullmatch(request.path)) or (path[2] == "blobs" and not path[3]):
            raise FetchError("a mirror serves only manifests and blobs", 404)
        namespace = request.query.get("ns")
        if not namespace and request.headers.get("User-Agent", "").startswith("docker/"):
            namespace = _docker_hub(registries)
        repository = _repository(path[1].rstrip("/"), namespace, registries)
        digest = path[3]
        resource = Resource(
            repository / path[2] / request.path.rpartition("/")[2],
            digest,
            {
                "Accept": ", ".join(request.headers.getall("Accept", ["*/*"])),
                **self._tokens.get(repository, {}),
            },
            answer_challenge=partial(self._anonymous_token, repository),
        )
        try:
            if path[2] == "blobs":
                return await self._replies.item(
                    request, resource, {"Docker-Content-Digest": f"sha256:{digest}"}
                )
            return _manifest_response(await self._manifest(repository, resource))
        except FetchError as error:
            if error.status not in (401, 403):
                raise
            # The client then goes to the registry itself, with credentials that never pass through here.
            self._replies.ledger.note_unshared(repository.name, "it needed credentials")
            raise FetchError("the registry gives this only to those who log in", 404) from None

    async def _manifest(self, repository: URL, resource: Resource) -> bytes:
        if not resource.digest:
            told = (await self._replies.pages.get(resource, "HEAD", refresh=True)).headers
            named = re.fullmatch(r"sha256:([0-9a-f]{64})", told.get("Docker-Content-Digest", ""))
            if not named:
                return (await self._replies.pages.get(resource, refresh=True)).body
            headers = {**resource.headers, **self._tokens.get(repository, {})}
            resource = replace(
                resource, url=repository / "manifests" / named[0], digest=named[1], headers=headers
            )
        async with self._replies.delivery(resource).opened() as delivery:
            manifest, (_, data) = b"", await delivery.start(0)
            while data:
                manifest += data
                if len(manifest) > _MAX_MANIFEST_BYTES:
                    raise FetchError(f"the manifest is over the limit of {_MAX_MANIFEST_BYTES:,} bytes")
                delivery.count(len(data))
                data = await delivery.more()
        return manifest

    async def _anonymous_token(self, repository: URL, challenge: str) -> dict[str, str]:
        terms = dict(re.findall(r'(\w+)="([^"]*)"', challenge))
        if not challenge.lower().startswith("bearer ") or "realm" not in terms:
            raise FetchError("it needs credentials", 401)
        try:
            realm = URL(terms["realm"]).update_query(
                {k: terms[k] for k in ("service", "scope") if k in terms}
            )
            async with await self._replies.fetcher.origins.send("GET", realm, {}) as response:
                if response.status != 200:
                    raise refusal(response)
                granted = json.loads(await read_page(response, limit_bytes=100_000))
            header = {"Authorization": f"Bearer {granted.get('token') or granted['access_token']}"}
        except (ValueError, LookupError, AttributeError, RecursionError):
            raise FetchError(f"{repository.host} gave no usable token") from None
        self._tokens[repository] = header
        if len(self._tokens) > _MAX_TOKENS:
            del self._tokens[next(iter(self._tokens))]
        return header


def _docker_hub(registries: Mapping[str, str]) -> str:
    """Docker asks a mirror only for the Hub's images. Another registry may have others of the same name."""
    at_hub = [name for name, url in registries.items() if f".{URL(url).host}".endswith(f".{_DOCKER_HUB}")]
    return at_hub[0] if at_hub and _DOCKER_HUB not in registries else _DOCKER_HUB


def _repository(path: str, namespace: str | None, registries: Mapping[str, str]) -> URL:
    """podman and skopeo name the registry in the path, containerd as `ns`, and Docker not at all."""
    folder, _, rest = path.partition("/")
    name = namespace or next(iter(registries))
    if (
        not namespace
        and rest
        and (named := [known for known in registries if mirror_folder(known) == folder])
    ):
        name, path = named[0], rest
    if name not in registries:
        raise FetchError("that registry is not set up; see 'rat-agent cache setup containers'", 404)
    upstream = URL(registries[name])
    return upstream.with_path(f"/v2{upstream.path.rstrip('/')}/{path}")


def _manifest_response(manifest: bytes) -> web.Response:
    try:
        fields = json.loads(manifest)
        media_type = fields.get("mediaType") or (_INDEX if "manifests" in fields else _IMAGE)
        if not re.fullmatch(r"[\w.+/-]+", media_type):
            raise ValueError
    except (ValueError, TypeError, AttributeError, RecursionError):
        raise FetchError("the registry sent a manifest that cannot be read") from None
    digest = f"sha256:{hashlib.sha256(manifest).hexdigest()}"
    return web.Response(body=manifest, headers={"Content-Type": media_type, "Docker-Content-Digest": digest})
