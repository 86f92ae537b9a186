"""The periods that a report can cover, and the report in words."""

import time
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from agent.text import byte_count, columns, duration

PERIOD_HOURS = {"day": 24, "week": 7 * 24}

Report = Mapping[str, Any]


def in_words(report: Report) -> str:
    since = time.strftime("%a %d %b %H:%M", time.localtime(report["since"]))
    title = f"The last {report['period']}, since {since}"
    if not report["watched_s"]:
        return f"{title}: nothing was measured. The agent keeps this record while it runs on real links."
    blocks = [f"{title}. The agent ran for {duration(report['watched_s'])} of it.", columns(_facts(report))]
    if report["links"]:
        blocks.append(columns([("link", "in use", "", "down", "carried", "metered"), *_links(report)]))
    return "\n\n".join(blocks)


def _facts(report: Report) -> Iterator[tuple[str, str]]:
    avoided = report["outages_avoided"]
    yield (
        "outages avoided",
        f"{avoided:,}" + (" (moves from a dead link to a working one)" if avoided else ""),
    )
    offline = _time(report["offline_s"], "not seen")
    if report["avoidable_offline_s"] >= 1:
        offline += f", {duration(report['avoidable_offline_s'])} of it while another link worked"
    yield "offline", offline
    yield "switches", f"{report['switches']:,}"
    yield "metered data", byte_count(report["metered_bytes"])
    if asked := report["saved_bytes"] + report["origin_bytes"]:
        sources = (
            f"{byte_count(report['local_bytes'])} local, {byte_count(report['peer_bytes'])} from neighbours"
        )
        yield "saved by the cache", f"{byte_count(report['saved_bytes'])} of {byte_count(asked)} ({sources})"
    else:
        yield "saved by the cache", "nothing was fetched through it"


def _links(report: Report) -> Iterable[tuple[str, ...]]:
    for name, link in sorted(report["links"].items(), key=lambda entry: -entry[1]["active_s"]):
        yield (
            name,
            _time(link["active_s"]),
            f"{link['active_s'] / report['watched_s']:.0%}",
            _time(link["down_s"]),
            byte_count(link["carried_bytes"]) if link["carried_bytes"] else "-",
            byte_count(link["metered_bytes"]) if link["metered_bytes"] else "-",
        )


def _time(seconds: float, none: str = "-") -> str:
    return duration(seconds) if seconds >= 1 else "under 1 s" if seconds else none
