import pytest
from aiohttp.test_utils import TestClient, TestServer

from agent.errors import UserError
from agent.mqtt.broker import Broker
from agent.mqtt.settings import MqttSettings
from controller.dashboard import app
from controller.hetnet.scenario import load_scenario
from controller.live.server import LiveServer
from controller.live.simulation import LiveSimulation
from tests.support import free_port


def live(scenario="hetnet", policy="learner"):
    simulation = LiveSimulation(load_scenario(scenario, devices=12), 1, policy, ["max-sinr"])
    return LiveServer(simulation, Broker(MqttSettings(), "controller"), speed=1)


def client_of(server):
    return TestClient(TestServer(app.build_app(server.broker, server)))


async def frame(client, **query):
    response = await client.get("/api/frame", params=query, raise_for_status=True)
    return await response.json()


@pytest.mark.parametrize(
    ("scenario", "policy"), [("hole", "learner"), ("vehicle", "paper-q"), ("metered", "random")]
)
async def test_looking_changes_nothing_and_each_switch_is_told_with_its_reason(scenario, policy):
    watched, unwatched = live(scenario, policy), live(scenario, policy)
    async with client_of(watched) as client:
        for step in range(40):
            await frame(client, device=step % 12)
            watched.simulation.step()
            unwatched.simulation.step()
        assert watched.simulation.metrics() == unwatched.simulation.metrics()
        devices = [(await frame(client, device=device))["device"] for device in range(12)]
    told = [switch for device in devices for switch in device["switches"] if switch["from"]]
    assert told
    assert not {switch["reason"] for switch in told} & {"demand-met", "no-better-link"}
    assert all(device["switches"][-1]["to"] == device["link"] for device in devices if device["link"])


async def test_the_q_table_agrees_with_the_value_that_the_device_acts_on():
    server = live()
    async with client_of(server) as client:
        for _ in range(80):
            server.simulation.step()
        devices = [(await frame(client, device=device))["device"] for device in range(12)]
    pairs = [
        (device["learned"]["q"][link["name"]][link["state"]], link["q"])
        for device in devices
        for link in device["links"]
    ]
    assert any(shown for shown, _ in pairs)
    assert [shown for shown, _ in pairs] == pytest.approx([used for _, used in pairs], abs=0.0051)


async def test_a_failed_station_fails_in_every_world_and_the_past_is_sent_once():
    server = live()
    async with client_of(server) as client:
        await client.post("/api/backhaul", json={"station": "lte1", "mbps": 0}, raise_for_status=True)
        for _ in range(5):
            server.simulation.step()
        for policy in ("learner", "max-sinr"):
            seen = await frame(client, policy=policy, since=3)
            assert seen["stations"][0]["backhaul_mbps"] == 0
            assert [point[0] for point in seen["timeline"]] == [4, 5]
            assert {"step": 1, "text": "lte1 fails"} in seen["events"]


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "http://elsewhere.example"},
        {"Origin": "null"},
        {"Origin": "http://127.0.0.1:1"},
        {"Host": "elsewhere.example", "Origin": "http://elsewhere.example"},
        {"Host": "localhost.example"},
        {"Host": "localhost:port"},
    ],
)
async def test_other_sites_can_neither_read_nor_drive_it(headers):
    server = live()
    async with client_of(server) as client:
        assert (await client.get("/api/devices", headers=headers)).status == 403
        assert (await client.post("/api/pace", json={"paused": True}, headers=headers)).status == 403
        assert not server.paused
        own = {"Host": "localhost:7080", "Origin": "http://localhost:7080"}
        assert (await client.post("/api/pace", json={"paused": True}, headers=own)).status == 204
        assert server.paused


async def test_bad_requests_are_refused_with_their_cause():
    server = live()
    as_json = {"Content-Type": "application/json"}
    async with client_of(server) as client:
        for request, status, cause in [
            (client.post("/api/pace", data='{"paused": true}'), 415, "JSON"),
            (client.post("/api/pace", json={"speed": 0}), 400, "speed"),
            (client.post("/api/pace", data='{"speed": NaN}', headers=as_json), 400, "speed"),
            (client.post("/api/pace", data="[" * 4000, headers=as_json), 400, "JSON"),
            (client.post("/api/pace", json={"paused": "x" * 5000}), 413, "size"),
            (client.post("/api/backhaul", json={"station": "ap99", "mbps": 1}), 404, "ap99"),
            (client.get("/api/frame?device=-1"), 400, "device"),
            (client.get("/api/frame?device=12"), 404, "device"),
            (client.get("/api/frame?policy=other"), 404, "policy"),
            (client.get("/api/health"), 503, "connected"),
        ]:
            response = await request
            assert (response.status, cause in await response.text()) == (status, True)
    assert (server.paused, server.speed) == (False, 1)


async def test_a_taken_port_is_an_error_only_if_the_user_chose_it(monkeypatch):
    port, broker = free_port(), live().broker
    monkeypatch.setattr(app, "DEFAULT_PORT", port)
    async with app.dashboard(None, broker, None) as first, app.dashboard(None, broker, None) as second:
        assert first == f"http://127.0.0.1:{port}/" != second
        with pytest.raises(UserError, match="already in use; change --listen"):
            async with app.dashboard(f"127.0.0.1:{port}", broker, None):
                pass
