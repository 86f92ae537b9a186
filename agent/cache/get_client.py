"""`rat-agent get`: asks the cache for a URL, and writes a file that appears only when whole and right."""

import fcntl
import glob
import hashlib
import json
import os
import socket
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path
from typing import Any, BinaryIO

from agent.cache.access import GET_SOCKET_NAME
from agent.control import socket_address
from agent.errors import UserError

Progress = Callable[[int, int | None], None]

_ATTEMPTS = 4


class _StartAgain(UserError):
    pass


class _Stream:
    """A pipe or a device: what is written cannot be taken back."""

    rewinds = False

    def __init__(self, file: BinaryIO) -> None:
        self.file = file
        self.key: str | None = None
        self.length = 0
        self.sha256 = hashlib.sha256()

    def begin(self, key: str, offset: int) -> None:
        pass

    def write(self, data: bytes) -> None:
        self.file.write(data)
        self.sha256.update(data)
        self.length += len(data)

    def discard(self) -> None:
        pass

    def finish(self) -> None:
        self.file.flush()

    def close(self) -> None:
        self.file.close()


class _File(_Stream):
    """Grows as `.NAME.KEY.part`, where the key says which bytes it holds, so that a later run can resume."""

    rewinds = True

    def __init__(self, target: Path) -> None:
        self._target, self._stem = target, f".{os.fsdecode(os.fsencode(target.name)[:150])}"
        earlier = target.parent.glob(f"{glob.escape(self._stem)}.{'[0-9a-f]' * 64}.part")
        self._path = next(earlier, None) or self._named("0" * 64)
        try:
            super().__init__(self._path.open("a+b"))
            fcntl.flock(self.file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise UserError(f"another 'rat-agent get' is writing {target}; wait for it") from None
        except OSError as error:
            raise UserError(f"cannot write in {target.parent}: {error.strerror}") from None
        self.file.seek(0)
        while earlier_bytes := self.file.read(1 << 20):
            self.sha256.update(earlier_bytes)
        self.key, self.length = self._path.name.split(".")[-2], self.file.tell()

    def _named(self, key: str) -> Path:
        return self._target.with_name(f"{self._stem}.{key}.part")

    def begin(self, key: str, offset: int) -> None:
        if not offset:
            self.discard()
        self.key, self._path = key, self._path.replace(self._named(key))

    def discard(self) -> None:
        self.file.truncate(0)
        self.length, self.sha256 = 0, hashlib.sha256()

    def finish(self) -> None:
        self.file.flush()
        os.fsync(self.file.fileno())
        self._path.replace(self._target)

    def close(self) -> None:
        if not self.length:
            self._path.unlink(missing_ok=True)
        self.file.close()


def _open_target(target: Path) -> _Stream:
    if str(target) in ("-", "/dev/stdout"):
        return _Stream(open(sys.stdout.fileno(), "wb", closefd=False))
    if target.exists() and not target.is_file():
        return _Stream(target.open("wb"))
    return _File(target.resolve())


def get(folder: Path, url: str, digest: str | None, target: Path, progress: Progress) -> dict[str, Any]:
    sources: Counter[str] = Counter()
    with closing(_open_target(target)) as output:
        for attempts_left in reversed(range(_ATTEMPTS)):
            try:
                unshared = _attempt(folder, url, digest, output, sources, progress)
                break
            except _StartAgain:
                output.discard()
                if output.length or not attempts_left:
                    raise
        output.finish()
        return {
            "file": str(target),
            "size_bytes": output.length,
            "sha256": output.sha256.hexdigest(),
            **{f"{source}_bytes": sources[source] for source in ("local", "peer", "origin")},
            "unshared": unshared,
        }


def _attempt(
    folder: Path, url: str, digest: str | None, output: _Stream, sources: Counter[str], progress: Progress
) -> str | None:
    """Returns why the item was not shared, if it was not."""
    order = {"url": url, "digest": digest, "withhold": not output.rewinds}
    head: dict[str, Any] = {}
    for frame, data in _frames(folder, order | {"offset": output.length, "key": output.key}):
        if "head" in frame:
            head = frame["head"]
            output.begin(head["key"], head.get("offset", 0))
        elif "error" in frame:
            if frame.get("spoilt"):
                output.discard()
            raise (_StartAgain if frame.get("again") else UserError)(frame["error"])
        elif data:
            output.write(data)
            sources[frame["source"]] += len(data)
            progress(output.length, head.get("size_bytes"))
    found, expected = output.sha256.hexdigest(), digest or head.get("digest")
    if expected not in (None, found) or head.get("size_bytes") not in (None, output.length):
        raise _StartAgain(f"the bytes have SHA-256 {found}, not {expected}")
    return head.get("unshared")


def _frames(folder: Path, order: dict[str, Any]) -> Iterator[tuple[dict[str, Any], bytes]]:
    try:
        with socket.socket(socket.AF_UNIX) as connection, socket_address(folder, GET_SOCKET_NAME) as address:
            connection.connect(address)
            connection.sendall(json.dumps(order).encode() + b"\n")
            with connection.makefile("rb") as stream:
                while not (frame := json.loads(stream.readline())).get("end"):
                    yield frame, stream.read(frame.get("count", 0))
    except (ValueError, ConnectionError, FileNotFoundError):
        raise UserError("the agent stopped during the download; the same command resumes it") from None
