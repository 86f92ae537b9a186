"""For each tool: how to ask where it downloads from, and how to tell it otherwise."""

import json
import os
import re
import shutil
import subprocess
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from platformdirs import user_config_path

from agent.cache.settings import mirror_folder
from agent.errors import UserError

HUGGING_FACE = "https://huggingface.co"


class Tool(NamedTuple):
    key: str  # in [cache.upstreams]
    ask: Callable[[str | None], Any]  # given --registry
    file: Callable[[], Path]
    lines: Callable[[str, Any], str]  # given the local address and the upstream
    section: str | None = None
    note: str = ""


def _output(names: tuple[str, ...], *arguments: str, **environment: str) -> str:
    program = next(filter(None, map(shutil.which, names)), None)
    if not program:
        raise UserError(
            f"{names[0]} is not on PATH, so it cannot be asked; install it, or give --upstream URL"
        )
    try:
        done = subprocess.run(
            [program, *arguments],
            capture_output=True,
            text=True,
            errors="replace",
            stdin=subprocess.DEVNULL,
            cwd="/",  # away from any project's own settings
            env=os.environ | {"COLUMNS": "2000", "NO_COLOR": "1"} | environment,
            timeout=60,
        )
    except subprocess.TimeoutExpired:
        raise UserError(f"{names[0]} did not say where it downloads from; give --upstream URL") from None
    return done.stdout + done.stderr


def _found(tool: str, pattern: str, text: str) -> re.Match[str]:
    if not (found := re.search(pattern, text)):
        raise UserError(f"{tool} did not say where it downloads from; give --upstream URL")
    return found


def _ask_pip(_: str | None) -> str:
    # The help shows each option's value after every config file and variable has had its say.
    text = _output(("pip", "pip3"), "install", "--help")
    return _found("pip", r"--index-url <url>[^(]*\(default\s+(\S+)\)", text)[1]


def _ask_uv(_: str | None) -> str:
    settings = _output(("uv",), "pip", "install", "--show-settings", "any")
    for index in re.findall(r'given: Some\(\s*"([^"]*)".*?\bdefault: (true|false)', settings, re.S):
        if index[1] == "true":
            return str(index[0])
    return _found(
        "uv", r"--default-index[^(]*\(by\s+default:\s+<(\S+)>\)", _output(("uv",), "pip", "install", "--help")
    )[1]


def _apt_config(*arguments: str) -> str:
    return _output(("apt-config",), "shell", "value", *arguments).strip().removeprefix("value=").strip("'")


def _ask_apt(_: str | None) -> list[str]:
    listed = _output(("apt-get",), "indextargets", "--no-release-info", "--format", "$(REPO_URI)")
    addresses = [urlsplit(line) for line in listed.split() if line.startswith("http://")]
    sites = sorted({f"http://{address.netloc}" for address in addresses if address.username is None})
    if not sites:
        raise UserError(
            "apt has no http:// source; https:// cannot be cached, as the agent does not open TLS"
        )
    return sites


def apt_proxy(site: str) -> str:
    """The proxy that apt now uses for a site, if any."""
    proxy = _apt_config(f"Acquire::http::Proxy::{urlsplit(site).hostname}") or _apt_config(
        "Acquire::http::Proxy"
    )
    return "" if proxy == "DIRECT" else proxy


def _apt_lines(local: str, sites: list[str]) -> str:
    hosts = dict.fromkeys(urlsplit(site).hostname for site in sites)
    return "\n".join(f'Acquire::http::Proxy::{host} "http://{local}";' for host in hosts)


def _ask_skopeo(registry: str | None) -> dict[str, str]:
    # Its debug log names the first place that it tries; a proxy that is not there ends the attempt.
    nowhere = dict.fromkeys(("HTTPS_PROXY", "HTTP_PROXY"), "http://127.0.0.1:0") | {
        "NO_PROXY": "",
        "no_proxy": "",
    }
    image = f"docker://{registry}/any/any" if registry else "docker://any/any"
    # With this, it names the registry itself and not a mirror.
    bare = _output(
        ("skopeo",), "--debug", "inspect", "--raw", image, CONTAINERS_REGISTRIES_CONF=os.devnull, **nowhere
    )
    name = registry or _found("skopeo", r'Trying to access \\"([^/]+)/', bare)[1]
    log = _output(("skopeo",), "--debug", "inspect", "--raw", image, **nowhere)
    prefix = _found("skopeo", r'Trying to access \\"[^/]+(\S*)/any/any', log)[1]
    site = _found("skopeo", r"GET (https?://[^/]+)/v2/", log)[1]
    plain = site.replace("https://", "http://")
    return {name: (plain if f"GET {plain}/v2/" in log else site) + prefix}


def _containers_lines(local: str, registries: dict[str, str]) -> str:
    lines = []
    for name, upstream in registries.items():
        scheme, _, place = upstream.partition("://")
        tables = [("registry", name, upstream == f"http://{name}")]
        tables.append(("registry.mirror", f"{local}/{mirror_folder(name)}", True))
        if place != name:  # this entry replaces the user's own, whose mirror must stay in reach
            tables.append(("registry.mirror", place, scheme == "http"))
        for table, location, insecure in tables:
            lines += [f"[[{table}]]", f"location = {json.dumps(location)}", *["insecure = true"] * insecure]
    return "\n".join(lines)


TOOLS = {
    "pip": Tool(
        "pip",
        _ask_pip,
        lambda: user_config_path("pip") / "pip.conf",
        lambda local, _: f"index-url = http://{local}/pip/simple",
        "global",
    ),
    "uv": Tool(
        "uv",
        _ask_uv,
        lambda: user_config_path("uv") / "uv.toml",
        lambda local, _: f'index-url = "http://{local}/uv/simple"',
        "pip",
        "This covers 'uv pip'. Projects are left alone, as uv would write this device's links into uv.lock.",
    ),
    "apt": Tool(
        "apt",
        _ask_apt,
        lambda: Path(_apt_config("Dir::Etc::parts/d")) / "99rat-agent",
        _apt_lines,
        note="Sources that use https:// or a password go direct, as before.",
    ),
    "huggingface": Tool(
        "huggingface",
        lambda _: os.environ.get("HF_ENDPOINT") or HUGGING_FACE,
        lambda: Path.home() / ".profile",
        lambda local, _: f"export HF_ENDPOINT=http://{local}/huggingface HF_HUB_DISABLE_XET=1",
        note="It takes effect at the next login; run the export line to use it in this shell.",
    ),
    "containers": Tool(
        "registries",
        _ask_skopeo,
        lambda: Path.home() / ".config/containers/registries.conf.d/99-rat-agent.conf",
        _containers_lines,
        note="This covers podman, buildah and skopeo. Docker takes the local port under registry-mirrors.",
    ),
}
