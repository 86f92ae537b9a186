"""The process in which a user's policy runs. It answers with links, or with one line about a fault."""

import contextlib
import runpy
import signal
import sys
import traceback
from multiprocessing.connection import Connection
from pathlib import Path

import numpy as np

from agent.selection.observation import NO_LINK, Bools, Ints, Observation
from agent.selection.policy import Policy, PolicyError, Setup


def load(file: Path, class_name: str, setup: Setup) -> Policy:
    if not file.is_file():
        raise PolicyError(f"there is no file {file}")
    sys.path.append(str(file.parent))
    found = runpy.run_path(str(file)).get(class_name)
    if not (isinstance(found, type) and issubclass(found, Policy)):
        raise PolicyError(f"{file.name} has no class {class_name} derived from agent.selection.policy.Policy")
    return found(setup)


def ask(policy: Policy, seen: Observation, allowed: Bools) -> Ints:
    devices, links = allowed.shape
    answer = np.asarray(policy.decide(seen, allowed))
    well_formed = answer.shape == (devices,) and answer.dtype.kind in "iu"
    if not well_formed or answer.min() < NO_LINK or answer.max() >= links:
        raise PolicyError(f"decide must return {devices} whole numbers below {links}, not {answer!s:.40}")
    return answer.astype(np.int64)


def describe(error: Exception, file: Path) -> str:
    if isinstance(error, PolicyError):
        return str(error)
    lines = [
        frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == str(file)
    ]
    return f"{f'line {lines[-1]}: ' if lines else ''}{type(error).__name__}: {error!s:.200}"


def serve(pipe: Connection) -> None:
    file, class_name, setup, hang_limit_s = pipe.recv()
    try:
        policy = load(file, class_name, setup)
    except Exception as error:
        pipe.send(describe(error, file))
        return
    pipe.send(None)
    while True:
        seen, allowed = pipe.recv()
        # The alarm ends this process even inside C code, and even if the agent has been killed.
        signal.setitimer(signal.ITIMER_REAL, hang_limit_s)
        answer: Ints | str
        try:
            answer = ask(policy, seen, allowed)
        except Exception as error:
            answer = describe(error, file)
        signal.setitimer(signal.ITIMER_REAL, 0)
        pipe.send(answer)


if __name__ == "__main__":
    with contextlib.suppress(EOFError, ConnectionError, KeyboardInterrupt):
        serve(Connection(int(sys.argv[1])))
