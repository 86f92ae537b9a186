"""A user's policy, `FILE.py:CLASS`, run in a process of its own.

A thread could not be stopped if it hung. A process also keeps the policy's prints out of the JSON on stdout,
and its writes out of the observation that the guard checks it against.
"""

import contextlib
import multiprocessing
import subprocess
import sys
import weakref
from multiprocessing.connection import Connection

from agent.errors import UserError
from agent.paths import with_home
from agent.selection.observation import Bools, Ints, Observation
from agent.selection.policy import Policy, PolicyError, Setup

LOAD_LIMIT_S = 60.0
HANG_LIMIT_S = 5.0
#: How long the daemon's loop waits. An answer that takes longer is used at the next decision.
LIVE_WAIT_S = 0.015
RESTART_AFTER_S = 60.0


class UserPolicy(Policy):
    def __init__(self, name: str, setup: Setup, *, live: bool) -> None:
        super().__init__(setup)
        self._name, self._live = name, live
        self._restart_at_s: float | None = None
        self._fault = ""
        self._waiting = False
        self._start()
        try:
            if not self._answered(LOAD_LIMIT_S):
                raise PolicyError(f"did not load within {LOAD_LIMIT_S:g} s")
            self._receive()
        except PolicyError as error:
            self._stop()
            raise UserError(f"policy {name}: {error}") from None

    def decide(self, seen: Observation, allowed: Bools) -> Ints:
        if self._restart_at_s is not None:
            # In virtual time a restart would only hang again, thousands of times.
            if not self._live or seen.now_s < self._restart_at_s:
                raise PolicyError(self._fault)
            self._restart_at_s = None
            self._start()
        try:
            return self._ask(seen, allowed)
        except PolicyError as error:
            self._fault = f"policy {self._name}: {error}"
            if not self._stop.alive:
                self._restart_at_s = seen.now_s + RESTART_AFTER_S
            raise PolicyError(self._fault) from None

    def _ask(self, seen: Observation, allowed: Bools) -> Ints:
        late = self._receive() if self._waiting and self._answered(0) else None
        if not self._waiting:
            # If the process has ended, the next read says so.
            with contextlib.suppress(OSError):
                self._pipe.send((seen, allowed))
            self._waiting = True
            if self._answered(LIVE_WAIT_S if self._live else None):
                late = self._receive()
        if late is None:
            raise PolicyError("has not answered in time")
        return late

    def _start(self) -> None:
        file, _, class_name = self._name.rpartition(":")
        path = with_home(file)
        self._pipe, theirs = multiprocessing.Pipe()
        with theirs:
            host = [sys.executable, "-P", "-m", "agent.selection.policy_host", str(theirs.fileno())]
            process = subprocess.Popen(host, pass_fds=[theirs.fileno()], stdin=subprocess.DEVNULL, stdout=2)
        self._stop = weakref.finalize(self, _end, process, self._pipe)
        self._pipe.send((path, class_name, self.setup, HANG_LIMIT_S))
        self._waiting = True

    def _answered(self, within_s: float | None) -> bool:
        return self._pipe.poll(within_s)

    def _receive(self) -> Ints | None:
        self._waiting = False
        try:
            answer: Ints | str | None = self._pipe.recv()
        except (EOFError, OSError):
            self._stop()
            raise PolicyError(f"hung for {HANG_LIMIT_S:g} s or crashed, and was stopped") from None
        if isinstance(answer, str):
            raise PolicyError(answer)
        return answer


def _end(process: subprocess.Popen[bytes], pipe: Connection) -> None:
    pipe.close()
    process.kill()
    process.wait()
