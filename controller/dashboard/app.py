"""The dashboard's web server."""

import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from aiohttp import web

from agent.addresses import split_address
from agent.errors import UserError
from agent.local_web import refuse_other_sites, serving
from agent.mqtt import topics
from agent.mqtt.broker import Broker
from agent.selection.reasons import Reason
from controller.dashboard.fleet import Fleet

if TYPE_CHECKING:
    from controller.live.server import LiveServer

DEFAULT_PORT = 7080
MAX_REQUEST_BYTES = 4096
STATIC = Path(__file__).with_name("static")
HEADERS = {
    # With Trusted Types required, the browser itself refuses to turn any string into markup.
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; form-action 'none'; "
    "frame-ancestors 'none'; require-trusted-types-for 'script'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}


@asynccontextmanager
async def dashboard(listen: str | None, broker: Broker, server: "LiveServer | None") -> AsyncIterator[str]:
    """Yields its address. With no `listen`, that is on loopback, on any port if the usual one is taken."""
    try:
        host, port = split_address(listen or "127.0.0.1", DEFAULT_PORT)
    except ValueError as error:
        raise UserError(f"--listen: {error}") from None
    app = build_app(broker, server)
    async with serving(app, host, port, setting="--listen", or_any_port=listen is None) as port:
        shown = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
        yield f"http://{f'[{shown}]' if ':' in shown else shown}:{port}/"


def build_app(broker: Broker, server: "LiveServer | None") -> web.Application:
    fleet = Fleet()
    broker.subscribe(
        topics.EVERY_STATUS,
        lambda topic, payload: fleet.hear(topics.name_in(topic), payload, time.monotonic()),
    )
    app = web.Application(middlewares=[refuse_other_sites], client_max_size=MAX_REQUEST_BYTES)
    layout = None
    if server:
        from controller.dashboard.simulation_routes import SimulationRoutes

        simulation = SimulationRoutes(server, fleet)
        app.add_routes(simulation.routes())
        layout = simulation.layout()

    async def page(request: web.Request) -> web.FileResponse:
        return web.FileResponse(STATIC / "index.html")

    async def setup(request: web.Request) -> web.Response:
        return web.json_response({"world": layout, "reasons": {each.label: each.meaning for each in Reason}})

    async def health(request: web.Request) -> web.Response:
        return web.json_response(broker.status(), status=200 if broker.connected else 503)

    async def devices(request: web.Request) -> web.Response:
        now_s = time.monotonic()
        return web.json_response(
            {
                "broker": {"address": broker.address, **broker.status()},
                "devices": fleet.real_devices(now_s),
                "device": fleet.details(request.query.get("name", ""), now_s),
                "refused": fleet.refused,
            }
        )

    async def add_headers(request: web.Request, response: web.StreamResponse) -> None:
        response.headers.update(HEADERS)

    app.on_response_prepare.append(add_headers)
    app.add_routes(
        [
            web.get("/", page),
            web.get("/api/setup", setup),
            web.get("/api/health", health),
            web.get("/api/devices", devices),
            web.static("/static", STATIC),
        ]
    )
    return app
