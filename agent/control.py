"""Asks the running daemon: one line of JSON each way. Light on imports, so that `status` is quick."""

import json
import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from agent.errors import UserError
from agent.formats.toml_file import read_toml
from agent.paths import default_config_file, default_state_dir, with_home

SOCKET_NAME = "control.sock"
_MAX_ADDRESS_BYTES = 100
_PATIENCE_S = 30


class NotRunning(UserError):
    pass


@contextmanager
def socket_address(state_dir: Path, name: str = SOCKET_NAME) -> Iterator[str]:
    """An address for a socket in the state folder, even where its path is too long to be one."""
    path = state_dir / name
    if len(bytes(path)) <= _MAX_ADDRESS_BYTES:
        yield str(path)
        return
    folder = os.open(state_dir, os.O_PATH)
    try:
        yield f"/proc/self/fd/{folder}/{name}"
    finally:
        os.close(folder)


def ask(
    config_file: Path | None, verb: str, state_dir: Path | None = None, **arguments: Any
) -> dict[str, Any]:
    config_file = config_file or default_config_file()
    try:
        reply = _exchange(state_dir or _state_dir_unchecked(config_file), {"verb": verb, **arguments})
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        raise _diagnosis(config_file, state_dir, error) from None
    if "error" in reply:
        raise UserError(reply["error"])
    result: dict[str, Any] = reply["result"]
    return result


def _state_dir_unchecked(config_file: Path | None) -> Path:
    # Checking the whole config takes longer than all the rest, so that waits until something fails.
    if config_file and (folder := read_toml(config_file).get("state_dir")):
        return config_file.parent / with_home(folder)
    return default_state_dir()


def _exchange(state_dir: Path, request: dict[str, Any]) -> dict[str, Any]:
    with socket.socket(socket.AF_UNIX) as connection, socket_address(state_dir) as address:
        connection.settimeout(_PATIENCE_S)
        connection.connect(address)
        connection.sendall(json.dumps(request).encode() + b"\n")
        with connection.makefile("rb") as replies:
            reply: dict[str, Any] = json.loads(replies.readline())
    return reply


def _diagnosis(config_file: Path | None, state_dir: Path | None, error: Exception) -> UserError:
    from agent.config import load_config

    state_dir = load_config(config_file, {"state_dir": state_dir}).state_dir
    if isinstance(error, FileNotFoundError | ConnectionRefusedError):
        return NotRunning(
            f"no agent is running in {state_dir}; start one with 'rat-agent run', or give its --config"
        )
    if isinstance(error, PermissionError):
        return UserError(f"you may not use the agent in {state_dir}; join its control_group, or use sudo")
    return UserError(f"the agent in {state_dir} did not answer ({error}); see its log")
