"""Asks a dashboard as a script would, and makes up the reports of real devices."""

import json
import urllib.error
import urllib.request


def fetch(address, **options):
    """The body, or None while nothing listens there."""
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        with direct.open(urllib.request.Request(address, **options), timeout=30) as response:
            return response.read().decode()
    except urllib.error.HTTPError:
        raise
    except urllib.error.URLError:
        return None


def ask(address, **options):
    return json.loads(fetch(address, **options) or "null")


def report(link="eth0", health="up", metered=False, **facts):
    return json.dumps(
        {
            "version": 1,
            "backend": "netlink",
            "policy": "learner",
            "link": link,
            "reason": "demand-met",
            "throughput_mbps": 4.2,
            "switch_count": 3,
            "links": [
                {"name": link, "rat": "ethernet", "health": health, "metered": metered, "rtt_ms": 12},
                {
                    "name": "wwan0",
                    "rat": "cellular",
                    "health": "down",
                    "problem": "no carrier",
                    "metered": True,
                },
            ],
            "switches": [
                {"time": 1750032000, "from": "wwan0", "to": link, "reason": "link-down: no carrier"}
            ],
            "services": {
                "usage": {"metered_bytes": 7_500_000},
                "cache": {"local_bytes": 3_000_000, "peer_bytes": 41_000_000, "origin_bytes": 9_000_000},
            },
        }
        | facts
    ).encode()
