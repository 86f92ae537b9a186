"""The backend of a simulated device. Whoever builds it carries its messages."""

import asyncio
import logging
from collections.abc import Callable, Mapping
from contextlib import suppress

from pydantic import ValidationError

from radio_backends.contract import Backend, Sample
from radio_backends.errors import BackendError
from radio_backends.simulated.messages import MAX_MESSAGE_BYTES, Frame, Letter, Reply, Surroundings

log = logging.getLogger(__name__)

JOIN_EVERY_S = 0.25
REJOIN_EVERY_S = 2.0
EAGER_ATTEMPTS = 20
UNANSWERED_UNTIL_GONE = 2
MAX_LINKS = 256
_NO_WORLD = "waiting for a controller; start one with 'rat-controller serve'"


class SimulatedBackend(Backend):
    """Ticks once per frame, on the world's clock, so that a run at any speed makes the same decisions."""

    def __init__(self, send: Callable[[str], None]) -> None:
        super().__init__()
        self._send = send
        self._frame: Frame | None = None
        self._next: Frame | None = None
        self._link: str | None = None
        self._now_s = 0.0
        self._unanswered = 0
        self._problem: str | None = _NO_WORLD
        #: Letters for neighbours, which leave with the reply to this frame.
        self.outbox: list[Letter] = []

    @property
    def surroundings(self) -> Surroundings | None:
        return self._frame.surroundings if self._frame else None

    def receive(self, payload: bytes) -> None:
        if len(payload) > MAX_MESSAGE_BYTES:
            return
        with suppress(ValidationError):
            frame = Frame.model_validate_json(payload)
            if frame.refusal and frame.refusal != self._problem:
                log.warning("%s", frame.refusal)
            self._problem, self._unanswered = frame.refusal, 0
            # A paused controller repeats itself, to show that it is still there.
            repeated = self._frame and self._frame.step == frame.step
            if not (frame.refusal or repeated) and len(frame.sample.links) <= MAX_LINKS:
                self._next = frame
                self.changed.set()

    async def sample(self) -> Sample:
        return self._frame.sample if self._frame else Sample((), None)

    async def select(self, link: str) -> None:
        if not (await self.sample()).link(link):
            raise BackendError(f"{link} is out of reach")
        self._link = link

    def now_s(self) -> float:
        return self._now_s

    async def wait(self, tick_s: float) -> None:
        if self._frame:
            self._reply(Reply(step=self._frame.step, link=self._link, letters=tuple(self.outbox)))
            self.outbox.clear()
        while self._next is None:
            self.changed.clear()
            try:
                async with asyncio.timeout(self._patience_s()):
                    await self.changed.wait()
            except TimeoutError:
                # The controller or the broker is paused, new or gone: asking to join suits all three.
                self._reply(Reply())
                self._unanswered += 1
                if self._frame is None or self._unanswered > UNANSWERED_UNTIL_GONE:
                    self._frame, self._problem = None, self._problem or _NO_WORLD
                    return
        last, self._frame, self._next = self._frame, self._next, None
        # A new controller starts at step 0 again, but this clock goes on.
        self._now_s += self._frame.step_s * max(1, self._frame.step - last.step if last else 1)
        self._link = self._frame.sample.active

    def status(self) -> Mapping[str, object]:
        return {"step": self._frame and self._frame.step, "problem": self._problem}

    async def __aexit__(self, *_: object) -> None:
        pass

    def _patience_s(self) -> float:
        eager = self._frame is None and self._unanswered < EAGER_ATTEMPTS and self._problem == _NO_WORLD
        return JOIN_EVERY_S if eager else REJOIN_EVERY_S

    def _reply(self, reply: Reply) -> None:
        self._send(reply.model_dump_json(exclude_defaults=True))
