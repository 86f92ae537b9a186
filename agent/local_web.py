"""Serves pages that are meant for this machine's user, and that no other web page may read or drive."""

import errno
import ipaddress
import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from aiohttp import web
from aiohttp.typedefs import Handler

from agent.errors import UserError


@web.middleware
async def refuse_other_sites(request: web.Request, handler: Handler) -> web.StreamResponse:
    # A page can point its own name at this machine, but it cannot take the name localhost, nor an address.
    if not _names_no_site(request):
        raise web.HTTPForbidden(text="Open this page as localhost, or by its IP address.\n")
    own = f"http://{request.host}"
    if request.headers.get("Origin", own) != own:
        raise web.HTTPForbidden(text="Other web pages may not use this one.\n")
    return await handler(request)


def _names_no_site(request: web.Request) -> bool:
    try:
        host = request.url.host or ""
        return host == "localhost" or bool(ipaddress.ip_address(host))
    except ValueError:
        return False


@asynccontextmanager
async def serving(
    app: web.Application, host: str, port: int, *, setting: str, or_any_port: bool = False
) -> AsyncIterator[int]:
    """Yields the port. `setting` is where the user would choose another address."""
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=1)
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, host, port).start()
        except OSError as error:
            if not (or_any_port and error.errno == errno.EADDRINUSE):
                cause = os.strerror(error.errno) if error.errno and error.errno > 0 else error.strerror
                raise UserError(f"cannot listen on {host}:{port}: {cause}; change {setting}") from None
            await web.TCPSite(runner, host, 0).start()
        yield runner.addresses[0][1]
    finally:
        await runner.cleanup()
