"""The demo's controller, as a process: the agent's package knows nothing of the testbed's."""

import json
import subprocess
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from tempfile import TemporaryFile
from typing import IO, Any

from agent.errors import UserError

BASELINES = ("paper-q", "max-sinr", "random", "wifi-first", "failover")
_PATIENCE_S = 10


class Controller:
    """Says where it listens, then how it went. It stops when its input closes, so never outlives us."""

    def __init__(self, process: "subprocess.Popen[str]", errors: IO[str]) -> None:
        self._process, self._errors = process, errors

    def next_message(self) -> dict[str, Any]:
        assert self._process.stdout
        if line := self._process.stdout.readline():
            message: dict[str, Any] = json.loads(line)
            return message
        self._errors.seek(0)
        last_words = self._errors.read().strip().rpartition("\n")[2]
        raise UserError(last_words.removeprefix("rat-controller: ") or "the controller was killed")

    def stop(self) -> None:
        assert self._process.stdin
        self._process.stdin.close()


@contextmanager
def start_controller(scenario: str, options: Mapping[str, object]) -> Iterator[Controller]:
    # -P: a folder of the user's named `controller` or `models` must not stand in for ours.
    command = [sys.executable, "-P", "-m", "controller", "serve", "--attached", "--broker-port=0"]
    command += [f"--{name}={value}" for name, value in options.items()]
    command += [*(f"--baseline={name}" for name in BASELINES), "--", scenario]
    with (
        TemporaryFile("w+") as errors,
        # In a session of its own, Ctrl-C reaches only us, and we can still ask it for the results.
        subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=errors,
            text=True,
            start_new_session=True,
        ) as process,
    ):
        controller = Controller(process, errors)
        try:
            yield controller
        finally:
            controller.stop()
            try:
                process.wait(_PATIENCE_S)
            except subprocess.TimeoutExpired:
                process.kill()
