"""Work that runs beside the loop, such as the cache."""

import asyncio
from collections.abc import Mapping
from typing import Any, ClassVar

from agent.errors import UserError
from radio_backends.contract import Sample


class Service:
    #: Its key in `status`, and the verb that reaches `answer` over the control socket.
    name: ClassVar[str]

    async def run(self) -> None:
        """Work until cancelled, then clean up."""
        await asyncio.Future()

    def observe(self, sample: Sample, now_s: float) -> None:
        """Called after each decision, with monotonic time. Returns at once."""

    def status(self) -> Mapping[str, Any]:
        """JSON-ready figures. They may be reported to a broker, so they hold no URLs."""
        return {}

    async def answer(self, request: Mapping[str, Any]) -> Mapping[str, Any]:
        """Handle a request from the control socket."""
        raise UserError(f"{self.name} takes no requests")
