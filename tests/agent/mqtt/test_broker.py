import asyncio
import socket

import aiomqtt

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
    assert hasattr(aiomqtt.Client, "_on_socket_register_write"), "aiomqtt has changed under our override"
    faults = []
    asyncio.get_running_loop().set_exception_handler(lambda _, fault: faults.append(fault))
    with socket.socket() as connection:
        broker._Client("127.0.0.1")._on_socket_register_write(None, None, connection)
    await asyncio.sleep(0)
    assert not faults


async def test_a_refusal_is_told_a_failing_handler_is_survived_and_a_bad_packet_ends_the_connection():
    heard, ended = [], asyncio.Event()

    def handle(topic, payload):
        heard.append((payload, client.status()["problem"]))
        raise RuntimeError("a fault of ours")

    async def serve(reader, writer):
        await reader.read(1024)
        writer.write(bytes.fromhex("20020000"))
        subscription = await reader.read(1024)
        writer.write(b"\x90\x03" + subscription[2:4] + b"\x80")
        while not client.status()["problem"]:
            await asyncio.sleep(0.01)
        writer.write(b"\x30\x04\x00\x01a1" + b"\x30\x04\x00\x01a2" + b"\x30\x04\x00\x01#3")
        await reader.read()
        ended.set()
        writer.close()

    async with await asyncio.start_server(serve, "127.0.0.1", 0) as server:
        client = broker.Broker(
            MqttSettings(host="127.0.0.1", port=server.sockets[0].getsockname()[1]), "device"
        )
        client.subscribe("a", handle)
        running = asyncio.create_task(client.run())
        await asyncio.wait_for(ended.wait(), 30)
        running.cancel()
        await asyncio.wait([running])
    assert heard == [(payload, "the broker refused a subscription") for payload in (b"1", b"2")]


async def test_messages_that_outrun_the_socket_arrive_whole_and_in_order(mosquitto):
    client, heard = (
        broker.Broker(MqttSettings(host="127.0.0.1", port=mosquitto().port), "device"),
        asyncio.Queue(),
    )
    client.subscribe("a", lambda _, payload: heard.put_nowait(payload))
    running = asyncio.create_task(client.run())
    while not client.connected:
        await asyncio.sleep(0.01)
    messages = [bytes([number]) * size for number, size in enumerate([8_000_000, 1, 8_000_000, 1])]
    for message in messages:
        client.publish("a", message)
    assert [await heard.get() for _ in messages] == messages
    running.cancel()
    await asyncio.wait([running])
