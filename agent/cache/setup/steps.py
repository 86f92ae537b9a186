"""Printing, applying and undoing one tool's setting."""

import http.client
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple

from agent.cache.access import ask_cache
from agent.cache.setup import edits
from agent.cache.setup.tools import TOOLS, Tool, apt_proxy
from agent.console import printable
from agent.errors import UserError


class Outcome(NamedTuple):
    facts: dict[str, Any]
    words: str


def set_up(
    config_file: Path | None, name: str, given: str | None, registry: str | None, apply: bool
) -> Outcome:
    tool = TOOLS[name]
    cache = ask_cache(config_file, "show")
    local, known = cache["listen"], cache["upstreams"][tool.key]
    upstream = _upstream(name, given, registry, local, known)
    cache = ask_cache(config_file, "learn", upstreams={tool.key: upstream})
    upstream, path = cache["upstreams"][tool.key], tool.file()
    lines = tool.lines(local, upstream)
    if apply:
        _check_agent(cache, name)
        _apply(name, tool, lines, local)
    setting = f"[{tool.section}]\n{lines}" if tool.section else lines
    sources = (
        [upstream] if isinstance(upstream, str) else upstream.values() if name == "containers" else upstream
    )
    words = [
        f"The agent fetches for {name} from {', '.join(sources)}.",
        f"Added to {path} (--undo takes it out):"
        if apply
        else f"Add this to {path}, or run again with --apply:",
        "",
        *setting.splitlines(),
        *(["", tool.note] if tool.note else []),
    ]
    facts = {"tool": name, "upstream": upstream, "file": str(path), "setting": setting, "applied": apply}
    return Outcome(facts, "\n".join(map(printable, words)))


def _upstream(name: str, given: str | None, registry: str | None, local: str, known: Any) -> Any:
    """A tool that is already set up names the agent itself, and then what the agent knows stands."""
    if name == "containers":
        if given and not registry:
            raise UserError("with --upstream, also give --registry: the name that its images carry")
        found = {registry: given} if given else TOOLS[name].ask(registry)
        return known | {image: url for image, url in found.items() if f"//{local}/" not in f"{url}/"}
    if name == "apt":
        sites = [given] if given else TOOLS[name].ask(None)
        for site in sites:
            if apt_proxy(site) not in ("", f"http://{local}") and not given:
                raise UserError(
                    f"apt reaches {site} through a proxy; start the agent with that as http_proxy,"
                    " then name the repository with --upstream"
                )
        return list(dict.fromkeys(known + sites))
    found = given or TOOLS[name].ask(None)
    if f"//{local}/" not in f"{found}/":
        return found
    if not known:
        raise UserError(f"{name} already points at the agent, which knows no upstream; give --upstream URL")
    return known


def _check_agent(cache: dict[str, Any], name: str) -> None:
    """A tool that works must not be pointed at something that does not."""
    if not cache["running"]:
        raise UserError(f"no agent is running, so {name} could download nothing; start 'rat-agent run' first")
    if "cannot listen" in (cache["problem"] or ""):
        raise UserError(cache["problem"])
    if name in ("pip", "uv"):
        with closing(http.client.HTTPConnection(cache["listen"], timeout=70)) as connection:
            connection.request("HEAD", f"/{name}/simple/pip/")
            response = connection.getresponse()
        if response.status not in (200, 404):
            cause = response.reason.removeprefix("rat-agent: ")
            raise UserError(f"the agent cannot use {name}'s index, so nothing was changed: {cause}")


def _apply(name: str, tool: Tool, lines: str, local: str) -> None:
    path = tool.file()
    before = edits.read(path)
    edits.write(path, edits.with_setting(before, lines, tool.section))
    if not tool.section:
        return
    try:
        if f"//{local}/" not in (still := tool.ask(None)):
            stronger = "a variable, a section for one command, or a default [[index]] of uv's"
            raise UserError(f"{name} is held to {still} by {stronger}; make that a plain index-url in {path}")
    except UserError:
        edits.write(path, before)
        raise


def undo_setup(name: str) -> Outcome:
    path = TOOLS[name].file()
    before = edits.read(path)
    after = edits.without_setting(before)
    if changed := after != before:
        edits.write(path, after)
    words = (
        f"Took the agent's setting out of {path}." if changed else f"{path} has no setting of the agent's."
    )
    return Outcome({"tool": name, "file": str(path), "undone": changed}, printable(words))
