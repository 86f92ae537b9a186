"""Serves `rat-agent get`. It may ask for any URL, so it has a private socket and not the local port."""

import asyncio
from contextlib import closing, suppress

from yarl import URL

from agent.cache.messages import Count, Frame, Message
from agent.cache.replies import Replies
from agent.cache.resource import FetchError, Key, Resource, Spoilt, Superseded


class Order(Message):
    url: str
    digest: Key | None = None
    offset: Count = 0
    key: Key | None = None  # of the bytes before `offset`
    withhold: bool = False  # the bytes go where they cannot be taken back


async def serve_get(replies: Replies, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    with closing(writer), suppress(OSError, ValueError):
        order = Order.model_validate_json(await reader.readline())
        work = asyncio.create_task(_deliver(replies, order, writer))
        hung_up = asyncio.create_task(reader.read(1))
        try:
            await asyncio.wait([work, hung_up], return_when=asyncio.FIRST_COMPLETED)
        finally:
            for task in (work, hung_up):
                task.cancel()
            await asyncio.gather(hung_up, work, return_exceptions=True)
        if not work.cancelled():
            work.result()


async def _deliver(replies: Replies, order: Order, writer: asyncio.StreamWriter) -> None:
    try:
        resource = Resource(_parse(order.url), order.digest)
        async with replies.delivery(resource, withhold=order.withhold).opened() as delivery:
            head, data = await delivery.start(order.offset, order.key)
            writer.write(Frame(head=head).encode())
            while data and not writer.is_closing():
                writer.writelines([Frame(count=len(data), source=delivery.source).encode(), data])
                delivery.count(len(data))
                await writer.drain()
                data = await delivery.more()
        last = Frame(end=True)
    except FetchError as error:
        last = Frame(error=str(error), spoilt=isinstance(error, Spoilt), again=isinstance(error, Superseded))
    if not writer.is_closing():
        writer.write(last.encode())


def _parse(text: str) -> URL:
    with suppress(ValueError):
        url = URL(text.strip()).with_fragment(None)
        if url.scheme in ("http", "https") and url.host and url.port:
            # A signed address must reach its origin exactly as it was given.
            exact = text.strip().partition("#")[0]
            is_plain = exact.isascii() and exact.isprintable() and " " not in exact
            return URL(exact, encoded=True) if is_plain and exact.startswith(url.scheme) else url
    raise FetchError("that is not an http:// or https:// address")
