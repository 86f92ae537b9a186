import json
import signal
import socket
import stat

import pytest

from agent import daemon
from agent.control import socket_address
from agent.errors import UserError
from tests.support import AGENT, CONTROLLER, eventually, free_port, run


@pytest.fixture
def port(spawn, busy_world):
    port = free_port()
    spawn(CONTROLLER, "serve", busy_world, "--broker-port", port, "--speed", 10)
    return port


def test_learned_state_survives_sigkill_and_damage(agent, port):
    device = agent("device", port)
    learned = device.state_dir / "learned-simulated-learner.npz"
    device.until(lambda status: status["loop"]["q_updates"] and learned.exists())
    device.process.kill()
    device.process.wait()

    # With no world to learn from, whatever it knows came from the file.
    device.config.write_text(device.config.read_text().replace(f"port = {port}", f"port = {free_port()}"))
    device.start()
    assert device.status()["loop"]["q_updates"] > 0
    assert device.process.stop() == 0

    learned.write_bytes(damaged := learned.read_bytes()[:-40])
    device.start()
    assert device.status()["loop"]["q_updates"] == 0
    assert "is damaged" in device.process.log
    assert learned.with_name(f"{learned.name}.damaged-1").read_bytes() == damaged


def test_directing_a_running_agent(agent, port, tmp_path):
    events = tmp_path / "events"
    hook = ["sh", "-c", f'echo "$RAT_EVENT $RAT_LINK $RAT_REASON" >> {events}']
    device = agent("device", port, top=f"hook = {json.dumps(hook)}")
    device.until(lambda status: status["link"])

    def verb(*words):
        return run(AGENT, *words, "--config", device.config)

    assert stat.S_IMODE((device.state_dir / "control.sock").stat().st_mode) == 0o600
    assert "already running" in verb("run").stderr
    assert "the links are: lte1" in verb("pin", "nowhere").stderr
    for link in ("lte1", "lte2"):
        assert verb("pin", link).returncode == 0
        device.until(lambda status, link=link: status["link"] == link)
    eventually(lambda: events.exists() and "switch lte2 pinned" in events.read_text())
    assert "device is on lte2" in run(AGENT, "status", "--state-dir", device.state_dir).stdout
    assert "lte1 -> lte2" in verb("explain").stdout
    verb("unpin")
    assert json.loads(verb("status", "--json").stdout)["pinned"] is None

    for nonsense in (b"[" * 60_000, b"\xff", b"x" * 70_000, b'{"verb": "pin", "link": []}'):
        with socket.socket(socket.AF_UNIX) as client, socket_address(device.state_dir) as address:
            client.connect(address)
            client.sendall(nonsense + b"\n")
            assert "error" in json.loads(client.recv(4096))

    assert device.process.stop() == 0
    gone = verb("status")
    assert (gone.returncode, gone.stderr.count("\n")) == (1, 1)
    assert "no agent is running" in gone.stderr


def test_a_reload_takes_a_good_config_and_keeps_the_old_over_a_bad_one(agent, port):
    device = agent("device", port)
    device.until(lambda status: status["loop"]["q_updates"])
    good = device.config.read_text()

    def reload(text, expected):
        device.config.write_text(text)
        device.process.send_signal(signal.SIGHUP)
        eventually(lambda: expected in device.process.log)

    reload("stere = true\n" + good, "stere: unknown key; did you mean steer?")
    reload('hook = ["/nowhere"]\n' + good, "back to the old config: hook")
    assert device.ticks_on()["policy"] == "learner"
    reload(good + '[selection]\npolicy = "max-sinr"\n', "policy max-sinr")
    assert device.ticks_on()["policy"] == "max-sinr"
    assert (device.state_dir / "learned-simulated-learner.npz").exists()


async def test_a_fault_long_after_a_reload_does_not_bring_the_old_config_back(monkeypatch):
    served = []

    async def serve(_, config):
        served.append(config)
        if len(served) > 1:
            raise UserError("a late fault")
        return "new"

    monkeypatch.setattr(daemon, "TRIAL_S", -1)
    monkeypatch.setattr(daemon.Daemon, "_serve", serve)
    with pytest.raises(UserError, match="late"):
        await daemon.Daemon(lambda: "old").run()
    assert served == ["old", "new"]
