"""The origin's files, and a client that times requests."""

import hashlib
import http.client
import os
import random
import socket
import sys
import time

from benchmarks.sharing.classroom import wait_for
from controller.lab.uplinks import SITE

PORT = 8080
ORIGIN = f"http://{SITE}:{PORT}"
UPSTREAMS = f'[cache.upstreams]\napt = ["{ORIGIN}"]\npip = "{ORIGIN}/simple"'


def wait_for_port(host, address, port):
    wait_for(lambda: host.call(lambda: socket.create_connection((address, port)).close() or True))


class Mirror:
    def __init__(self, room):
        self.folder, self._count = room.folder / "mirror", 0
        self.folder.mkdir()
        room.internet.host.start(sys.executable, "-m", "benchmarks.sharing.origin", self.folder, SITE, PORT)
        wait_for_port(room.internet.host, SITE, PORT)

    def write(self, name, *parts):
        """Returns the file's URL and SHA-256."""
        path, digest = self.folder / name, hashlib.sha256()
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("wb") as file:
            for part in parts:
                file.write(part)
                digest.update(part)
        os.utime(path, (1.7e9, 1.7e9))
        return f"{ORIGIN}/{name}", digest.hexdigest()

    def new_package(self, size_bytes):
        self._count += 1
        part = random.Random(self._count).randbytes(min(size_bytes, 1_000_000))
        return self.write(f"lab/pool/p{self._count}_1_all.deb", *[part] * (size_bytes // len(part)))


class Timer:
    """Requests over one kept connection, as pip and apt make them. Use it inside `Host.call`."""

    def __init__(self, host, port):
        self._connection = http.client.HTTPConnection(host, port)

    def get(self, path, headers=None):
        """The body, and the seconds that it took."""
        start_s = time.perf_counter()
        self._connection.request("GET", path, headers=headers or {})
        response = self._connection.getresponse()
        body = response.read()
        if response.status != 200:
            raise RuntimeError(f"{path}: {response.status} {response.reason}")
        return body, time.perf_counter() - start_s
