"""HTTP over mutual TLS between members, confined to the addresses that may be used."""

import errno
import re
import secrets
import socket
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from typing import Any
from weakref import WeakSet

import aiohttp
from aiohttp import web
from aiohttp.client_proto import ResponseHandler

from agent.group.file import GroupFile
from agent.group.interfaces import source_address
from agent.group.listener import Listener
from agent.group.members import MAX_MEMBERS, Address, Member, Members

MAX_MESSAGE_BYTES = 128_000
MEMBER_HEADER = "Member"
_IDENTITY = re.compile(r"([0-9a-f]{12}):([0-9]{1,5})")
_KEEP_CONNECTION_S = 1800

Handler = Callable[[Member, web.BaseRequest], Awaitable[web.StreamResponse]]


class MemberError(Exception):
    """A member could not be reached, or refused."""


class Channel:
    def __init__(self, file: GroupFile, members: Members, port: int) -> None:
        self.id = secrets.token_hex(6)
        self.port = port
        self.hosts: set[str] = set()
        self._file, self._members = file, members
        self._handlers: dict[str, Handler] = {}
        self._listeners: dict[str, Listener] = {}
        self._outgoing: WeakSet[ResponseHandler] = WeakSet()
        self._session: aiohttp.ClientSession | None = None

    def route(self, path: str, handler: Handler) -> None:
        self._handlers[path] = handler

    def unroute(self, path: str) -> None:
        del self._handlers[path]

    @asynccontextmanager
    async def opened(self) -> AsyncIterator[None]:
        self._server = web.Server(
            self._dispatch,
            access_log=None,
            handler_cancellation=True,
            keepalive_timeout=_KEEP_CONNECTION_S,
            auto_decompress=False,
        )
        connector = aiohttp.TCPConnector(
            ssl=self._file.client_tls, limit=8 * MAX_MEMBERS, keepalive_timeout=_KEEP_CONNECTION_S / 2
        )
        async with aiohttp.ClientSession(
            connector=connector,
            timeout=aiohttp.ClientTimeout(sock_connect=3),
            skip_auto_headers=("User-Agent", "Accept", "Accept-Encoding", "Content-Type"),
            cookie_jar=aiohttp.DummyCookieJar(),
            auto_decompress=False,
            read_bufsize=256 * 1024,
        ) as self._session:
            try:
                yield
            finally:
                await self.use(set())
                self._session = None

    async def use(self, hosts: set[str]) -> None:
        """Listen on these addresses alone, and cut every connection that runs over another."""
        for host in self.hosts - hosts:
            self._listeners.pop(host).close()
        self.hosts = self.hosts & hosts
        for connection in [*self._server.connections, *self._outgoing]:
            transport = connection.transport
            if transport and (transport.get_extra_info("sockname") or [None])[0] not in hosts:
                transport.abort()
        for host in sorted(hosts - self.hosts):
            with suppress(OSError):  # the address has gone again; the next look at the interfaces retries
                self._listeners[host] = Listener(self._bind(host), self._server, self._file.server_tls)
                self.hosts.add(host)

    def _bind(self, host: str) -> socket.socket:
        try:
            listener = socket.create_server((host, self.port))
        except OSError as error:
            if error.errno != errno.EADDRINUSE or self.hosts:
                raise
            listener = socket.create_server((host, 0))  # a second agent on this device
        self.port = listener.getsockname()[1]
        return listener

    async def _dispatch(self, request: web.BaseRequest) -> web.StreamResponse:
        identity = _IDENTITY.fullmatch(request.headers.get(MEMBER_HEADER, ""))
        handler = self._handlers.get(request.path)
        if not identity or not handler or not request.remote or identity[1] == self.id:
            return web.Response(status=404)
        if source_address(request.remote) not in self.hosts:
            return web.Response(status=403)
        if request.body_exists and not 0 < (request.content_length or 0) <= MAX_MESSAGE_BYTES:
            return web.Response(status=413)
        member = self._members.heard(identity[1], Address(request.remote, int(identity[2])), time.monotonic())
        if not member:
            return web.Response(status=503)
        try:
            return await handler(member, request)
        except (ValueError, ConnectionError):  # a bad message, or the member has hung up
            return web.Response(status=400)

    def _prepare(self, address: Address, path: str) -> tuple[aiohttp.ClientSession, str, dict[str, str]]:
        if not self._session or source_address(address.host) not in self.hosts:
            raise MemberError(f"{address.host} is on no unmetered LAN of this device")
        url = f"https://{address.host}:{address.port}{path}"
        return self._session, url, {MEMBER_HEADER: f"{self.id}:{self.port}"}

    @asynccontextmanager
    async def request(
        self, address: Address, method: str, path: str, **options: Any
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        session, url, headers = self._prepare(address, path)
        try:
            async with session.request(
                method, url, headers=headers, allow_redirects=False, **options
            ) as response:
                # A protocol is a queue, and false while it is empty.
                if response.connection and response.connection.protocol is not None:
                    self._outgoing.add(response.connection.protocol)
                yield response
        except (aiohttp.ClientError, TimeoutError) as error:
            raise MemberError(f"{address.host}: {str(error) or 'no answer'}") from error

    @asynccontextmanager
    async def websocket(
        self, address: Address, path: str, **options: Any
    ) -> AsyncIterator[aiohttp.ClientWebSocketResponse]:
        session, url, headers = self._prepare(address, path)
        try:
            async with session.ws_connect(url, headers=headers, **options) as connection:
                yield connection
        except (aiohttp.ClientError, TimeoutError) as error:
            raise MemberError(f"{address.host}: {str(error) or 'no answer'}") from error
