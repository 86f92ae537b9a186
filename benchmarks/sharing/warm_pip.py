"""A warm `pip download` of 50 wheels, beside proxpi and devpi."""

import html
import json
import os
import random
import re
import shutil
import statistics
import subprocess
import sys
import time
from urllib.parse import urljoin

from benchmarks.sharing.classroom import LOCAL_PORT
from benchmarks.sharing.mirror import ORIGIN, Timer, wait_for_port
from benchmarks.sharing.wheels import wheel

PROJECTS = [f"project{n}" for n in range(50)]
OLD_RELEASES = 40
AS_PIP = {
    "Accept": "application/vnd.pypi.simple.v1+json, application/vnd.pypi.simple.v1+html; q=0.1,"
    " text/html; q=0.01",
    "User-Agent": "pip/26.3",
}


def publish(mirror):
    rng = random.Random(1)
    for project in PROJECTS:
        name, content, _ = wheel(project, int(rng.lognormvariate(12, 1.2)))
        old = [(name.replace("1.0", f"0.{n}"), rng.randbytes(32).hex()) for n in range(OLD_RELEASES)]
        files = [*old, (name, mirror.write(f"files/{name}", content)[1])]
        links = [
            f'<a href="{ORIGIN}/files/{file}#sha256={digest}">{file}</a><br>\n' for file, digest in files
        ]
        mirror.write(f"simple/{project}/index.html", f"<!DOCTYPE html><body>{''.join(links)}</body>".encode())
    mirror.write("simple/index.html", "".join(f'<a href="{p}/">{p}</a>\n' for p in PROJECTS).encode())


def start_peers(device, environment):
    """The port and index path of each peer that is installed. Both run on the device itself."""
    peers, quiet = {}, {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    if shutil.which("gunicorn"):
        settings = {
            "PROXPI_INDEX_URL": f"{ORIGIN}/simple/",
            "PROXPI_CACHE_DIR": str(device.folder / "proxpi"),
        }
        options = ["--bind", "127.0.0.1:5000", "--threads", 2, "proxpi.server:app"]
        device.host.start("gunicorn", *options, env=environment | settings, **quiet)
        peers["proxpi"] = 5000, "/index/"
    if shutil.which("devpi-server"):
        folder = ["--serverdir", device.folder / "devpi"]
        device.host.run("devpi-init", *folder, env=environment)
        device.host.start("devpi-server", *folder, "--host", "127.0.0.1", env=environment, **quiet)
        wait_for_port(device.host, "127.0.0.1", 3141)
        change = ["-u", "root:", "--json", json.dumps([f"mirror_url={ORIGIN}/simple/"]), "-X", "PATCH"]
        device.host.run("curl", "-qfsS", *change, "http://127.0.0.1:3141/root/pypi")
        peers["devpi"] = 3141, "/root/pypi/+simple/"
    for port, _ in peers.values():
        wait_for_port(device.host, "127.0.0.1", port)
    return peers


def waiting_s(port, index, page_headers):
    """The time spent waiting for the answers to pip's hundred requests."""
    timer, total_s = Timer("127.0.0.1", port), 0.0
    for project in PROJECTS:
        page, page_s = timer.get(f"{index}{project}/", page_headers)
        link = re.search(r'(?:href=|"url": ?)"([^"#]*-1\.0-py3[^"#]*)', page.decode())[1]
        total_s += page_s + timer.get(urljoin(f"{index}{project}/", html.unescape(link)))[1]
    return total_s


def measure(figures, mirror, device):
    def pip_download_s(port, index):
        options = ["--no-cache-dir", "--disable-pip-version-check", "-d", device.folder / "wheels"]
        shutil.rmtree(options[-1], ignore_errors=True)
        start_s = time.monotonic()
        command = [sys.executable, "-m", "pip", "download", "-i", f"http://127.0.0.1:{port}{index}"]
        device.host.run(*command, *options, *PROJECTS, env=environment)
        return time.monotonic() - start_s

    def waited_ms(cache, headers):
        return 1000 * device.host.call(lambda: waiting_s(*cache, headers))

    publish(mirror)
    environment = {"PATH": os.environ["PATH"], "HOME": str(device.folder), "PIP_CONFIG_FILE": os.devnull}
    caches = start_peers(device, environment) | {"rat-agent": (LOCAL_PORT, "/pip/simple/")}
    for cache in caches.values():
        waited_ms(cache, AS_PIP)
    pip_s = {name: pip_download_s(*cache) for name, cache in caches.items()}
    rounds = [{name: waited_ms(cache, AS_PIP) for name, cache in caches.items()} for _ in range(9)]
    share_ms = {name: statistics.median(one[name] for one in rounds) for name in caches}
    own_ms = share_ms.pop("rat-agent")
    peers = (
        ", ".join(f"{name} {ms:.0f} ms" for name, ms in share_ms.items())
        or "proxpi and devpi are not on PATH"
    )
    target_ms = round(min(share_ms.values()) / 2) if share_ms else None
    figures.show(
        "warm pip download, 50 wheels: the cache's share", own_ms, "ms", at_most=target_ms, beside=peers
    )
    checking = [waited_ms(caches["rat-agent"], AS_PIP | {"Cache-Control": "max-age=0"}) for _ in range(5)]
    figures.show("  when each page is checked again, as older pips demand", statistics.median(checking), "ms")
    own_s = pip_s.pop("rat-agent")
    figures.show(
        "  all of pip's run", own_s, "s", beside=", ".join(f"{name} {s:.2f} s" for name, s in pip_s.items())
    )
