"""Hosts in namespaces of their own, and the wires between them."""

import ctypes
import os
import shutil
import subprocess
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NoReturn, Self, TypeVar

from agent.errors import UserError

T = TypeVar("T")
CLONE_NEWNET = 0x40000000

# The namespaces have no name: they last as long as this shell, which waits for the lab's end of a pipe to
# close. So they go, with all that runs in them, even when the lab is killed.
KEEPER = """
set -e
resolver=$(readlink -m /etc/resolv.conf)
mount -t tmpfs tmpfs /run
mount -t sysfs sysfs /sys
echo nameserver 127.0.0.1 > /run/resolv.conf
case $resolver in /run/*) install -D /dev/null "$resolver" ;; esac
if [ -e "$resolver" ]; then mount --bind /run/resolv.conf "$resolver"; fi
ip link set lo up
echo ready
set +e
read -r _
for process in /proc/[0-9]*; do
  if [ "$process" != /proc/$$ ] && [ "$process/ns/mnt" -ef /proc/$$/ns/mnt ]; then
    kill -KILL "${process#/proc/}"
  fi
done
"""


class LabError(UserError):
    """The lab could not be built as asked."""


def _environment(base: Mapping[str, str]) -> dict[str, str]:
    # The machine's proxy cannot be reached from a lab, and `ip` may be off a user's path.
    kept = {name: value for name, value in base.items() if not name.lower().endswith("_proxy")}
    return kept | {"PATH": f"{base.get('PATH', os.defpath)}:/usr/sbin:/sbin"}


class Host:
    """A machine with its own network, /run, /sys and /etc/resolv.conf. All other files are shared."""

    def __init__(self, name: str) -> None:
        self.name = name
        self._started: list[subprocess.Popen[Any]] = []
        self._keeper = subprocess.Popen(
            ["unshare", "--net", "--mount", "sh", "-c", KEEPER],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            env=_environment(os.environ),
            start_new_session=True,  # Ctrl-C must not end it before it has tidied up
        )
        assert self._keeper.stdout
        if (answer := self._keeper.stdout.readline().strip()) != "ready":
            self._keeper.communicate()
            raise LabError(
                f"cannot make a network namespace ({answer}); run as root, with iproute2 installed"
            )
        self.pid = self._keeper.pid

    def command(self, *words: object) -> list[str]:
        """The command line that runs `words` in this host, as the same process."""
        return ["nsenter", f"--target={self.pid}", "--net", "--mount", f"--wd={Path.cwd()}", *map(str, words)]

    def run(self, *words: object, check: bool = True, **options: Any) -> subprocess.CompletedProcess[str]:
        options["env"] = _environment(options.get("env") or os.environ)
        done = subprocess.run(self.command(*words), capture_output=True, text=True, **options)
        if check and done.returncode:
            raise LabError(f"{self.name}: {' '.join(map(str, words))}: {done.stderr.strip()}")
        return done

    def start(self, *words: object, **options: Any) -> subprocess.Popen[Any]:
        """A background process, which is killed at the latest when the lab ends."""
        options["env"] = _environment(options.get("env") or os.environ)
        self._started.append(subprocess.Popen(self.command(*words), **options))
        return self._started[-1]

    def call(self, function: Callable[[], T]) -> T:
        """Runs `function` on this host's network. Sockets and threads that it makes stay there."""

        def inside() -> T:
            with Path(f"/proc/{self.pid}/ns/net").open() as namespace:
                if ctypes.CDLL(None, use_errno=True).setns(namespace.fileno(), CLONE_NEWNET):
                    raise LabError(f"cannot enter {self.name}: {os.strerror(ctypes.get_errno())}")
            return function()

        with ThreadPoolExecutor(1) as thread:
            return thread.submit(inside).result()

    def ip(self, *lines: str) -> str:
        return self.run("ip", "-batch", "-", input="\n".join(lines) + "\n").stdout

    def nft(self, script: str) -> str:
        return self.run("nft", "-f", "-", input=script + "\n").stdout

    def sysctl(self, key: str, value: object) -> None:
        """`key` is a path under /proc/sys/net, such as `ipv4/ip_forward`."""
        self.call(lambda: Path("/proc/sys/net", key).write_text(str(value)))

    def shape(self, interface: str, mbps: float, queue_ms: float = 100) -> None:
        """Limits what leaves by `interface`."""
        bucket = f"rate {mbps * 1e6:.0f}bit burst {max(1600, mbps * 500):.0f} latency {queue_ms}ms"
        self.run("tc", "qdisc", "replace", "dev", interface, "root", "tbf", *bucket.split())

    def lose(self, share: float, match: str = "") -> None:
        """Drops this share of the arriving packets that fit an nft `match`, in place of any earlier loss."""
        chance = f"numgen random mod 10000 < {share * 10000:.0f}" if share < 1 else ""
        rule = f"iifname != lo {match} {chance} drop;" if share else ""
        self.nft(
            "table inet loss; delete table inet loss\n"
            f"table inet loss {{ chain arriving {{ type filter hook prerouting priority -300; {rule} }}; }}"
        )

    def counted_bytes(self, interface: str) -> tuple[int, int]:
        """Bytes received and sent on `interface` so far."""
        counters = Path(f"/proc/{self.pid}/root/sys/class/net/{interface}/statistics")
        return int((counters / "rx_bytes").read_text()), int((counters / "tx_bytes").read_text())

    def close(self) -> None:
        for process in self._started:
            with process:
                process.kill()
        self._keeper.communicate()


class Lab(ExitStack):
    """Owns hosts. Leaving it removes them, with their processes."""

    def __enter__(self) -> Self:
        return self

    def host(self, name: str) -> Host:
        host = Host(name)
        self.callback(host.close)
        host.sysctl("ipv6/conf/default/accept_dad", 0)  # addresses work at once
        return host

    def lan(self, addresses: Mapping[Host, str], interface: str = "lan0") -> Host:
        """Joins hosts by a bridge, each with its address ("10.9.0.1/24"). Returns the switch."""
        switch = self.host("switch")
        switch.ip("link add bridge0 up type bridge mcast_snooping 0")
        for host, address in addresses.items():
            plug(host, interface, address, switch)
        return switch


def wire(one: Host, one_interface: str, other: Host, other_interface: str) -> None:
    one.ip(
        f"link add name {one_interface} type veth peer name {other_interface} netns {other.pid}",
        f"link set dev {one_interface} up",
    )
    other.ip(f"link set dev {other_interface} up")


def plug(host: Host, interface: str, address: str, switch: Host) -> None:
    """Adds a host to a LAN. Its port on the switch is `port(host)`."""
    wire(host, interface, switch, port(host))
    switch.ip(f"link set {port(host)} master bridge0")
    host.ip(f"address add {address} dev {interface}")


def port(host: Host) -> str:
    return f"port{host.pid}"


def require_programs() -> None:
    path = _environment(os.environ)["PATH"]
    packages = {"ip": "iproute2", "tc": "iproute2", "nft": "nftables", "unshare": "util-linux"}
    if missing := {package for program, package in packages.items() if not shutil.which(program, path=path)}:
        raise LabError(f"the lab lacks programs; install {' and '.join(sorted(missing))}")


def become_root(command: list[str]) -> NoReturn:
    """Replaces this process with `command`, as the root of a user namespace that has no network."""
    unshare = ["unshare", "--user", "--map-root-user", "--net", "--mount"]
    if subprocess.run([*unshare, "true"], capture_output=True).returncode:
        raise LabError("this system does not let users make namespaces; run the command with sudo")
    os.execvp(unshare[0], [*unshare, *command])
