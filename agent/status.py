"""The status document, which `status`, `explain`, metrics and dashboards all read."""

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from agent.table_view import table_view
from radio_backends.contract import Link

if TYPE_CHECKING:
    from agent.device import Device
    from agent.selection.verdicts import LinkVerdict

VERSION = 1
_FIGURES = ("signal_dbm", "sinr_db", "phy_mbps", "capacity_mbps", "throughput_mbps", "rtt_ms", "loss")


def status_of(device: "Device") -> dict[str, Any]:
    loop, backend, selector = device.loop, device.parts.backend, device.selector
    choice, active = loop.choice, loop.sample.link(loop.sample.active)
    verdicts = {verdict.link: verdict for verdict in selector.explain()} if choice else {}
    services = {service.name: facts for service in device.services if (facts := service.status())}
    document: dict[str, Any] = _plain(
        {
            "version": VERSION,
            "name": device.config.name,
            "backend": device.config.backend,
            "steering": backend.steers,
            "policy": device.config.selection.policy,
            "link": loop.sample.active,
            "chosen": choice and choice.link,
            "reason": choice and choice.reason.label,
            "meaning": choice and choice.reason.meaning,
            "state": choice and choice.state,
            "pinned": selector.pinned,
            "problem": loop.problem,
            "throughput_mbps": active and active.throughput_mbps,
            "uptime_s": device.uptime_s,
            "switch_count": loop.switch_count,
            "links": [_link(link, verdicts.get(link.name)) for link in loop.sample.links],
            "switches": [
                {"time": s.time, "from": s.origin, "to": s.target, "reason": s.reason, "made": s.made}
                for s in loop.switches
            ],
            "loop": {
                "ticks": loop.ticks,
                **selector.counters(),
                "model_runs": services.get("cache", {}).get("model_runs", 0),
                "load_messages": device.parts.loads.count,
            },
            "learned": selector.learner and table_view(selector.learner, 0, selector.link_names()),
            "radio": backend.status(),
            "services": services,
        }
    )
    return document


def _link(link: Link, verdict: "LinkVerdict | None") -> dict[str, Any]:
    return {
        "name": link.name,
        "rat": link.rat.name.lower(),
        "health": link.health.name.lower(),
        **{key: getattr(link, key) for key in ("problem", "metered", "interface", "station", *_FIGURES)},
        "details": link.details,
        "verdict": verdict and verdict.why,
        **{key: getattr(verdict, key, None) for key in ("state", "value", "q", "expected_mbps")},
    }


def _plain(value: Any) -> Any:
    """Strict JSON has no NaN, and nobody needs seventeen digits."""
    if isinstance(value, float):
        return round(float(value), 4) if math.isfinite(value) else None
    if isinstance(value, str):  # the name of an interface or a network need not be UTF-8
        return value if value.isascii() else value.encode(errors="backslashreplace").decode()
    if value is None or isinstance(value, int):
        return value
    if isinstance(value, (list, tuple)):
        return [_plain(item) for item in value]
    if isinstance(value, Mapping):
        return {_plain(key): _plain(item) for key, item in value.items()}
    return value
