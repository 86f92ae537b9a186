"""This device's own requests, for training a demand model. Safe to read while the daemon runs."""

import sqlite3
from contextlib import closing
from pathlib import Path

from agent.cache.index import Index, Request
from agent.cache.store import index_path, store_folder
from agent.errors import UserError


def read_history(state_dir: Path) -> list[Request]:
    """Oldest first."""
    path = index_path(store_folder(state_dir))
    if not path.exists():
        return []
    try:
        with closing(Index(path.absolute().as_uri())) as index:
            return index.history()
    except sqlite3.Error as error:
        raise UserError(f"{path}: {error}; run this as the user who runs the agent") from None
