"""Fixtures that start real daemons on loopback, and always end them."""

import socket
import subprocess
from contextlib import suppress

import pytest

from agent.control import ask
from agent.errors import UserError
from tests.support import AGENT, eventually, free_port, program


class Process(subprocess.Popen):
    def __init__(self, command, log, **options):
        self._log = log
        with log.open("w") as errors:
            super().__init__(
                list(map(str, command)), stdout=subprocess.PIPE, stderr=errors, text=True, **options
            )

    @property
    def log(self):
        return self._log.read_text()

    def stop(self):
        self.terminate()
        return self.wait(60)


@pytest.fixture
def spawn(tmp_path):
    started = []

    def start(*command, **options):
        started.append(Process(command, tmp_path / f"process-{len(started)}.log", **options))
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.wait()
        process.stdout.close()
        print(process.args, process.log, sep="\n")


@pytest.fixture
def busy_world(tmp_path):
    """A small scenario whose devices are never idle, so that they learn at every step."""
    (path := tmp_path / "busy.toml").write_text("[devices]\ncount = 3\n[demand]\noff_s = 0\n")
    return path


class SimulatedAgent:
    def __init__(self, spawn, folder, port, top, mqtt):
        folder.mkdir()
        self._spawn, self.state_dir, self.config = spawn, folder / "state", folder / "config.toml"
        self.config.write_text(
            f'backend = "simulated"\nstate_dir = "state"\nname = "{folder.name}"\n{top}\n'
            f'[mqtt]\nhost = "127.0.0.1"\nport = {port}\n{mqtt}\n'
        )
        self.start()

    def start(self):
        self.process = self._spawn(AGENT, "run", "--config", self.config)

    def status(self):
        return self.until(lambda status: True)

    def until(self, condition):
        """The first status that meets the condition."""

        def met():
            assert self.process.poll() is None, self.process.log
            with suppress(UserError):
                status = ask(self.config, "status")
                return condition(status) and status

        return eventually(met)

    def ticks_on(self, ticks=5):
        start = self.status()["loop"]["ticks"]
        return self.until(lambda status: status["loop"]["ticks"] >= start + ticks)


@pytest.fixture
def agent(spawn, tmp_path):
    return lambda name, port, top="", mqtt="": SimulatedAgent(spawn, tmp_path / name, port, top, mqtt)


class Mosquitto:
    def __init__(self, spawn, folder, settings):
        self._spawn, self.port, self._config = spawn, free_port(), folder / "mosquitto.conf"
        # Started as root, it would otherwise become a user who cannot read the test's files.
        self._config.write_text(
            f"user root\nset_tcp_nodelay true\nlistener {self.port} 127.0.0.1\n{settings}\n"
        )
        self.start()

    def start(self):
        self.process = self._spawn(program("mosquitto"), "-c", self._config)
        eventually(self._listening)

    def _listening(self):
        assert self.process.poll() is None, self.process.log
        with socket.socket() as client:
            return client.connect_ex(("127.0.0.1", self.port)) == 0


@pytest.fixture
def mosquitto(spawn, tmp_path):
    return lambda settings="allow_anonymous true": Mosquitto(spawn, tmp_path, settings)
