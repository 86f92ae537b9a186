"""Files that survive a crash: written whole or not at all, and never overwritten when damaged."""

import errno
import itertools
import json
import logging
import os
from pathlib import Path
from typing import Any

from agent.errors import UserError

log = logging.getLogger(__name__)


def write_atomically(path: Path, content: bytes) -> None:
    # A fixed name, so that kills in mid-write leave one stray file at most.
    partial = path.with_name(f".{path.name}.partial")
    with open(partial, "wb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
    partial.replace(path)


def read_versioned(path: Path, newest: int) -> Any:
    """A JSON file's content. Raises ValueError if it is damaged, and UserError if it is too new."""
    try:
        document = json.loads(path.read_bytes())
    except RecursionError:
        raise ValueError("nested too deeply") from None
    version = document.get("version") if isinstance(document, dict) else None
    if isinstance(version, int) and version > newest:
        raise UserError(f"{path} is of version {version}, from a newer rat-agent; upgrade, or move it away")
    return document


def set_aside(path: Path, cause: object) -> None:
    names = (path.with_name(f"{path.name}.damaged-{number}") for number in itertools.count(1))
    kept = path.rename(next(name for name in names if not name.exists()))
    log.warning("%s is damaged (%s): kept as %s, starting afresh", path, cause, kept.name)


def is_disk_fault(error: BaseException) -> bool:
    """A full or failing disk, which is no reason to leave a device on a dead link."""
    return isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EROFS, errno.EIO)
