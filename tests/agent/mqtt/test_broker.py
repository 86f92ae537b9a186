import asyncio
import socket

from agent.mqtt import broker
from agent.mqtt.settings import MqttSettings
from radio_backends.contract import Health, Link, Rat, Sample


async def test_a_broker_that_refuses_is_not_asked_again_and_again_over_a_metered_link(monkeypatch):
    monkeypatch.setattr(broker, "FIRST_RETRY_S", 0.001)
    attempts = asyncio.Queue()

    async def refuse(reader, writer):
        await reader.read(1024)
        attempts.put_nowait(None)
        writer.write(bytes.fromhex("20020005"))  # CONNACK: not authorised
        writer.close()

    def on(*, metered):
        return Sample((Link("a", "a", Rat.CELLULAR, Health.UP, metered=metered),), "a")

    async with await asyncio.start_server(refuse, "127.0.0.1", 0) as server:
        settings = MqttSettings(host="127.0.0.1", port=server.sockets[0].getsockname()[1])
        client = broker.Broker(settings, "device", costs_data=True)
        client.observe(on(metered=True), 0)
        running = asyncio.create_task(client.run())
        await attempts.get()
        await asyncio.sleep(0.5)
        assert attempts.empty()
        client.observe(on(metered=False), 1)
        await attempts.get()
        running.cancel()
        await asyncio.wait([running])


async def test_a_socket_that_closes_with_a_message_waiting_is_left_alone():
    faults = []
    asyncio.get_running_loop().set_exception_handler(lambda _, fault: faults.append(fault))
    with socket.socket() as connection:
        broker._Client("127.0.0.1")._on_socket_register_write(None, None, connection)
    await asyncio.sleep(0)
    assert not faults
