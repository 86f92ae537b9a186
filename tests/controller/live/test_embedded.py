import asyncio

import pytest

from controller.live.embedded import HOST, embedded_broker

CONNECT, PING = b"\x10\x0d\x00\x04MQTT\x04\x02\x00\x3c\x00\x01a", b"\xc0\x00"


@pytest.mark.parametrize("turns", range(5))
async def test_it_stops_even_if_a_message_arrives_just_then(turns):
    """amqtt by itself hangs if the two meet in one turn of the loop."""
    async with asyncio.timeout(30), embedded_broker(0) as port:
        reader, writer = await asyncio.open_connection(HOST, port)
        for message, answer_bytes in ((CONNECT, 4), (PING, 2)):
            writer.write(message)
            await reader.readexactly(answer_bytes)
        writer.write(PING)
        for _ in range(turns):
            await asyncio.sleep(0)
    writer.close()
