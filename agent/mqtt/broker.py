"""A connection to the broker that comes back by itself, and that nobody has to wait for."""

import asyncio
import logging
import random
import secrets
import socket
import ssl
import time
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from typing import Any

import aiomqtt

from agent.errors import UserError
from agent.mqtt.settings import MqttSettings
from agent.running import honour_cancellation
from agent.service import Service
from radio_backends.contract import Sample

log = logging.getLogger(__name__)
# The client would warn once per message of a flood; we report the connection's state ourselves.
_client_log = logging.Logger("mqtt", logging.CRITICAL)

MAX_QUEUED_MESSAGES = 20_000
FIRST_RETRY_S, LAST_RETRY_S = 0.2, 10.0
# A refused TLS connection costs some kilobytes, which add up on a metered link.
METERED_RETRY_S = 600.0

Handler = Callable[[str, bytes], None]
Request = Callable[[aiomqtt.Client], Awaitable[object]]


class _Client(aiomqtt.Client):
    """Takes over the one callback of paho's that aiomqtt 2 gives no way to set.

    aiomqtt's own waits for the socket to become writable, even if it has closed meanwhile, which also costs
    three turns of the loop for each message.
    """

    _socket: socket.socket | None = None
    _is_abandoned = False

    def abandon(self) -> None:
        """After a late CONNACK or a bad packet, aiomqtt gives up the connection but keeps it open."""
        self._is_abandoned = True
        if self._socket:
            with suppress(OSError):
                self._socket.shutdown(socket.SHUT_RDWR)

    def _on_socket_register_write(self, client: Any, userdata: Any, sock: Any) -> None:
        def write() -> None:
            if self._is_abandoned:
                self.abandon()
            if sock.fileno() < 0:
                return
            try:
                client.loop_write()
            except Exception as error:
                if not self._disconnected.done():
                    self._disconnected.set_exception(error)
            if client.want_write() and sock.fileno() >= 0:
                self._loop.add_writer(sock.fileno(), write)

        # Only the first packet, CONNECT, comes from another thread.
        is_first, self._socket = self._socket is None, sock
        if is_first:
            self._loop.call_soon_threadsafe(write)
        else:
            write()


class Broker(Service):
    name = "broker"

    def __init__(self, settings: MqttSettings, client_name: str, *, costs_data: bool = False) -> None:
        self._tls = _tls_context(settings)
        self._host = settings.host or "127.0.0.1"
        self._port = settings.port or (8883 if self._tls else 1883)
        self._password = _password(settings)
        self._username = settings.username or (client_name if self._password else None)
        self._handlers: dict[str, Handler] = {}
        self._requests: asyncio.Queue[Request] | None = None
        self._problem: str | None = None
        self._costs_data, self._metered = costs_data, False

    @property
    def connected(self) -> bool:
        return self._requests is not None

    @property
    def address(self) -> str:
        return f"{self._host}:{self._port}"

    def publish(self, topic: str, payload: str | bytes) -> None:
        """Dropped while the broker is away: every message of ours is soon outdated by the next."""
        self._request(lambda client: client.publish(topic, payload))

    def subscribe(self, topic_filter: str, handler: Handler) -> None:
        self._handlers[topic_filter] = handler
        self._request(lambda client: self._subscribe(client, topic_filter))

    def unsubscribe(self, topic_filter: str) -> None:
        del self._handlers[topic_filter]
        self._request(lambda client: client.unsubscribe(topic_filter))

    def observe(self, sample: Sample, now_s: float) -> None:
        self._metered = self._costs_data and sample.metered

    def status(self) -> Mapping[str, Any]:
        return {"connected": self.connected, "problem": self._problem}

    async def run(self) -> None:
        retry_s = FIRST_RETRY_S
        while True:
            tried_s = time.monotonic()
            try:
                await self._converse()
            except* aiomqtt.MqttError as errors:
                if self._problem is None:
                    log.warning(
                        "no broker at %s (%s): going on without it", self.address, errors.exceptions[0]
                    )
                self._problem = str(errors.exceptions[0])
            finally:
                self._requests = None
            honour_cancellation()
            lasted = time.monotonic() - tried_s > LAST_RETRY_S
            retry_s = FIRST_RETRY_S if lasted else min(retry_s * 1.5, LAST_RETRY_S)
            await asyncio.sleep(retry_s * random.uniform(0.5, 1))
            while self._metered and time.monotonic() - tried_s < METERED_RETRY_S:
                await asyncio.sleep(FIRST_RETRY_S)

    async def _converse(self) -> None:
        deliver = self._deliver

        class Unqueued(asyncio.Queue[aiomqtt.Message]):
            """Iterating over messages costs a task each, and a queue is something that a flood could fill."""

            def put_nowait(self, item: aiomqtt.Message) -> None:
                deliver(item)

        client = _Client(
            self._host,
            self._port,
            username=self._username,
            password=self._password,
            identifier=f"rat{secrets.token_hex(8)}",  # brokers need accept only 23 letters and digits
            tls_context=self._tls,
            timeout=5,
            logger=_client_log,
            queue_type=Unqueued,
            socket_options=[(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)],
        )
        try:
            await self._use(client)
        finally:
            client.abandon()

    async def _use(self, client: aiomqtt.Client) -> None:
        async with client, asyncio.TaskGroup() as tasks:
            honour_cancellation()
            if self._problem:
                log.info("connected to the broker at %s", self.address)
            self._problem = None
            self._requests = asyncio.Queue(MAX_QUEUED_MESSAGES)
            for topic_filter, handler in self._handlers.items():
                self.subscribe(topic_filter, handler)
            tasks.create_task(self._send(client, self._requests))
            await anext(client.messages)  # no message comes this way, but the end of the connection does

    def _request(self, request: Request) -> None:
        if self._requests is not None:
            with suppress(asyncio.QueueFull):
                self._requests.put_nowait(request)

    async def _subscribe(self, client: aiomqtt.Client, topic_filter: str) -> None:
        # aiomqtt raises nothing at a refusal.
        if any(getattr(code, "is_failure", False) for code in await client.subscribe(topic_filter)):
            if not self._problem:
                log.warning("the broker at %s refuses %s; see its access rules", self.address, topic_filter)
            self._problem = "the broker refused a subscription"

    @staticmethod
    async def _send(client: aiomqtt.Client, requests: asyncio.Queue[Request]) -> None:
        while True:
            await (await requests.get())(client)
            honour_cancellation()

    def _deliver(self, message: aiomqtt.Message) -> None:
        # We retain nothing, and another publisher's retained message is of unknown age.
        if message.retain:
            return
        topic = message.topic
        handler = self._handlers.get(topic.value) or next(
            (handler for pattern, handler in self._handlers.items() if topic.matches(pattern)), None
        )
        try:
            if handler:
                handler(topic.value, message.payload)
        except Exception:
            # aiomqtt would take it for the end of the connection.
            log.exception("a message on %s could not be handled", topic.value)


def _password(settings: MqttSettings) -> str | None:
    if not settings.password_file:
        return None
    try:
        return settings.password_file.read_text("utf-8-sig").rstrip("\r\n")
    except (OSError, UnicodeDecodeError) as error:
        raise UserError(f"mqtt.password_file: cannot read {settings.password_file}: {error}") from None


def _tls_context(settings: MqttSettings) -> ssl.SSLContext | None:
    if not (settings.tls or settings.ca_file):
        return None
    try:
        return ssl.create_default_context(cafile=settings.ca_file)
    except OSError as error:
        raise UserError(f"mqtt.ca_file: {settings.ca_file} is no readable PEM certificate: {error}") from None
