"""How a verb reaches the cache: through the daemon if one runs, else in its own process. Light on imports."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from agent.control import NotRunning, ask
from agent.errors import UserError

GET_SOCKET_NAME = "get.sock"


def ask_cache(config_file: Path | None, action: str, **arguments: Any) -> dict[str, Any]:
    try:
        return ask(config_file, "cache", action=action, **arguments)
    except NotRunning:
        from agent.cache.standalone import answer_alone

        return answer_alone(config_file, {"action": action, **arguments})


@contextmanager
def get_socket_folder(config_file: Path | None) -> Iterator[tuple[Path, str | None]]:
    """Where to connect, and why that is not the daemon if it is not."""
    try:
        folder, without_daemon = Path(ask(config_file, "cache", action="locate")["folder"]), None
    except UserError as error:
        without_daemon = "no agent is running" if isinstance(error, NotRunning) else str(error)
    if without_daemon is None:
        yield folder, None
        return
    from agent.cache.standalone import serving_alone

    with serving_alone(config_file) as folder:
        yield folder, without_daemon
