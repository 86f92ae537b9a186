"""Makes the kernel's tables match a plan, in such a way that they cannot outlive the daemon."""

import errno
import fcntl
import os
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from radio_backends.errors import BackendError
from radio_backends.netlink.interfaces import raise_unused, set_group
from radio_backends.netlink.messages import Netlink, u32
from radio_backends.netlink.plan import NOWHERE, UPLINK_GROUP, Plan
from radio_backends.netlink.privileges import GRANT, NET_ADMIN, has_capability
from radio_backends.netlink.routes import EVERYWHERE, MAIN, OURS, UNREACHABLE, Route, delete_route, put_route
from radio_backends.netlink.rules import Rule, append_rule, delete_rule
from radio_backends.netlink.topology import ANCHOR, Tables
from radio_backends.netlink.tun import open_tun

IPV6_LIFETIME_S = 3
TUNSETCARRIER = 0x400454E2
LOCK = "\0rat-agent-routes"  # an abstract socket, held by the daemon or the janitor that may change routes
# Waits, in a megabyte, for the daemon's end of a pipe to close. Only then does it start Python.
# systemd sends its signals, the watchdog's ABRT among them, to every process of a service.
JANITOR = 'trap "" TERM HUP INT QUIT ABRT; read -r done || exec "$@"'


class Steering:
    def __init__(self, kernel: Netlink) -> None:
        self._kernel = kernel
        self._plan = Plan()
        self.anchor: int | None = None

    def apply(self, plan: Plan, tables: Tables) -> None:
        """Each step leaves the device routed by either the old plan or the new."""
        self._plan = plan
        routes = [route for route in tables.routes if route.protocol == OURS]
        for route in plan.routes:
            if route not in routes:
                put_route(self._kernel, route, IPV6_LIFETIME_S)
        for index in plan.grouped:
            if not tables.interfaces[index].group:
                set_group(self._kernel, index, UPLINK_GROUP)
        rules = [rule for rule in tables.rules if rule.protocol == OURS]
        if rules != plan.rules or _shadows_another(tables.rules):
            self._replace_rules(rules, plan.rules)
        kept = {(route.table, route.destination) for route in plan.routes}
        for route in routes:
            if (route.table, route.destination) not in kept:
                with suppress(ProcessLookupError):
                    delete_route(self._kernel, route)
        for index, interface in tables.interfaces.items():
            if interface.group == UPLINK_GROUP and index not in plan.grouped:
                with suppress(OSError):  # it is gone
                    set_group(self._kernel, index, 0)

    def _replace_rules(self, old: list[Rule], new: list[Rule]) -> None:
        try:
            for rule in new:
                append_rule(self._kernel, rule)
        finally:
            # The rules that defer to `main` keep the others from bypassing a VPN, so they go last.
            for rule in sorted(old, key=lambda rule: rule.table == MAIN):
                with suppress(FileNotFoundError):
                    delete_rule(self._kernel, rule)
        self._announce()

    def _announce(self) -> None:
        """wireguard-go keeps to its interface until it hears of a new route. Rules are no news to it."""
        unused = Route(EVERYWHERE[4], (), NOWHERE, 2, OURS, UNREACHABLE)
        put_route(self._kernel, unused, 0)
        delete_route(self._kernel, unused)

    def renew(self) -> None:
        """Keeps the IPv6 routes from expiring. Call it every second."""
        for route in self._plan.routes:
            if route.family == 6:
                with suppress(OSError):
                    put_route(self._kernel, route, IPV6_LIFETIME_S, replace=False)

    def clear(self) -> None:
        self.apply(Plan(), Tables.read(self._kernel))


def _shadows_another(rules: list[Rule]) -> bool:
    """Whether another program has since added a rule of the same priority, which must come first."""
    taken = set()
    for rule in rules:
        if rule.protocol == OURS:
            taken.add((rule.family, rule.priority))
        elif (rule.family, rule.priority) in taken:
            return True
    return False


def _lock(patience_s: float) -> socket.socket:
    lock, deadline_s = socket.socket(socket.AF_UNIX), time.monotonic() + patience_s
    while True:
        try:
            lock.bind(LOCK)
            return lock
        except OSError as error:
            if error.errno != errno.EADDRINUSE or time.monotonic() >= deadline_s:
                lock.close()
                raise BackendError("another rat-agent already steers this machine; stop it first") from error
            time.sleep(0.02)


def is_steered() -> bool:
    return f" @{LOCK[1:]}\n" in Path("/proc/thread-self/net/unix").read_text(errors="replace")


@contextmanager
def steering(kernel: Netlink) -> Iterator[Steering]:
    if not has_capability(NET_ADMIN):
        raise BackendError(f"steering needs CAP_NET_ADMIN; {GRANT}, or leave steer off")
    control = Steering(kernel)
    with ExitStack() as stack:
        janitor = subprocess.Popen(
            ["/bin/sh", "-c", JANITOR, "rat-agent-janitor", sys.executable, "-P", "-m", __name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        stack.callback(janitor.communicate, b"done\n")
        stack.enter_context(_lock(patience_s=0.5))  # the last daemon's janitor may still be at work
        stack.callback(control.clear)
        with suppress(OSError):  # without /dev/net/tun, the janitor alone removes the routes
            anchor = open_tun(ANCHOR)
            stack.callback(os.close, anchor)
            fcntl.ioctl(anchor, TUNSETCARRIER, u32(0))
            raise_unused(kernel, index := socket.if_nametoindex(ANCHOR))
            control.anchor = index
        yield control


if __name__ == "__main__":
    # The dead daemon's lock may outlast its pipe by an instant. If it stays taken, a successor tidies up.
    with suppress(BackendError), _lock(patience_s=0.5):
        Steering(Netlink()).clear()
