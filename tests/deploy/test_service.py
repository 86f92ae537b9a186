"""The unit, the example config and the installer. The installer only ever sees a throwaway root."""

import json
import os
import re
import sys
import sysconfig

import pytest

from agent.config import load_config
from controller.lab.hosts import Lab
from tests.deploy.roots import CLONE, DEPLOY, Root
from tests.support import AGENT, eventually, needs, run

UNIT = DEPLOY / "systemd/rat-agent.service"
INSTALL = DEPLOY / "install.sh"


@needs("systemd-analyze")
def test_the_units_exposure_is_3_or_less():
    done = run("systemd-analyze", "security", "--offline=true", "--threshold=30", UNIT)
    assert done.returncode == 0, done.stdout


@needs("shellcheck")
def test_the_installer_is_sound_shell():
    done = run("shellcheck", INSTALL)
    assert done.returncode == 0, done.stdout


def test_the_example_config_only_watches_and_each_commented_line_is_valid(tmp_path):
    config = load_config(DEPLOY / "config.toml")
    assert not (config.steer or config.mqtt.host or config.cache.group_file or config.metrics.listen)
    every_line = tmp_path / "config.toml"
    every_line.write_text(re.sub(r"^#(?=\S)", "", (DEPLOY / "config.toml").read_text(), flags=re.MULTILINE))
    full = load_config(every_line)
    assert full.links["wwan0"].metered
    assert full.selection.model_dump() == config.selection.model_dump()
    assert (full.cache.listen, full.cache.max_bytes) == (config.cache.listen, config.cache.max_bytes)


def test_the_check_before_a_reload_names_the_mistake(tmp_path):
    shown = json.loads(run(AGENT, "config", "--json", "--config", DEPLOY / "config.toml").stdout)
    assert (shown["control_group"], shown["selection"]["policy"]) == ("rat-agent", "learner")
    (tmp_path / "config.toml").write_text("stear = true")
    done = run(AGENT, "config", "--config", tmp_path / "config.toml")
    assert (done.returncode, "did you mean steer?" in done.stderr) == (1, True)


@pytest.fixture
def root():
    with Lab() as lab:
        root = Root(lab.host("pi"))
        root.mount_python()
        yield root


@needs("ip", "systemd-analyze", "useradd", root=True)
def test_install_failed_upgrade_and_removal(root):
    # pip builds and installs the real wheel; its libraries are borrowed, as the lab has no index.
    offline = os.environ | {
        "PYTHON": os.path.realpath(sys.executable),
        "PYTHONPATH": sysconfig.get_path("purelib"),
        "PIP_NO_INDEX": "1",
        "PIP_NO_DEPS": "1",
        "PIP_NO_BUILD_ISOLATION": "0",  # pip reads this one inverted
        "SUDO_USER": "nobody",
        "XDG_CONFIG_HOME": "/nowhere",
    }
    config = root.path("/etc/rat-agent/config.toml")

    def shell(line):
        return root.run("bash", "-ec", line, env=offline).stdout

    root.run(INSTALL, "--steer", "--group", "/run/our group.pem", env=offline)
    assert load_config(config).steer
    copy = load_config(config).cache.group_file
    assert shell(f"cmp '/run/our group.pem' {copy}; stat -c '%U %a' {copy}") == "rat-agent 400\n"
    assert shell("/usr/local/bin/rat-agent --version").startswith("rat-agent, version")
    assert shell("systemctl is-enabled rat-agent") == "enabled\n"
    assert "rat-agent" not in shell("systemd-analyze verify rat-agent.service 2>&1")
    assert "rat-agent" in shell("id -Gn nobody").split()
    static = "controller/dashboard/static"
    installed = shell(f"cd /opt/rat-agent/current/lib/*/site-packages/{static}; find . -type f | sort")
    assert installed == shell(f"cd {CLONE}/{static}; find . -type f | sort")
    assert "report" in shell(
        "source /usr/local/share/bash-completion/completions/rat-agent;"
        "COMP_WORDS=(rat-agent rep); COMP_CWORD=1;"
        '_rat_agent_completion /usr/local/bin/rat-agent; echo "${COMPREPLY[@]}"'
    )

    # A Python that leaves no pip behind stands for any failed download.
    releases = shell("ls /opt/rat-agent; readlink /opt/rat-agent/current")
    assert root.run(INSTALL, env=offline | {"PYTHON": "true"}, check=False).returncode == 1
    assert shell("ls /opt/rat-agent; readlink /opt/rat-agent/current") == releases

    leftovers = "cd /; find etc opt usr/local/{bin,share} -name '*rat-agent*' -o -name '*rat-controller*'"
    # The unit's command, user and capabilities, with the config that the installer wrote.
    unit = dict(re.findall(r"^(\w+)=(.*)", UNIT.read_text(), flags=re.MULTILINE))
    capabilities = unit["AmbientCapabilities"].lower().replace("cap_", "+").replace(" ", ",")
    assert shell(f"stat -c %U:%G /var/lib/{unit['StateDirectory']}") == f"{unit['User']}:{unit['Group']}\n"
    daemon = root.start(
        *("setpriv", f"--reuid={unit['User']}", f"--regid={unit['Group']}", "--clear-groups"),
        *(f"--inh-caps={capabilities}", f"--ambient-caps={capabilities}", *unit["ExecStart"].split()),
        env=offline,
    )
    eventually(lambda: root.path("/var/lib/rat-agent/get.sock").exists() or daemon.poll() is not None)
    status = shell("runuser -u nobody -- /usr/local/bin/rat-agent status --json")
    assert json.loads(status)["steering"]
    shell("/usr/local/bin/rat-agent cache setup apt --apply --upstream http://127.0.0.1:9/debian")
    daemon.terminate()
    assert daemon.wait(60) == 0
    assert "127.0.0.1:7070" in shell("apt-config dump")
    shell("/opt/rat-agent/current/install.sh --remove")
    assert "127.0.0.1:7070" not in shell("apt-config dump")
    assert shell(leftovers).split() == ["etc/rat-agent"]
    assert load_config(config).steer
    root.run(INSTALL, "--purge")
    assert shell(leftovers) == ""
    assert "rat-agent" not in shell("cat /etc/passwd /etc/group")
