"""Requests to origins."""

import asyncio
import errno
import os
import time
import zlib
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from typing import Any
from urllib.request import getproxies_environment, proxy_bypass_environment  # type: ignore[attr-defined]

import aiohttp
from yarl import URL

from agent.cache import validators
from agent.cache.blocks import BLOCK_BYTES
from agent.cache.resource import FetchError, Resource, Unreachable, hash_of

Response = aiohttp.ClientResponse

_MAX_REDIRECTS = 10
_SILENT_FOR_S = 30.0
_CUT_OFF = (errno.ECONNRESET, errno.ECONNABORTED, errno.ETIMEDOUT)
_GZIP_MARK = b"\x1f\x8b"
_PASSED_WITH_ERRORS = ("WWW-Authenticate", "Retry-After", "X-Error-Code", "X-Error-Message", "X-Repo-Commit")


class Origins:
    @asynccontextmanager
    async def opened(self) -> AsyncIterator[None]:
        self._proxies = getproxies_environment()
        self._silent: tuple[str | None, float] = None, 0.0
        # Not trust_env, which would also send passwords from ~/.netrc: what they fetched would look public.
        async with aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=64),
            timeout=aiohttp.ClientTimeout(sock_connect=10),
            headers={"User-Agent": "rat-agent", "Accept-Encoding": "identity"},
            cookie_jar=aiohttp.DummyCookieJar(),
            auto_decompress=False,
            requote_redirect_url=False,
            read_bufsize=BLOCK_BYTES,
            max_field_size=65_536,
            middlewares=[self._by_proxy] if self._proxies else [],
        ) as self._session:
            yield

    async def _by_proxy(self, request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType) -> Response:
        """Chosen anew at each redirect, which may lead to another scheme, or out of `no_proxy`."""
        url = request.url
        proxy = self._proxies.get(url.scheme)
        if proxy and not proxy_bypass_environment(f"{url.host}:{url.port}", self._proxies):
            request.update_proxy(URL(proxy if "://" in proxy else f"http://{proxy}"), None, None)
        return await send(request)

    def was_silent(self, url: URL | None) -> bool:
        """Whether its host has just let a request time out: whoever has a fallback need not wait again."""
        host, since_s = self._silent
        return url is not None and url.host == host and time.monotonic() - since_s < _SILENT_FOR_S

    async def send(
        self,
        method: str,
        url: URL,
        headers: Mapping[str, str],
        *,
        follow: bool = True,
        patience_s: float | None = 60,
        body: aiohttp.StreamReader | None = None,
    ) -> Response:
        """The caller releases the response."""
        try:
            async with asyncio.timeout(patience_s):
                return await self._session.request(
                    method,
                    url,
                    headers=headers,
                    data=body,
                    allow_redirects=follow,
                    max_redirects=_MAX_REDIRECTS,
                )
        except aiohttp.TooManyRedirects:
            raise FetchError(f"{url.host} redirects more than {_MAX_REDIRECTS} times") from None
        except aiohttp.ClientConnectorCertificateError as error:
            cause = getattr(error.certificate_error, "verify_message", "")
            raise Unreachable(f"the certificate of {error.host} is not trusted: {cause}") from None
        except aiohttp.ClientConnectorError as error:
            if isinstance(error, aiohttp.ClientConnectorDNSError):
                self._silent = url.host, time.monotonic()
                raise Unreachable(f"cannot find {error.host}: {error.strerror}") from None
            is_tls = isinstance(error, aiohttp.ClientSSLError)
            cause = "TLS failed" if is_tls else os.strerror(error.errno) if error.errno else "no connection"
            raise Unreachable(f"cannot reach {error.host}: {cause}") from None
        except TimeoutError:
            self._silent = url.host, time.monotonic()
            raise Unreachable(f"{url.host} did not answer in time", 504) from None
        except (aiohttp.ClientError, ValueError, OSError) as error:
            # The error's own text may quote the URL, with its secrets.
            raise Unreachable(f"{url.host} gave no usable answer ({type(error).__name__})") from None

    async def request(
        self, method: str, resource: Resource, extra: Mapping[str, str], **options: Any
    ) -> Response:
        assert resource.url
        headers = {**resource.headers, **extra}
        response = await self.send(method, resource.url, headers, **options)
        if response.status == 401 and resource.answer_challenge:
            response.release()
            headers |= await resource.answer_challenge(response.headers.get("WWW-Authenticate", ""))
            return await self.send(method, resource.url, headers, **options)
        return response

    async def open(
        self, resource: Resource, method: str = "GET", offset: int = 0, patience_s: float = 60
    ) -> Response:
        """A response with the item, or with its bytes from `offset` if the origin can do that."""
        wanted = {"Range": f"bytes={offset}-"} if offset else {}
        response = await self.request(method, resource, wanted, patience_s=patience_s)
        is_part = response.status == 206 and validators.first_offset(response.headers) == offset
        if response.status == 200 or (is_part and not validators.encoding(response.headers)):
            return response
        response.close()
        if offset and response.status in (206, 416):
            return await self.open(resource, method, 0, patience_s)
        raise refusal(response)


