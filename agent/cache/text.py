"""The cache's answers in words."""

import time
from collections.abc import Mapping
from typing import Any

from agent.console import printable
from agent.text import byte_count, columns, duration


def item_count(count: int) -> str:
    return "1 item" if count == 1 else f"{count:,} items"


def overview(cache: Mapping[str, Any]) -> str:
    room = f"{byte_count(cache['stored_bytes'])} of {byte_count(cache['max_bytes'])}"
    held = f"{item_count(cache['items'])}, {room}"
    tools = ", ".join(tool for tool, upstream in cache["upstreams"].items() if upstream)
    rows = [("held", held), ("set up for", tools or "nothing yet; see 'rat-agent cache setup --help'")]
    if not cache["running"]:
        return (
            f"{columns(rows)}\n\nNo agent is running, so nothing is shared; start one with 'rat-agent run'."
        )
    rows.append(("local port", cache["listen"]))
    blocks = [columns(rows), _traffic(cache), _members(cache)]
    if cache["unshared"]:
        reasons = [(" ", entry["name"], entry["reason"]) for entry in cache["unshared"]]
        blocks.append(
            f"Passed through without being shared: {byte_count(cache['unshared_bytes'])}\n{columns(reasons)}"
        )
    if cache["problem"]:
        blocks.append(printable(f"Problem: {cache['problem']}"))
    return "\n\n".join(blocks)


def _traffic(cache: Mapping[str, Any]) -> str:
    sources = {"this device": "local_bytes", "neighbours": "peer_bytes", "the origin": "origin_bytes"}
    total = sum(cache[key] for key in sources.values())
    rows = [
        (" ", f"from {source}", byte_count(cache[key]), f"{cache[key] / total:.0%}" if total else "")
        for source, key in sources.items()
    ]
    rows.append((" ", "sent to neighbours", byte_count(cache["served_bytes"]), ""))
    return f"Since the agent started\n{columns(rows)}"


def _members(cache: Mapping[str, Any]) -> str:
    if not cache["in_group"]:
        return "In no group; 'rat-agent group new FILE' makes one."
    where = f"sharing on {', '.join(cache['sharing_on']) or 'nothing yet'}"
    if not cache["members"]:
        return f"No other member found yet ({where}). If mDNS is blocked, list one as members under [cache]."
    rows = [(" ", m["name"], m["address"], "" if m["present"] else "not answering") for m in cache["members"]]
    return f"Members ({where})\n{columns(rows)}"


def listing(answer: Mapping[str, Any]) -> str:
    if not answer["held"]:
        return "The cache holds nothing."
    rows = [
        (
            item["sha256"][:12],
            byte_count(item["size_bytes"]),
            f"{duration(max(0, time.time() - item['used_s']))} ago",
            item["name"],
        )
        for item in answer["held"]
    ]
    more = answer["items"] - len(rows)
    return columns([("sha256", "size", "used", "name"), *rows]) + (f"\nand {more:,} more" if more > 0 else "")
