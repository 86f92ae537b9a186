"""What the page asks of a live simulation, and what it may tell it."""

import secrets
import time
from functools import lru_cache
from typing import Any, TypeVar

from aiohttp import web
from pydantic import BaseModel, Field, ValidationError

from agent.errors import UserError
from controller.dashboard import scene
from controller.dashboard.fleet import Fleet
from controller.dashboard.inspect import report_of
from controller.dashboard.recorder import Recorder
from controller.live.server import LiveServer
from radio_backends.settings import Settings

Model = TypeVar("Model", bound=BaseModel)


class View(Settings):
    since: int = 0
    policy: str | None = None
    device: int | None = Field(default=None, ge=0)


class Pace(Settings):
    paused: bool | None = None
    speed: float | None = Field(default=None, ge=0.2, le=10_000)


class Backhaul(Settings):
    station: str
    mbps: float | None = Field(ge=0)  # 0 fails it, and null lifts the limit


class SimulationRoutes:
    def __init__(self, server: LiveServer, fleet: Fleet) -> None:
        self._server, self._simulation, self._fleet = server, server.simulation, fleet
        self._recorder = Recorder(server.simulation)
        # Lets a page that stayed open notice that this is another run.
        self._run_id = secrets.token_hex(4)
        self._limits_mbps: dict[str, float | None] = {}
        # A report appraises every device, and the page asks several times in one step.
        self._report = lru_cache(maxsize=8)(
            lambda device, step: report_of(self._simulation, self._recorder, device).model_dump()
        )

    def layout(self) -> dict[str, Any]:
        return scene.layout(self._simulation) | {"run": self._run_id}

    def routes(self) -> list[web.RouteDef]:
        return [
            web.get("/api/frame", self._frame),
            web.post("/api/pace", self._pace),
            web.post("/api/backhaul", self._backhaul),
        ]

    async def _frame(self, request: web.Request) -> web.Response:
        simulation, view = self._simulation, _checked(View, dict(request.query))
        policy = view.policy or simulation.policy
        if policy not in simulation.runs() or (view.device or 0) >= simulation.world.devices:
            raise web.HTTPNotFound(text="This simulation has no such policy or device.\n")
        return web.json_response(
            scene.frame(simulation, self._recorder, policy, view.since)
            | {
                "run": self._run_id,
                "paused": self._server.paused,
                "speed": self._server.speed,
                "limits_mbps": self._limits_mbps,
                "device": None if view.device is None else self._device(view.device),
            }
        )

    def _device(self, device: int) -> dict[str, Any]:
        simulation, last = self._simulation, self._simulation.world.last
        agent = next((name for name, seat in simulation.seats.items() if seat.device == device), None)
        if agent is None:
            report = self._report(device, simulation.step_number)
        else:
            # What an agent thinks, only it can say.
            report = self._fleet.details(agent, time.monotonic()) or {}
        return report | {
            "index": device,
            "agent": agent,
            "demand_mbps": float(last.demand_mbps[device]),
            "throughput_mbps": float(last.throughput_mbps[device]),
        }

    async def _pace(self, request: web.Request) -> web.Response:
        pace = await _order(Pace, request)
        if pace.paused is not None:
            self._server.paused = pace.paused
        if pace.speed is not None:
            self._server.speed = pace.speed
        return web.Response(status=204)

    async def _backhaul(self, request: web.Request) -> web.Response:
        order = await _order(Backhaul, request)
        try:
            self._simulation.limit_backhaul(order.station, order.mbps)
        except UserError as error:
            raise web.HTTPNotFound(text=f"{error}\n") from None
        self._limits_mbps[order.station] = order.mbps
        return web.Response(status=204)


async def _order(model: type[Model], request: web.Request) -> Model:
    # No form can send this type, and a script on another page must first ask, and is refused.
    if request.content_type != "application/json":
        raise web.HTTPUnsupportedMediaType(text="Send JSON, as application/json.\n")
    return _checked(model, await request.read())


def _checked(model: type[Model], given: bytes | dict[str, str]) -> Model:
    try:
        return model.model_validate_json(given) if isinstance(given, bytes) else model.model_validate(given)
    except ValidationError as error:
        first = error.errors()[0]
        raise web.HTTPBadRequest(text=": ".join([*map(str, first["loc"]), first["msg"]]) + "\n") from None
