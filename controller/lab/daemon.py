"""The real daemon, on a host of the lab."""

import json
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeVar

from agent.control import NotRunning, ask
from controller.lab.hosts import Host, Lab, LabError
from controller.lab.uplinks import PROBE_TARGET

T = TypeVar("T")
AGENT = (sys.executable, "-m", "agent")


def wait_for(condition: Callable[[], T | None], patience_s: float, period_s: float = 0.02) -> T | None:
    deadline_s = time.monotonic() + patience_s
    while not (value := condition()) and time.monotonic() < deadline_s:
        time.sleep(period_s)
    return value


class Daemon:
    """`settings` is TOML that follows the probe targets, such as `[links.wwan0]` and its keys."""

    def __init__(
        self,
        lab: Lab,
        device: Host,
        settings: str = "",
        *,
        steer: bool = True,
        targets: Sequence[str] = (PROBE_TARGET,),
    ) -> None:
        self.device = device
        self.folder = Path(
            lab.enter_context(TemporaryDirectory(prefix="rat-lab-", ignore_cleanup_errors=True))
        )
        self.config, self.log = self.folder / "config.toml", self.folder / "log"
        self.config.write_text(
            f'backend = "netlink"\nsteer = {json.dumps(steer)}\n'
            f"state_dir = {json.dumps(f'{self.folder}/state')}\n"
            f"[probe]\ntargets = {json.dumps(list(targets))}\n{settings}\n"
        )
        self._lab = lab

    def start(self, *wrapper: str) -> "Daemon":
        """Returns once it has made its first decision. `wrapper` is a command such as `setpriv`."""
        with self.log.open("a") as log:
            self.process = self.device.start(*wrapper, *AGENT, "run", "--config", self.config, stderr=log)
        self._lab.callback(self.process.wait)
        self._lab.callback(self.process.kill)
        if (
            not wait_for(lambda: self.process.poll() is not None or self._has_decided(), 60)
            or not self._has_decided()
        ):
            raise LabError(f"the daemon did not start: {self.log.read_text().strip()}")
        return self

    def status(self) -> dict[str, Any]:
        return ask(self.config, "status")

    def link(self, name: str) -> dict[str, Any]:
        """Empty if the daemon knows no such link."""
        return next((link for link in self.status()["links"] if link["name"] == name), {})

    def verb(self, *words: object) -> subprocess.CompletedProcess[str]:
        return self.device.run(*AGENT, *words, "--config", self.config, check=False)

    def _has_decided(self) -> bool:
        try:
            return bool(self.status()["loop"]["ticks"])
        except NotRunning:
            return False