def refusal(response: Response) -> FetchError:
    kind = Unreachable if response.status >= 500 else FetchError
    headers = {name: response.headers[name] for name in _PASSED_WITH_ERRORS if name in response.headers}
    status = response.status if response.status >= 400 else 502
    return kind(f"{response.url.host} answered {response.status} {response.reason}", status, headers)


def version_key(resource: Resource, response: Response, *, sized: bool = True) -> str | None:
    """Equal on every device that is told the same by the origin. None if versions cannot be told apart."""
    headers = response.headers
    if validators.why_unversioned(headers, time.time()):
        return None
    size_bytes = validators.whole_size_bytes(headers) if sized else None
    return hash_of(
        resource.name, response.url.path, headers.get("ETag"), headers.get("Last-Modified"), size_bytes
    )


async def arriving(response: Response, patience_s: float) -> AsyncIterator[bytes]:
    """The body, with any compression in transit undone."""
    coding = validators.encoding(response.headers)
    if coding not in (None, "gzip", "x-gzip", "deflate"):
        raise FetchError(f"{response.url.host} sent the encoding {coding!r:.20}, which was not asked for")
    try:
        chunks = _raw(response, patience_s)
        is_archive = any(step.url.name.endswith((".gz", ".tgz")) for step in (*response.history, response))
        async for chunk in _inflated(chunks, is_archive=is_archive) if coding else chunks:
            yield chunk
    except TimeoutError:
        raise Unreachable(f"{response.url.host} stalled", 504) from None
    except (aiohttp.ClientError, aiohttp.http.HttpProcessingError, OSError):
        raise Unreachable(f"{response.url.host} broke off") from None
    except zlib.error:
        raise FetchError(f"{response.url.host} sent damaged compressed data") from None


async def _raw(response: Response, patience_s: float) -> AsyncIterator[bytes]:
    closing = _closing_that_ends(response)
    while not response.content.at_eof():
        async with asyncio.timeout(patience_s):
            chunk = await response.content.readany()
        yield chunk
    error = closing.exception() if closing and closing.done() else None
    if error and getattr(error.__cause__, "errno", None) in _CUT_OFF:
        raise error


def _closing_that_ends(response: Response) -> asyncio.Future[None] | None:
    """A body with no length ends with its connection, and aiohttp takes even a reset for that end."""
    is_framed = "Content-Length" in response.headers or "Transfer-Encoding" in response.headers
    protocol = response.connection.protocol if response.connection and not is_framed else None
    if closing := None if protocol is None else protocol.closed:
        closing.add_done_callback(lambda done: done.cancelled() or done.exception())  # nobody may ask
    return closing


async def _inflated(chunks: AsyncIterator[bytes], *, is_archive: bool) -> AsyncIterator[bytes]:
    pending = b""
    async for chunk in chunks:
        pending += chunk
        if len(pending) >= 4096:
            break
    # Some servers call a .gz file's own compression an encoding. It is one only if there is gzip inside.
    if is_archive and _inflater().decompress(pending, 2) != _GZIP_MARK:
        yield pending
        async for chunk in chunks:
            yield chunk
        return
    inflater = _inflater()
    while pending or (pending := await anext(chunks, b"")):
        inflater = _inflater() if inflater.eof else inflater
        yield inflater.decompress(pending, BLOCK_BYTES)
        pending = inflater.unused_data if inflater.eof else inflater.unconsumed_tail
    yield inflater.flush()
    if not inflater.eof:
        raise aiohttp.ClientPayloadError


def _inflater() -> "zlib._Decompress":
    return zlib.decompressobj(32 + zlib.MAX_WBITS)  # gzip or zlib, by its header
