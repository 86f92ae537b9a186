import asyncio

import aiomqtt
import pytest

from controller.live.embedded import HOST, embedded_broker


@pytest.mark.parametrize("turns", range(6))
async def test_it_stops_while_clients_are_still_talking(turns):
    """Which turn of the loop a message meets the stop in decides whether amqtt would hang."""

    async def talk(port, connected):
        async with aiomqtt.Client(HOST, port) as client:
            connected.set()
            while True:
                await client.publish("a", b"")

    connected = asyncio.Event()
    async with asyncio.timeout(30), embedded_broker(0) as port:
        talking = asyncio.create_task(talk(port, connected))
        await connected.wait()
        for _ in range(50 + turns):
            await asyncio.sleep(0)
    with pytest.raises(aiomqtt.MqttError):
        await talking
