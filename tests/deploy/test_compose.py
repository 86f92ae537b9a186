"""No Docker engine is needed: the file's own commands, users, mounts and checks run in network namespaces."""

import json
import os
import re
import secrets
import sys
from importlib import metadata
from pathlib import Path

import yaml

from controller.lab.hosts import Lab
from tests.controller.dashboard.client import ask
from tests.deploy.roots import DEPLOY, ROOT, Root
from tests.support import eventually, needs, run

TEXT = (DEPLOY / "compose.yaml").read_text()
COMPOSE = yaml.safe_load(re.sub(r"\$\{\w+:-(\w+)\}", r"\1", TEXT))
SERVICES = COMPOSE["services"]


def left_out_of(image):
    """The folders of the libraries that the Dockerfile uninstalls."""
    dockerfile = (DEPLOY / "Dockerfile").read_text().replace("\\\n", " ")
    from_both, from_agent = re.findall(r"uninstall --yes([\w -]+)", dockerfile)
    names = (from_both + from_agent if image == "agent" else from_both).split()
    files = [file for name in names for file in metadata.files(name) if file.parts[1:] == ("__init__.py",)]
    return [file.locate().parent for file in files]


class Container:
    def __init__(self, host, service, addresses):
        self.name, self._service, self._root = host.name, service, Root(host)
        self._root.run("tee", "/etc/hosts", input="".join(f"{at} {name}\n" for name, at in addresses.items()))
        self._root.run("tee", "/etc/hostname", input=f"{self.name}\n")
        for folder in service.get("tmpfs", []):
            host.run("mount", "-t", "tmpfs", "tmpfs", f"{ROOT}{folder}")
        self._root.mount_python()
        if "build" in service:
            hidden = left_out_of(service["build"]["target"])
            self._root.run("sh", "-ec", 'for folder; do mount -t tmpfs none "$folder"; done', "sh", *hidden)
        for volume in service["volumes"]:
            source, inside, mode = volume.split(":")
            assert mode == "ro"
            self._root.mount(DEPLOY / source, inside)
        if service["read_only"]:
            host.run("mount", "-o", "remount,bind,ro", ROOT)
        self._process = self._root.start(*self._confined(service["command"]))

    def _confined(self, command):
        user, group = self._service["user"].split(":")
        return [
            *("unshare", "--uts", "sh", "-c", 'echo "$0" >/proc/sys/kernel/hostname && exec "$@"', self.name),
            *("setpriv", f"--reuid={user}", f"--regid={group}", "--clear-groups"),
            *("--bounding-set=-all", "--no-new-privs"),
            *("env", "-i", "HOME=/tmp", f"PATH={Path(sys.executable).parent}:/usr/sbin:{os.defpath}"),
            *command,
        ]

    def run(self, *command):
        assert self._process.poll() is None, f"{self.name} has stopped"
        return self._root.run(*self._confined(command), check=False)

    def healthy(self):
        kind, *command = self._service["healthcheck"]["test"]
        assert kind == "CMD"
        return self.run(*command).returncode == 0

    def stop(self):
        self._process.terminate()
        return self._process.wait(60)


@needs("docker-compose")
def test_compose_accepts_the_file():
    done = run("docker-compose", "config", "--quiet", cwd=DEPLOY)
    assert (done.returncode, done.stderr) == (0, "")


def test_every_service_is_confined_and_only_loopback_is_published():
    for service in SERVICES.values():
        assert int(service["user"].split(":")[0]) > 0
        assert service["cap_drop"] == ["ALL"]
        assert all(port.startswith("127.0.0.1:") for port in service.get("ports", []))
    # The broker checks no passwords, and a fixed name or port would stop --scale.
    assert all(COMPOSE["networks"][network]["internal"] for network in SERVICES["broker"]["networks"])
    assert not {"ports", "hostname", "container_name"} & (
        SERVICES["agent"].keys() | SERVICES["broker"].keys()
    )


@needs("ip", "mosquitto", "mosquitto_sub", "setpriv", root=True)
def test_the_testbed_runs_as_written():
    names = ["broker", "controller", secrets.token_hex(6), secrets.token_hex(6)]
    addresses = {name: f"10.99.0.{number}" for number, name in enumerate(names, 2)}
    with Lab() as lab:
        hosts = {name: lab.host(name) for name in names}
        switch = lab.lan({hosts[name]: f"{address}/24" for name, address in addresses.items()})
        switch.ip("address add 10.99.0.1/24 dev bridge0")
        broker = Container(hosts["broker"], SERVICES["broker"], addresses)
        eventually(broker.healthy)
        others = [
            Container(hosts[name], SERVICES.get(name, SERVICES["agent"]), addresses) for name in names[1:]
        ]

        # As the published port does: from the bridge, under the name that the browser typed.
        _, outer, inner = SERVICES["controller"]["ports"][0].split(":")

        def report(device):
            address = f"http://{addresses['controller']}:{inner}/api/frame?device={device}"
            frame = switch.call(lambda: ask(address, headers={"Host": f"localhost:{outer}"}))
            return frame and frame["device"].get("link") and frame["device"]["agent"]

        agents = {eventually(lambda device=device: report(device)) for device in (0, 1)}
        assert {agent.split("-")[0] for agent in agents} == set(names[2:])
        assert all(container.healthy() for container in others)
        eventually(
            lambda: json.loads(others[-1].run("rat-agent", "status", "--json").stdout)["loop"][
                "load_messages"
            ]
        )
        assert [container.stop() for container in (*others, broker)] == [0, 0, 0, 0]
