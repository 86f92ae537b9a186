"""Builds the backend and the services that a config asks for, importing only those."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from agent.config import Config
from agent.errors import UserError
from agent.lasting import Lasting, file_stamp
from agent.loads import Loads
from agent.privacy import without_urls
from agent.service import Service
from agent.systemd import Notifier
from radio_backends.contract import Backend
from radio_backends.netlink.settings import declared_metered

if TYPE_CHECKING:
    from agent.group.service import Group
    from agent.mqtt.broker import Broker

Status = Callable[[], Mapping[str, Any]]


@dataclass
class Parts:
    backend: Backend
    loads: Loads = field(default_factory=Loads)
    services: list[Service] = field(default_factory=list)
    group: "Group | None" = None


def build(config: Config, status: Status, lasting: Lasting) -> Parts:
    broker = None
    if config.mqtt.host or config.backend == "simulated":
        from agent.mqtt.broker import Broker

        broker = Broker(config.mqtt, config.name, costs_data=config.backend == "netlink")
    has_cache = config.backend == "netlink" or "cache" in config.model_fields_set
    group = _group(config, lasting) if has_cache else None
    if config.backend == "netlink":
        lenders = group if config.lending.borrow else None
        made_from = config.probe, config.links, config.steer, config.state_dir, lenders
        parts = Parts(lasting.part(lambda: _real(config, lenders), "backend", *made_from))
    else:
        parts = _simulated(config, broker) if broker and config.backend == "simulated" else _replayed(config)
    parts.group = group
    if broker:
        _add_mqtt(parts, config, broker, status)
    if has_cache:
        _add_cache(parts, config, lasting)
    _add_neighbours(parts, config, lasting)
    if config.hook:
        from agent.hook import Hook

        parts.services.append(Hook(config.hook, status))
    _add_monitoring(parts, config, status)
    return parts


def _replayed(config: Config) -> Parts:
    from agent.replay.recordings import configured_recording
    from radio_backends.replay import ReplayBackend

    return Parts(ReplayBackend(configured_recording(config)))


def _real(config: Config, lenders: "Group | None") -> Backend:
    from agent.budget.backend import BudgetBackend
    from radio_backends.modem.backend import ModemBackend
    from radio_backends.netlink.backend import NetlinkBackend
    from radio_backends.wifi.backend import WifiBackend

    netlink = NetlinkBackend(config.probe, config.links, config.steer)
    modems = ModemBackend(netlink, netlink.mark_metered)
    budgets = BudgetBackend(modems, config.links, config.state_dir, netlink.bar)
    radios = WifiBackend(budgets, netlink, config.links)
    if not lenders:
        return radios
    from agent.lending.borrower import Borrower

    return Borrower(radios, netlink, lenders)


def _simulated(config: Config, broker: "Broker") -> Parts:
    from agent.mqtt import topics
    from radio_backends.simulated.backend import SimulatedBackend

    backend = SimulatedBackend(lambda reply: broker.publish(topics.choice(config.name), reply))
    broker.subscribe(topics.world(config.name), lambda _, frame: backend.receive(frame))
    parts = Parts(backend)
    if "cache" not in config.model_fields_set:
        from agent.simulated_cache import SimulatedCacheService

        parts.services.append(SimulatedCacheService(config.name, backend))
    return parts


def _add_mqtt(parts: Parts, config: Config, broker: "Broker", status: Status) -> None:
    from agent.mqtt.listener import LoadListener
    from agent.mqtt.reporter import Reporter

    costs_data = config.backend == "netlink"
    parts.services += [broker, LoadListener(broker, parts.loads, parts.backend.now_s, costs_data=costs_data)]
    if config.mqtt.report or config.backend == "simulated":
        reporter = Reporter(broker, config.name, lambda: without_urls(status()), costs_data=costs_data)
        parts.services.append(reporter)


def _group(config: Config, lasting: Lasting) -> "Group | None":
    cache = config.cache
    if not (path := cache.group_file):
        return None
    from agent.group.file import GroupFile
    from agent.group.service import Group

    return lasting.part(
        lambda: Group(GroupFile(path), cache, config.name, config.links),
        "group",
        (file_stamp(path), cache.group_port, cache.members, cache.mdns, cache.interfaces, config.name),
        declared_metered(config.links),
        # Members' calls to a lender would still be answered.
        (config.lending.lend, config.backend),
    )


def _add_cache(parts: Parts, config: Config, lasting: Lasting) -> None:
    from agent.cache.service import Cache

    if parts.group:
        parts.services.append(parts.group)
    inputs = config.cache, config.state_dir, parts.group
    made_from = *inputs, config.control_group, file_stamp(config.cache.model)
    parts.services.append(lasting.part(lambda: Cache(*inputs), "cache", *made_from))


def _add_monitoring(parts: Parts, config: Config, status: Status) -> None:
    if config.backend == "netlink":
        from agent.usage.service import Usage

        usage = Usage(config.state_dir, config.tick_s, status)
        usage.start_after(next(service for service in parts.services if service.name == "cache").status())
        parts.services.append(usage)
    if config.metrics.listen:
        from agent.metrics.service import MetricsServer

        parts.services.append(MetricsServer(config.metrics.listen, status))
    if Notifier.wanted():
        parts.services.append(Notifier(config.tick_s))


def _add_neighbours(parts: Parts, config: Config, lasting: Lasting) -> None:
    if not (group := parts.group) or config.backend != "netlink":
        if config.lending.lend:
            raise UserError("lending.lend: only a group's members may borrow; set cache.group_file too")
        return
    from agent.hearsay import Hearsay
    from agent.lending.lender import Lender

    parts.services.append(Hearsay(group, parts.loads, parts.backend.now_s))
    if config.lending.lend:
        parts.services.append(lasting.part(lambda: Lender(group), "lender", group))
