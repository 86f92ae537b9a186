"""An origin that can misbehave, and devices that run the real cache and group on loopback."""

import asyncio
import hashlib
import http.client
import random
import re
import threading
import time
from contextlib import closing, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import uvloop

from agent.cache.get_client import get
from agent.cache.service import Cache
from agent.cache.settings import CacheSettings
from agent.group.file import GroupFile
from agent.group.service import Group
from radio_backends.contract import Sample
from tests.support import eventually, free_port


def noise(size, seed=0):
    return random.Random(seed).randbytes(size)


def sha(content):
    return hashlib.sha256(content).hexdigest()


@dataclass
class File:
    body: bytes
    headers: dict = field(default_factory=dict)  # None removes a header
    status: int = 200
    ranges: bool = True
    heads: bool = True
    chunked: bool = False
    pause_at: int | None = None  # a response that gets here waits for `go`
    break_at: int | None = None  # the next response that gets here is cut off
    go: threading.Event = field(default_factory=threading.Event)
    pause_s: float = 0  # between parts
    sent: int = 0


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def handle(self):
        with suppress(OSError):
            super().handle()

    def do_GET(self):
        origin = self.server.origin
        if origin.down:
            self.close_connection = True
            return
        origin.requests.append((self.command, self.path.partition("?")[0], self.headers))
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        file = origin.files.get(self.path.partition("?")[0], File(b"", status=404))
        file = file(self) if callable(file) else file
        if self.command == "HEAD" and not file.heads:
            file = File(b"", status=405)
        headers = {"ETag": f'"v{sha(file.body)[:8]}"', **file.headers}
        status, start, size = file.status, 0, len(file.body)
        wanted = re.fullmatch(r"bytes=(\d+)-", self.headers.get("Range", ""))
        if status == 200 and self.headers.get("If-None-Match", "") == headers["ETag"]:
            status = 304
        elif status == 200 and wanted and file.ranges:
            status, start = 206, int(wanted[1])
            headers["Content-Range"] = f"bytes {start}-{size - 1}/{size}"
        framing = {"Transfer-Encoding": "chunked"} if file.chunked else {"Content-Length": size - start}
        headers = framing | headers
        self.close_connection = headers.get("Content-Length", 0) is None
        self.send_response(status)
        for name, value in headers.items():
            if value is not None:
                self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD" and status != 304:
            self._send_body(file, start)

    do_HEAD = do_POST = do_GET

    def _send_body(self, file, offset):
        while offset < len(file.body):
            if file.pause_at is not None and offset >= file.pause_at:
                file.go.wait()
            if file.break_at is not None and offset >= file.break_at:
                file.break_at, self.close_connection = None, True
                return
            part = file.body[offset : offset + 50_000]
            file.sent += len(part)
            self.wfile.write(b"%x\r\n%s\r\n" % (len(part), part) if file.chunked else part)
            offset += len(part)
            time.sleep(file.pause_s)
        if file.chunked:
            self.wfile.write(b"0\r\n\r\n")


class Origin:
    def __init__(self, host="127.0.0.1"):
        self.files, self.requests, self.down = {}, [], False
        self._server = ThreadingHTTPServer((host, 0), _Handler)
        self._server.origin = self
        self.url = f"http://{host}:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=[0.02], daemon=True).start()

    def add(self, path, body, **options):
        self.files[path] = file = File(body, **options)
        file.url, file.digest = self.url + path, sha(body)
        return file

    def gets(self, file):
        """The Range header, or None, of each GET for a file."""
        path = file.url.removeprefix(self.url)
        return [headers["Range"] for *asked, headers in self.requests if asked == ["GET", path]]

    def close(self):
        for file in self.files.values():
            if isinstance(file, File):
                file.go.set()
        self._server.shutdown()
        self._server.server_close()


class Device:
    """The cache and group services on an event loop of their own, as in the daemon."""

    def __init__(self, folder, group_file=None, neighbours=(), **settings):
        self.folder, self.port = folder, free_port()
        folder.mkdir(exist_ok=True)
        members = [f"127.0.0.1:{other.group.channel.port}" for other in neighbours]
        self.settings = CacheSettings(
            listen=f"127.0.0.1:{self.port}",
            group_port=0,
            mdns=False,
            interfaces=[],
            members=members,
            **settings,
        )
        self.group = group_file and Group(GroupFile(group_file), self.settings, folder.name, {})
        self.cache = Cache(self.settings, folder, self.group)
        self._loop = uvloop.new_event_loop()
        self._task = self._loop.create_task(self._run())
        self._thread = threading.Thread(target=self._loop.run_until_complete, args=[self._task])
        self._thread.start()
        self.ask("show")
        if self.group:
            eventually(lambda: self.group.channel.hosts and len(self.group.members.present()) >= len(members))
            self._loop.call_soon_threadsafe(self.group.settled.set)

    async def _run(self):
        with suppress(asyncio.CancelledError):
            async with asyncio.TaskGroup() as tasks:
                tasks.create_task(self.cache.run())
                if self.group:
                    self.group.observe(Sample((), None), 0)
                    tasks.create_task(self.group.run())

    def stop(self):
        if self._thread.is_alive():
            self._loop.call_soon_threadsafe(self._task.cancel)
            self._thread.join()
            with asyncio.Runner(loop_factory=lambda: self._loop):
                pass  # ends the tasks of connections that arrived during the shutdown, and closes the loop
            self._task.result()

    def on_loop(self, work):
        return asyncio.run_coroutine_threadsafe(work, self._loop)

    def ask(self, action, **arguments):
        return self.on_loop(self.cache.answer({"action": action, **arguments})).result()

    def get(self, url, digest=None, progress=lambda *_: None, name="out"):
        target = self.folder / name
        result = get(self.folder, url, digest, target, progress)
        return SimpleNamespace(content=target.read_bytes(), **result)

    def connect(self):
        return closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=60))

    def http(self, path, method="GET", **headers):
        with self.connect() as connection:
            connection.request(method, path, headers={k.replace("_", "-"): v for k, v in headers.items()})
            response = connection.getresponse()
            response.content = response.read()
        return response

    def stored(self, digest):
        return self.folder / "cache/items" / digest[:2] / digest

    def disk_bytes(self):
        files = [*self.folder.glob("cache/items/*/*"), *self.folder.glob("cache/partial/" + "?" * 64)]
        return sum(file.stat().st_size for file in files)
