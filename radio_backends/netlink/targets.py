"""Probe targets, and their addresses. A probe never waits for a resolver."""

import asyncio
import re
import socket
from contextlib import suppress
from dataclasses import dataclass
from ipaddress import ip_address
from urllib.parse import urlsplit

from radio_backends.netlink.interfaces import Address
from radio_backends.waiting import at_most

RETRY_S, DOUBTED_S, REFRESH_S = 5.0, 15.0, 3600.0


@dataclass(frozen=True, slots=True)
class Target:
    """`http://` is asked for its page, which shows a captive portal. `tcp://` is only connected to."""

    url: str
    host: str
    port: int
    request: bytes | None

    @classmethod
    def parse(cls, url: str) -> "Target":
        refusal = ValueError(f"{url!r} is no probe target; write http://HOST/PATH or tcp://HOST:PORT")
        try:
            parts = urlsplit(url)
            port = parts.port or (80 if parts.scheme == "http" else 0)
        except ValueError:
            raise refusal from None
        plain = url.isascii() and url.isprintable() and " " not in url and "@" not in parts.netloc
        if not (plain and parts.hostname and port and parts.scheme in ("http", "tcp")):
            raise refusal
        page = (parts.path or "/") + (f"?{parts.query}" if parts.query else "")
        request = f"GET {page} HTTP/1.1\r\nHost: {parts.netloc}\r\nConnection: close\r\n\r\n"
        return cls(url, parts.hostname, port, request.encode() if parts.scheme == "http" else None)


@dataclass(frozen=True, slots=True)
class Endpoint:
    target: Target
    address: Address


@dataclass(frozen=True, slots=True)
class Page:
    status: int
    location: str | None
    is_html: bool

    @classmethod
    def parse(cls, answer: bytes) -> "Page | None":
        if not (status := re.match(rb"HTTP/\d\.\d (\d{3})", answer)):
            return None
        location = re.search(rb"(?im)^location: *([!-~]{1,200})", answer)
        is_html = b"content-length: 0\r" not in answer.lower() and re.search(rb"(?i)text/html|<html", answer)
        return cls(int(status[1]), location[1].decode() if location else None, bool(is_html))


class Targets:
    """Keeps each name's last addresses for as long as it cannot be resolved."""

    def __init__(self, urls: tuple[str, ...]) -> None:
        self._addresses: dict[Target, dict[int, Address]] = {}
        self._named = []
        self._empty: set[Target] = set()  # those that have been seen to answer 204
        for target in map(Target.parse, urls):
            self._addresses[target] = {}
            try:
                address = ip_address(target.host)
                self._addresses[target][address.version] = address
            except ValueError:
                self._named.append(target)

    def endpoints(self, family: int) -> list[Endpoint]:
        return [
            Endpoint(target, found[family]) for target, found in self._addresses.items() if family in found
        ]

    def is_intercepted(self, target: Target, page: Page) -> bool:
        """Whether a captive portal answered in the target's place. An error page is no portal."""
        if page.status == 204:
            self._empty.add(target)
        is_stand_in = target in self._empty or (page.is_html and target.url.endswith("204"))
        return 300 <= page.status < 400 or page.status == 511 or (page.status == 200 and is_stand_in)

    def unresolved(self) -> list[Target]:
        return [target for target in self._named if not self._addresses[target]]

    async def resolve(self, patience_s: float | None = None) -> None:
        await at_most(patience_s, asyncio.gather(*map(self._resolve, self._named)))

    async def keep_resolved(self) -> None:
        wait_s = RETRY_S
        while self._named:
            await self.resolve()
            wait_s = min(2 * wait_s, REFRESH_S) if self.unresolved() else REFRESH_S
            await asyncio.sleep(DOUBTED_S if any(map(self._is_doubted, self._named)) else wait_s)

    def _is_doubted(self, target: Target) -> bool:
        """A portal, or a router that is offline, may answer every name with its own address."""
        is_unproven = target.url.endswith("204") and target not in self._empty
        return is_unproven and not all(address.is_global for address in self._addresses[target].values())

    async def _resolve(self, target: Target) -> None:
        with suppress(OSError, UnicodeError):
            found = await asyncio.get_running_loop().getaddrinfo(target.host, None, type=socket.SOCK_STREAM)
            addresses = [ip_address(each[4][0]) for each in reversed(found)]
            is_public = any(address.is_global for address in addresses)
            if is_public or not any(address.is_global for address in self._addresses[target].values()):
                self._addresses[target] = {address.version: address for address in addresses}
