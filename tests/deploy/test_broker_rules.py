"""The shipped broker settings and access rules, on Mosquitto, through the agent's own client."""

import asyncio
import re
import subprocess
from collections import defaultdict

import pytest

from agent.mqtt import topics
from agent.mqtt.broker import Broker
from agent.mqtt.settings import MqttSettings
from tests.deploy.roots import DEPLOY
from tests.support import free_port, needs, program, run

pytestmark = needs("mosquitto", "mosquitto_passwd", "openssl")

STATION = "02:00:00:00:01:00"
USERS = ("anna-pi", "bo-laptop", "hall-ap", "controller", "dashboard")
TOPICS = (
    *(topic(name) for topic in (topics.status, topics.choice, topics.world) for name in USERS),
    topics.load(STATION),
    topics.load("another"),
    "rat/anything-else",
)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mosquitto")
    (folder / "certs").mkdir()
    run(
        *("openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes"),
        *("-subj", "/CN=broker", "-addext", "subjectAltName=IP:127.0.0.1"),
        *("-keyout", folder / "certs/broker.key", "-out", folder / "certs/broker.crt"),
        check=True,
    )
    (folder / "rat-agent.passwords").touch(0o600)
    for user in (*USERS, "witness"):
        (folder / user).write_text(f"secret of {user}\n")
        run("mosquitto_passwd", "-b", folder / "rat-agent.passwords", user, f"secret of {user}", check=True)
    # With the example station, and a user that can see and say everything.
    rules = re.sub(r"^#(?=\w)", "", (DEPLOY / "mosquitto/rat-agent.acl").read_text(), flags=re.MULTILINE)
    (folder / "rat-agent.acl").write_text(f"{rules}\nuser witness\ntopic readwrite #\n")
    return folder


@pytest.fixture(scope="module")
def port(folder):
    port = free_port()
    settings = (DEPLOY / "mosquitto/rat-agent.conf").read_text().replace("/etc/mosquitto/", f"{folder}/")
    settings = settings.replace("listener 8883", f"user root\nlistener {port} 127.0.0.1")
    (folder / "mosquitto.conf").write_text(settings)
    with subprocess.Popen([program("mosquitto"), "-c", folder / "mosquitto.conf"]) as broker:
        yield port
        broker.terminate()


@pytest.fixture
async def log_in(folder, port):
    tasks = []

    def log_in(user, **changes):
        settings = {"password_file": folder / user, "ca_file": folder / "certs/broker.crt"} | changes
        client = Broker(MqttSettings(host="127.0.0.1", port=port, **settings), user)
        tasks.append(asyncio.create_task(client.run()))
        return client

    yield log_in
    for task in tasks:
        task.cancel()
    await asyncio.wait(tasks)


async def until(condition, nudge=lambda: None):
    while not condition():
        nudge()
        await asyncio.sleep(0.02)


async def listening(client, witness):
    """What each sender got through to this client, once it is known to be subscribed."""
    heard = defaultdict(set)
    client.subscribe("#", lambda topic, sender: heard[sender.decode()].add(topic))
    await until(lambda: "hello" in heard, lambda: witness.publish(topics.load(STATION), "hello"))
    return heard


async def test_a_device_publishes_only_as_itself_and_only_stations_publish_load(log_in):
    witness = log_in("witness")
    heard = await listening(witness, witness)
    also = {
        "hall-ap": {topics.load(STATION)},
        "controller": {topics.load(STATION), topics.load("another"), *map(topics.world, USERS)},
    }
    for user in USERS:
        client = log_in(user)
        await until(lambda client=client: client.connected)
        for topic in TOPICS:
            client.publish(topic, user)
        # One client's messages keep their order, so nothing comes after this one.
        client.publish(topics.status(user), f"{user} is done")
        await until(lambda user=user: f"{user} is done" in heard)
        assert heard[user] == {topics.status(user), topics.choice(user), *also.get(user, ())}


async def test_a_device_hears_load_and_nothing_about_other_devices(log_in):
    witness = log_in("witness")
    also = {
        "anna-pi": set(),
        "dashboard": set(map(topics.status, USERS)),
        "controller": {*map(topics.status, USERS), *map(topics.choice, USERS)},
    }
    for user, more in also.items():
        heard = await listening(log_in(user), witness)
        for topic in TOPICS:
            witness.publish(topic, "news")
        witness.publish(topics.load(STATION), "done")
        await until(lambda heard=heard: "done" in heard)
        assert heard["news"] == {topics.load(STATION), topics.load("another"), topics.world(user), *more}


async def test_a_wrong_or_missing_password_and_an_unknown_certificate_are_refused(log_in, folder):
    good = log_in("anna-pi")
    await until(lambda: good.connected)
    attempts = [
        (log_in("anna-pi", password_file=folder / "bo-laptop"), "not authorized"),
        (log_in("anna-pi", password_file=None), "not authorized"),
        (log_in("anna-pi", ca_file=None, tls=True), "certificate verify failed"),
    ]
    for client, cause in attempts:
        await until(lambda client=client: client.status()["problem"])
        assert not client.connected
        assert cause in client.status()["problem"].lower()
