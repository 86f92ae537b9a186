"""Real daemons in namespaces, on one LAN behind one uplink."""

import json
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from agent.control import ask
from agent.errors import UserError
from agent.group.file import create_group_file
from controller.lab import daemon
from controller.lab.hosts import plug, wire
from controller.lab.uplinks import PROBE_TARGET, Internet

AGENT = str(Path(sys.executable).with_name("rat-agent"))
GATEWAY = "10.99.0.254"
LOCAL_PORT = 7070


def wait_for(condition, patience_s=120):
    def attempt():
        with suppress(UserError, OSError):
            return condition()

    if not (value := daemon.wait_for(attempt, patience_s)):
        raise TimeoutError("the lab never got ready")
    return value


class Device:
    def __init__(self, host, address, folder, group_file):
        self.host, self.address, self.folder, self.config = host, address, folder, folder / "config.toml"
        self._group_file = group_file
        folder.mkdir()

    def start(self, extra="", backend="netlink", top=""):
        """`extra` continues the [cache] table."""
        self.config.write_text(
            f'backend = "{backend}"\nname = "{self.folder.name}"\nstate_dir = "state"\n{top}\n'
            f'[probe]\ntargets = ["{PROBE_TARGET}"]\n[cache]\ngroup_file = "{self._group_file}"\n{extra}\n'
        )
        with (self.folder / "log").open("a") as log:
            self.daemon = self.host.start(AGENT, "run", "--config", self.config, stderr=log)

    def stop(self):
        self.daemon.terminate()
        self.daemon.wait()

    def ask(self, action="show"):
        return ask(self.config, "cache", action=action)

    def start_get(self, url, digest=None):
        options = ["--config", self.config, "--json", "-o", self.folder / "out"]
        options += ["--sha256", digest] if digest else []
        return self.host.start(AGENT, "get", url, *options, stdout=subprocess.PIPE)

    def get(self, url, digest=None):
        return outcome(self.start_get(url, digest))


def outcome(getting):
    output = getting.communicate()[0]
    if getting.returncode:
        raise UserError("rat-agent get failed")
    return json.loads(output)


class Classroom:
    def __init__(self, lab, folder):
        self.lab, self.folder, self.devices = lab, folder, []
        self.internet, self.gateway = Internet(lab), lab.host("gateway")
        self.switch = lab.lan({self.gateway: f"{GATEWAY}/24"})
        wire(self.gateway, "wan", self.internet.host, "school")
        self.gateway.sysctl("ipv4/ip_forward", 1)
        self.gateway.ip("address add 100.65.0.2/24 dev wan", "route add default via 100.65.0.1")
        self.internet.host.ip("address add 100.65.0.1/24 dev school", "route add 10.99.0.0/24 via 100.65.0.2")
        self.group_file = folder / "group.pem"
        create_group_file(self.group_file)

    def add_device(self, group_file=None, default_route=True):
        name, address = f"device{len(self.devices) + 1}", f"10.99.0.{len(self.devices) + 1}"
        host = self.lab.host(name)
        plug(host, "lan0", f"{address}/24", self.switch)
        host.ip(f"route add {'default' if default_route else '198.18.0.0/24'} via {GATEWAY}")
        self.devices.append(Device(host, address, self.folder / name, group_file or self.group_file))
        return self.devices[-1]

    def uplink_bytes(self):
        """All that has come down the uplink, with its headers."""
        return self.gateway.counted_bytes("wan")[0]


def wait_until_met(devices):
    wait_for(lambda: all(device.ask()["neighbours"] >= len(devices) - 1 for device in devices))
