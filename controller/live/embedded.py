"""A broker inside the controller, on loopback only, for when the user has none."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import ExitStack, asynccontextmanager, closing

from amqtt.adapters import StreamReaderAdapter, StreamWriterAdapter
from amqtt.broker import Broker

from agent.errors import UserError

HOST = "127.0.0.1"


@asynccontextmanager
async def embedded_broker(port: int) -> AsyncIterator[int]:
    """Yields its port; 0 asks for any free one."""
    # It reports every client that goes away as an error.
    logging.getLogger("amqtt").setLevel(logging.CRITICAL)
    broker = Broker(
        {
            # We listen ourselves, because amqtt does not tell which port it got.
            "listeners": {"default": {"type": "external"}},
            "plugins": {"amqtt.plugins.authentication.AnonymousAuthPlugin": {"allow_anonymous": True}},
        }
    )

    writers: set[asyncio.StreamWriter] = set()

    async def converse(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        writers.add(writer)
        with ExitStack() as stack:
            stack.callback(writers.remove, writer)
            stack.callback(writer.close)
            await broker.external_connected(
                StreamReaderAdapter(reader), StreamWriterAdapter(writer), "default"
            )

    await broker.start()
    try:
        try:
            server = await asyncio.start_server(converse, HOST, port)
        except OSError as error:
            raise UserError(
                f"cannot start a broker on {HOST}:{port} ({error.strerror}); to use the one that is there, "
                f"pass --broker {HOST}:{port}, or else choose another --broker-port"
            ) from None
        with closing(server):
            yield server.sockets[0].getsockname()[1]
    finally:
        # amqtt cancels each reader and waits for it, but Python 3.11 loses that if a message arrives.
        for writer in writers:
            writer.transport.abort()
        await broker.shutdown()
