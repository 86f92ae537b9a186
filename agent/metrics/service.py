"""Answers Prometheus at /metrics."""

import asyncio
from collections.abc import Callable, Mapping
from typing import Any

from aiohttp import web
from prometheus_client import PROCESS_COLLECTOR, CollectorRegistry, generate_latest
from prometheus_client.exposition import CONTENT_TYPE_PLAIN_0_0_4

from agent.addresses import split_address
from agent.local_web import refuse_other_sites, serving
from agent.metrics.families import StatusCollector
from agent.metrics.settings import DEFAULT_PORT
from agent.service import Service


class MetricsServer(Service):
    name = "metrics"

    def __init__(self, listen: str, status: Callable[[], Mapping[str, Any]]) -> None:
        self._host, self._port = split_address(listen, DEFAULT_PORT)
        self._status = status

    async def run(self) -> None:
        # Beyond loopback, Prometheus calls the device by any name it likes.
        private = self._host in ("localhost", "::1") or self._host.startswith("127.")
        app = web.Application(middlewares=[refuse_other_sites] if private else [])
        app.router.add_get("/metrics", self._scrape)
        async with serving(app, self._host, self._port, setting="metrics.listen"):
            await asyncio.Future()

    async def _scrape(self, request: web.Request) -> web.Response:
        registry = CollectorRegistry()
        registry.register(PROCESS_COLLECTOR)
        registry.register(StatusCollector(self._status()))
        return web.Response(
            body=generate_latest(registry), headers={"Content-Type": CONTENT_TYPE_PLAIN_0_0_4}
        )
