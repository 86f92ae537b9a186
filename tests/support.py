"""Running the real commands from tests."""

import os
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from controller.lab.daemon import wait_for

AGENT = str(Path(sys.executable).with_name("rat-agent"))
CONTROLLER = str(Path(sys.executable).with_name("rat-controller"))


def program(name):
    return shutil.which(name, path=os.pathsep.join([os.environ["PATH"], "/usr/sbin", "/sbin"]))


def needs(*programs, root=False):
    """Marks a test that is skipped, with the reason, where these are missing."""
    missing = [name for name in programs if not program(name)]
    if root and os.geteuid() != 0:
        missing.append("root")
    return pytest.mark.skipif(bool(missing), reason=f"needs {', '.join(missing)}")


def run(*command, **options):
    return subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)


def free_port():
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return listener.getsockname()[1]


def eventually(condition, patience_s=60):
    """The first true value of `condition()`. The patience is for busy machines, not a speed limit."""
    value = wait_for(condition, patience_s, period_s=0.05)
    assert value, "the condition never came true"
    return value
