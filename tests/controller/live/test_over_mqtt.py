import json

import pytest

from agent.control import ask
from controller.compare.run import run_policy
from controller.hetnet.scenario import load_scenario
from tests.support import CONTROLLER, eventually, free_port, needs, run


@needs("mosquitto")
def test_agents_outlive_the_broker_and_the_controller(spawn, agent, mosquitto, busy_world):
    broker = mosquitto()
    serve = (CONTROLLER, "serve", busy_world, "--broker", f"127.0.0.1:{broker.port}", "--speed", 20)
    controller = spawn(*serve)
    first, second = agent("first", broker.port), agent("second", broker.port)
    for device in (first, second):
        device.until(lambda status: all(status["loop"].values()))

    broker.process.kill()
    first.until(lambda status: not status["services"]["broker"]["connected"])
    broker.start()
    first.ticks_on()

    learned = second.ticks_on()["loop"]["q_updates"]
    controller.kill()
    second.until(lambda status: "controller" in (status["radio"]["problem"] or ""))
    spawn(*serve)
    second.until(lambda status: status["loop"]["q_updates"] > learned + 5)
    assert "Traceback" not in first.process.log + second.process.log


@needs("mosquitto", "mosquitto_sub")
def test_a_choice_changes_the_load_that_others_hear(spawn, agent, mosquitto):
    broker = mosquitto()
    spawn(CONTROLLER, "serve", "--broker", f"127.0.0.1:{broker.port}", "--speed", 20, "--devices", 1)
    device = agent("only", broker.port)
    device.until(lambda status: status["link"])

    def devices_on(station):
        heard = run(
            "mosquitto_sub", "-h", "127.0.0.1", "-p", broker.port, "-t", f"rat/load/{station}", "-C", 1
        )
        return json.loads(heard.stdout)["devices"]

    for here, there in (("lte1", "lte2"), ("lte2", "lte1")):
        ask(device.config, "pin", link=here)
        eventually(lambda here=here, there=there: (devices_on(here), devices_on(there)) == (1, 0))

    turned_away = agent("extra", broker.port)
    turned_away.until(lambda status: "--devices" in (status["radio"]["problem"] or ""))


def test_the_live_run_agrees_with_virtual_time(spawn, agent):
    port, steps = free_port(), 200
    options = ("--devices", 3, "--wait-for", 3, "--steps", steps, "--speed", 10_000, "--seed", 4)
    controller = spawn(CONTROLLER, "serve", "--broker-port", port, "--json", *options)
    devices = [agent(f"device-{number}", port) for number in range(3)]
    live = json.load(controller.stdout)

    scenario = load_scenario("hetnet", devices=3, duration_s=steps)
    virtual = run_policy(scenario, "learner", 4).metrics
    assert live["policies"]["wifi-first"] == run_policy(scenario, "wifi-first", 4).metrics
    # Each agent draws its own random numbers, so the runs are alike and not the same.
    assert live["policies"]["learner"]["mbps"] == pytest.approx(virtual["mbps"], rel=0.1)
    assert all(device.status()["loop"]["ticks"] > 0.9 * steps for device in devices)


def test_a_busy_port_is_one_line_with_the_remedy(spawn):
    port = free_port()
    first = spawn(CONTROLLER, "serve", "--broker-port", port)
    eventually(lambda: "add a device" in first.log)
    second = run(CONTROLLER, "serve", "--broker-port", port)
    assert second.returncode == 1
    assert second.stderr.count("\n") == 1
    assert f"--broker 127.0.0.1:{port}" in second.stderr
    assert first.stop() == 0
