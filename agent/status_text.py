"""The status document in words."""

import time
from collections.abc import Iterator, Mapping
from typing import Any

from agent.console import printable
from agent.text import byte_count, columns, duration, figure

Document = Mapping[str, Any]

_FIGURES = (
    ("throughput_mbps", "carrying", "Mbit/s"),
    ("expected_mbps", "expected", "Mbit/s"),
    ("capacity_mbps", "capacity", "Mbit/s"),
    ("phy_mbps", "bit rate", "Mbit/s"),
    ("rtt_ms", "round trip", "ms"),
    ("signal_dbm", "signal", "dBm"),
    ("sinr_db", "SINR", "dB"),
)
# Their figures are for programs; their problems are shown all the same.
_QUIET_SERVICES = ("loads", "state")


def summary(status: Document) -> str:
    links = [
        (
            "*" if link["name"] == status["link"] else "",
            link["name"],
            link["rat"] + (", metered" if link["metered"] else ""),
            link["health"] + (f": {link['problem']}" if link["problem"] else ""),
            figure(link["signal_dbm"], "dBm"),
            figure(link["rtt_ms"], "ms"),
            figure(link["throughput_mbps"], "Mbit/s"),
        )
        for link in status["links"]
    ]
    header = ("", "link", "kind", "health", "signal", "round trip", "carrying")
    blocks = [_headline(status), columns([header, *links]) if links else "", columns(_facts(status))]
    return "\n\n".join(filter(None, blocks))


def explanation(status: Document) -> str:
    blocks = [_headline(status), *map(_link_in_full, status["links"])]
    switches = [
        (
            " ",
            time.strftime("%b %d %H:%M:%S", time.localtime(switch["time"])),
            f"{switch['from'] or 'no link'} -> {switch['to']}",
            switch["reason"] + ("" if switch["made"] else " (not made: only watching)"),
        )
        for switch in status["switches"]
    ]
    blocks.append(f"Last switches\n{columns(switches)}" if switches else "No switches yet.")
    return "\n\n".join(blocks)


def _headline(status: Document) -> str:
    link, chosen = status["link"], status["chosen"]
    lines = [f"{status['name']} is on {link}." if link else f"{status['name']} has no link."]
    if chosen and chosen != link:
        lines[0] += f" It {'is moving' if status['steering'] else 'would move'} to {chosen}."
    if status["links"] and status["reason"]:
        lines.append(f"Reason: {status['reason']} ({status['meaning']})")
    if status["pinned"]:
        lines.append(f"Pinned to {status['pinned']}; 'rat-agent unpin' ends that.")
    if not status["steering"]:
        lines.append("Only watching; 'steer = true' or --steer lets the agent act.")
    sources = {"selection": status, "radio": status["radio"], **status["services"]}
    lines += [
        f"Problem ({name}): {facts['problem']}" for name, facts in sources.items() if facts.get("problem")
    ]
    return "\n".join(map(printable, lines))


def _facts(status: Document) -> Iterator[tuple[str, str]]:
    loop, count = status["loop"], status["switch_count"]
    switches = f"{count:,} switch{'es' * (count != 1)}"
    yield "running", f"{duration(status['uptime_s'])}, {loop['ticks']:,} ticks, {switches}"
    yield "policy", f"{status['policy']}: {loop['states']} states, {loop['q_updates']:,} Q updates"
    for name, facts in {"radio": status["radio"], **status["services"]}.items():
        if name not in _QUIET_SERVICES and (text := _pairs(facts)):
            yield name, text


def _link_in_full(link: Document) -> str:
    figures = [f"{label} {figure(link[key], unit)}" for key, label, unit in _FIGURES if link[key] is not None]
    if link["loss"]:
        figures.append(f"loss {link['loss']:.0%}")
    kind = [link["rat"], link["health"], link["metered"] and "metered", link["problem"]]
    lines = [
        f"{link['name']} ({', '.join(filter(None, kind))})",
        link["verdict"],
        ", ".join(figures),
        _pairs({key: link[key] for key in ("state", "value", "q")}),
        _pairs(link["details"]),
    ]
    return "\n  ".join(printable(line) for line in lines if line)


def _pairs(facts: Document) -> str:
    shown = {key: value for key, value in facts.items() if key != "problem" and value not in (None, {}, [])}
    return ", ".join(_pair(key, value) for key, value in shown.items())


def _pair(key: str, value: object) -> str:
    label = key.removesuffix("_bytes").replace("_", " ")
    match value:
        case bool():
            return label if value else f"not {label}"
        case int() | float() if "bytes" in key:
            return f"{label} {byte_count(value)}"
        case float():
            return f"{label} {value:.3g}"
        case Mapping():
            return f"{key} ({_pairs(value)})"
        case list():
            return (
                f"{label} {' '.join(f'({_pairs(v)})' if isinstance(v, Mapping) else str(v) for v in value)}"
            )
    return f"{label} {value}"
