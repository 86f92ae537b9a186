"""Which figure of the status document is which metric. A figure that is unknown gives no sample."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, InfoMetricFamily, Metric
from prometheus_client.registry import Collector

from radio_backends.contract import Health

PREFIX = "rat_agent_"
BYTES_PER_MBIT = 125_000

# A name that ends in _total is a counter. Each entry: the keys that lead to the figure, and the help.
_OF_THE_DEVICE = {
    "steering": ("steering", "1 if the agent may switch links, 0 if it only watches."),
    "ticks_total": ("loop.ticks", "Decisions made."),
    "switches_total": ("switch_count", "Switches that the agent made."),
    "states": ("loop.states", "States that the learner has formed."),
    "q_updates_total": ("loop.q_updates", "Updates of Q values."),
    "load_messages_total": ("loop.load_messages", "Load messages accepted."),
    "broker_connected": ("services.broker.connected", "1 while the broker is connected."),
    "metered_bytes_total": ("services.usage.metered_bytes", "Bytes that crossed metered links."),
    "cache_local_bytes_total": ("services.cache.local_bytes", "Bytes served from this device's cache."),
    "cache_peer_bytes_total": ("services.cache.peer_bytes", "Bytes served from neighbours."),
    "cache_origin_bytes_total": ("services.cache.origin_bytes", "Bytes served from origins."),
    "cache_stored_bytes": ("services.cache.stored_bytes", "Bytes in the cache."),
    "cache_neighbours": ("services.cache.neighbours", "Members of the group in reach."),
}
# Each entry: the key, the factor to Prometheus's base units, and the help.
_OF_A_LINK = {
    "link_active": ("active", 1, "1 for the link that carries traffic."),
    "link_health": ("level", 1, "2 up, 1 degraded, 0 down, -1 barred."),
    "link_metered": ("metered", 1, "1 if traffic on it costs money."),
    "link_rtt_seconds": ("rtt_ms", 0.001, "Round-trip time."),
    "link_loss_ratio": ("loss", 1, "Share of probes lost."),
    "link_signal_dbm": ("signal_dbm", 1, "Signal strength."),
    "link_throughput_bytes_per_second": ("throughput_mbps", BYTES_PER_MBIT, "Traffic in the last tick."),
}


@dataclass(eq=False)
class StatusCollector(Collector):
    status: Mapping[str, Any]

    def collect(self) -> Iterator[Metric]:
        facts = {key: self.status[key] for key in ("name", "backend", "policy")}
        yield InfoMetricFamily(f"{PREFIX}device", "The device's name, backend and policy.", facts)
        yield from self._device()
        yield from self._links()

    def _device(self) -> Iterator[Metric]:
        for name, (keys, meaning) in _OF_THE_DEVICE.items():
            value: Any = self.status
            for key in keys.split("."):
                value = value.get(key) if value else None
            if value is not None:
                family = CounterMetricFamily if name.endswith("_total") else GaugeMetricFamily
                yield family(PREFIX + name, meaning, value)

    def _links(self) -> Iterator[Metric]:
        links = [
            link | {"active": link["name"] == self.status["link"], "level": Health[link["health"].upper()]}
            for link in self.status["links"]
        ]
        for name, (key, factor, meaning) in _OF_A_LINK.items():
            family = GaugeMetricFamily(PREFIX + name, meaning, labels=["link", "rat"])
            for link in links:
                if link[key] is not None:
                    family.add_metric([link["name"], link["rat"]], link[key] * factor)
            yield family
