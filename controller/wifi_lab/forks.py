"""Inside the virtual machine: starts our own programs by forking, so that their imports are emulated once.

The imports of one daemon cost as much as a minute of its work.
"""

import ctypes
import gc
import importlib
import os
import signal
import sys
import traceback
from collections.abc import Callable
from pathlib import Path

from controller.lab.hosts import Host, Lab

#: What the daemon and the beacon load only when they run. Whatever is missing here, they load themselves.
PRELOADED = (
    "agent.budget.backend",
    "agent.cache.service",
    "agent.commands.run",
    "agent.daemon",
    "agent.logs",
    "agent.selection.learner",
    "agent.usage.service",
    "controller.beacon.publish",
    "controller.commands.beacon",
    "dbus_fast.aio",
    "encodings.idna",
    "encodings.unicode_escape",
    "numpy.random",
    "radio_backends.modem.backend",
    "radio_backends.netlink.backend",
    "radio_backends.wifi.backend",
)


def preload() -> None:
    for module in PRELOADED:
        importlib.import_module(module)


def fork_on(lab: Lab, host: Host, main: Callable[[], object], words: list[object], log: Path) -> int:
    """Runs a command's `main` with these arguments until the lab ends. Returns its process id."""
    log.touch()
    if not (pid := os.fork()):
        try:
            _become_a_process_of(host, log)
            sys.argv[1:] = map(str, words)
            main()
        except Exception:
            traceback.print_exc()
        finally:
            os._exit(0)
    lab.callback(os.waitpid, pid, 0)
    lab.callback(os.kill, pid, signal.SIGKILL)
    return pid


def _become_a_process_of(host: Host, log: Path) -> None:
    gc.freeze()  # the lab's objects must never close the descriptors that take their numbers
    for kind in ("net", "mnt"):
        with Path(f"/proc/{host.pid}/ns/{kind}").open() as namespace:
            if ctypes.CDLL(None, use_errno=True).setns(namespace.fileno(), 0):
                raise OSError(ctypes.get_errno(), f"cannot enter {host.name}")
    output = os.open(log, os.O_WRONLY | os.O_APPEND)
    os.dup2(output, 1)
    os.dup2(output, 2)
    os.closerange(3, os.sysconf("SC_OPEN_MAX"))
