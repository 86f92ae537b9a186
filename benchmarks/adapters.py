"""Each door of a real daemon's cache, on loopback, with random inputs of three sizes.

Requests are those that pip, apt, podman and huggingface_hub send, without those programs' own work.
"""

import hashlib
import http.client
import json
import os
import re
import subprocess
import sys
import time
from contextlib import ExitStack, closing
from pathlib import Path
from tempfile import TemporaryDirectory

from agent.control import ask
from benchmarks.figures import Figures
from benchmarks.growth import show_growth, sizes_of
from benchmarks.processes import resident_mb
from benchmarks.sharing.classroom import wait_for
from tests.support import AGENT, free_port

HOST = "127.0.0.1"


def fetch(port, *requests):
    """Gives the last body's first megabyte. A request is a path, or a method and a path."""
    with closing(http.client.HTTPConnection(HOST, port)) as connection:
        for request in requests:
            connection.request(*(("GET", request) if isinstance(request, str) else request))
            response = connection.getresponse()
            if response.status != 200:
                raise RuntimeError(f"{request}: {response.status} {response.reason}")
            start = response.read(1_000_000)
            while response.read(1_000_000):
                pass
            response.close()
    return start


class Doors:
    """Each door publishes something new. It gives a way to fetch that, and its paths at the origin."""

    def __init__(self, folder):
        self.folder, self.config = folder, folder / "config.toml"
        self.port, self.origin_port = free_port(), free_port()
        self.origin = f"http://{HOST}:{self.origin_port}"
        self.config.write_text(
            f'backend = "simulated"\nstate_dir = "state"\nmqtt.port = {free_port()}\n'
            f'[cache]\nlisten = "{HOST}:{self.port}"\n[cache.upstreams]\napt = ["{self.origin}"]\n'
            f'pip = "{self.origin}/simple"\nhuggingface = "{self.origin}/hub"\n'
            f'registries.lab = "{self.origin}"\n'
        )

    def publish(self, path, content, headers=None):
        """DIGEST stands for the content's, in the path and in the headers."""
        digest = hashlib.sha256(content).hexdigest()
        path = path.replace("DIGEST", digest)
        (file := self.folder / "origin" / path).parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content)
        os.utime(file, (1.7e9, 1.7e9))
        Path(f"{file}.headers").write_text(json.dumps(headers or {}).replace("DIGEST", digest))
        return f"/{path}", digest

    def through_port(self, *requests):
        return lambda: fetch(self.port, *requests)

    def pip_page(self, files, links=()):
        project = f"p{os.urandom(4).hex()}"
        made_up = ((f"/files/{project}-{n}-cp311-manylinux.whl", os.urandom(32).hex()) for n in range(files))
        page = "".join(
            f'<a href="{self.origin}{path}#sha256={digest}" data-requires-python="&gt;=3.9">{path[7:]}</a>\n'
            for path, digest in (*links, *made_up)
        )
        self.publish(f"simple/{project}/index.html", page.encode())
        return self.through_port(f"/pip/simple/{project}/"), [f"/simple/{project}/"]

    def pip_wheel(self, size_kb):
        path, digest = self.publish("files/DIGEST.whl", os.urandom(1000 * size_kb))
        page, paths = self.pip_page(0, [(path, digest)])
        return lambda: fetch(self.port, re.search('href="([^"#]*)', page().decode())[1]), [*paths, path]

    def apt(self, size_kb, count=1):
        paths = [self.publish("pool/DIGEST.deb", os.urandom(1000 * size_kb))[0] for _ in range(count)]
        return self.through_port(*(self.origin + path for path in paths)), paths

    def image(self, size_kb, layers=1):
        blobs = [
            self.publish("v2/app/blobs/sha256:DIGEST", os.urandom(1000 * size_kb)) for _ in range(layers)
        ]
        manifest = json.dumps({"layers": [{"digest": f"sha256:{digest}"} for _, digest in blobs]}).encode()
        tag, _ = self.publish(
            "v2/app/manifests/tDIGEST", manifest, {"Docker-Content-Digest": "sha256:DIGEST"}
        )
        self.publish("v2/app/manifests/sha256:DIGEST", manifest)
        paths = [tag, *(path for path, _ in blobs)]
        return self.through_port(*paths), paths

    def model(self, size_kb, files=1):
        commit = os.urandom(20).hex()
        headers = {"X-Repo-Commit": commit, "X-Linked-Etag": '"DIGEST"'}
        paths = [
            self.publish(f"hub/lab/model/resolve/{commit}/DIGEST", os.urandom(1000 * size_kb), headers)[0]
            for _ in range(files)
        ]
        local = [(verb, path.replace("/hub", "/huggingface")) for path in paths for verb in ("HEAD", "GET")]
        return self.through_port(*local), paths

    def get(self, size_kb):
        path, digest = self.publish("files/DIGEST", os.urandom(1000 * size_kb))
        words = self.origin + path, "--sha256", digest, "-o", self.folder / "got", "--config", self.config
        return lambda: subprocess.run([AGENT, "get", *words], check=True, capture_output=True), [path]


def took_s(work, *arguments):
    start_s = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - start_s


def measure(figures, doors, what, small, large, door):
    sizes, times_s = sizes_of(small, large), []
    for size in sizes:
        through_cache, paths = door(size)
        times_s.append((took_s(through_cache), took_s(through_cache)))
    peer = f"; from the origin: {took_s(fetch, doors.origin_port, *paths):.3g} s"
    for kind, each_s in zip(("miss", "hit"), zip(*times_s, strict=True), strict=True):
        show_growth(figures, f"{what}, {kind}", sizes, each_s, peer)
    ask(doors.config, "cache", action="clear")


def main():
    figures = Figures("The cache's adapters: a small input, a large one, and ten times that")
    with ExitStack() as stack:
        doors = Doors(folder := Path(stack.enter_context(TemporaryDirectory())))
        doors.publish("ready", b"ready")
        origin = [
            sys.executable,
            "-m",
            "benchmarks.sharing.origin",
            folder / "origin",
            HOST,
            doors.origin_port,
        ]
        for command in (origin, [AGENT, "run", "--config", doors.config]):
            daemon = stack.enter_context(subprocess.Popen(list(map(str, command)), stderr=subprocess.DEVNULL))
            stack.callback(daemon.kill)
        wait_for(lambda: fetch(doors.origin_port, "/ready") and ask(doors.config, "cache", action="show"))
        for what, small, large, door in (
            ("pip: kB of a wheel", 10, 15_000, doors.pip_wheel),
            ("apt: kB of a package", 10, 15_000, doors.apt),
            ("apt: packages of 30 kB", 1, 50, lambda count: doors.apt(30, count)),
            ("registry: kB of a layer", 10, 15_000, doors.image),
            ("registry: layers of 30 kB", 1, 30, lambda count: doors.image(30, count)),
            ("Hugging Face: kB of a file", 10, 15_000, doors.model),
            ("Hugging Face: files of 30 kB", 1, 30, lambda count: doors.model(30, count)),
            ("get: kB of a file", 10, 15_000, doors.get),
        ):
            measure(figures, doors, what, small, large, door)
        figures.show("the daemon's memory, at its peak", resident_mb(daemon.pid, "VmHWM"), "MB", at_most=100)
        measure(figures, doors, "pip: files on a page", 5, 2000, doors.pip_page)
        figures.show("  with the largest page", resident_mb(daemon.pid, "VmHWM"), "MB", at_most=100)
    figures.finish()


if __name__ == "__main__":
    main()
