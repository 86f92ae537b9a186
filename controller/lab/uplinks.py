"""A small internet, and uplinks to it that can fail as real ones do."""

import subprocess
import sys
from ipaddress import ip_address, ip_network

from controller.lab.delay import delayed_wire
from controller.lab.hosts import Host, Lab, LabError, wire

SITE = "198.18.0.1"
SITE_V6 = "2001:db8::1"
PROBE_TARGET = f"http://{SITE}/generate_204"
PROBE_TARGET_V6 = f"http://[{SITE_V6}]/generate_204"


def start_site(host: Host, *options: str) -> subprocess.Popen[bytes]:
    site = host.start(sys.executable, "-m", "controller.lab.site", *options, stdout=subprocess.PIPE)
    assert site.stdout
    if not site.stdout.readline():
        raise LabError(f"the web site of {host.name} did not start")
    return site


class Internet:
    """One host that serves `SITE`, behind every uplink."""

    def __init__(self, lab: Lab) -> None:
        self.lab = lab
        self.host = lab.host("internet")
        self.host.ip(f"address add {SITE}/32 dev lo", f"address add {SITE_V6}/128 dev lo")
        self.site = start_site(self.host)
        self.uplinks: list[Uplink] = []

    def uplink(
        self, device: Host, interface: str, *, ipv6: bool = False, rtt_ms: float = 0, jitter_ms: float = 0
    ) -> "Uplink":
        """Gives `device` a default route through a new gateway. Earlier uplinks have the better metric."""
        uplink = Uplink(device, interface, self.lab.host(f"gateway-{interface}"), len(self.uplinks) + 1, ipv6)
        self.uplinks.append(uplink)
        n, gateway = uplink.number, uplink.gateway
        if rtt_ms:
            delayed_wire(gateway, "wan", self.host, f"isp{n}", rtt_ms, jitter_ms)
        else:
            wire(gateway, "wan", self.host, f"isp{n}")
        gateway.sysctl("ipv4/ip_forward", 1)
        gateway.sysctl("ipv4/conf/all/rp_filter", 1)  # as providers do, refuse another link's address
        gateway.sysctl("ipv6/conf/all/forwarding", 1)
        gateway.ip(
            f"address add 100.64.{n}.2/24 dev wan",
            f"address add fd00:{n}::2/64 dev wan",
            f"route add default via 100.64.{n}.1",
            f"route add default via fd00:{n}::1",
        )
        self.host.ip(
            f"address add 100.64.{n}.1/24 dev isp{n}",
            f"address add fd00:{n}::1/64 dev isp{n}",
            f"route add 10.{n}.0.0/24 via 100.64.{n}.2",
            f"route add 2001:db8:{n}::/64 via fd00:{n}::2",
        )
        uplink.plug_in()
        return uplink

    def carrier_of(self, address: str) -> "Uplink | None":
        """The uplink of a client that the site saw at `address`."""
        return next((uplink for uplink in self.uplinks if uplink.owns(address)), None)


class Uplink:
    """device `interface` -- `lan` gateway `wan` -- internet. Faults happen at the gateway."""

    def __init__(self, device: Host, interface: str, gateway: Host, number: int, ipv6: bool) -> None:
        self.device, self.interface, self.gateway = device, interface, gateway
        self.number, self.ipv6 = number, ipv6
        self.address, self.gateway_address = f"10.{number}.0.2", f"10.{number}.0.1"
        self.metric = 100 * number
        self._portal: subprocess.Popen[bytes] | None = None

    def owns(self, address: str) -> bool:
        networks = (f"10.{self.number}.0.0/24", f"2001:db8:{self.number}::/64")
        return any(ip_address(address) in ip_network(network) for network in networks)

    def plug_in(self) -> None:
        n, interface = self.number, self.interface
        wire(self.device, interface, self.gateway, "lan")
        self.gateway.ip(
            f"link set lan address 02:00:00:00:00:{n:02x}",
            f"address add {self.gateway_address}/24 dev lan",
            f"address add 2001:db8:{n}::1/64 dev lan",
        )
        self.device.ip(
            f"address add {self.address}/24 dev {interface}",
            f"route add default via {self.gateway_address} dev {interface} metric {self.metric}",
        )
        if self.ipv6:
            self.device.ip(
                f"address add 2001:db8:{n}::2/64 dev {interface}",
                f"route add default via 2001:db8:{n}::1 dev {interface} metric {self.metric}",
            )

    def unplug(self) -> None:
        self.device.ip(f"link delete dev {self.interface}")

    def cut_carrier(self) -> None:
        self.gateway.ip("link set lan down")

    def lose(self, share: float, match: str = "") -> None:
        """Drops this share of the internet traffic, each way. The gateway itself still answers."""
        self.gateway.lose(share, f"fib daddr type unicast {match}")

    def black_hole(self) -> None:
        self.lose(1)

    def shape(self, mbps: float, queue_ms: float = 100) -> None:
        for interface in ("lan", "wan"):
            self.gateway.shape(interface, mbps, queue_ms)

    def capture(self) -> None:
        """Puts a captive portal in the way of every web request."""
        self._portal = self._portal or start_site(self.gateway, "--portal")
        self.gateway.nft(
            "table inet portal { chain web { type nat hook prerouting priority -100; "
            "tcp dport 80 redirect; }; }"
        )

    def heal(self) -> None:
        """Ends every fault and all shaping."""
        self.gateway.nft("flush ruleset")
        self.gateway.run("tc", "-force", "-batch", "-", input=UNSHAPE, check=False)
        self.gateway.ip("link set lan up", f"address replace 2001:db8:{self.number}::1/64 dev lan")

    def counted_bytes(self) -> int:
        return sum(self.device.counted_bytes(self.interface))


UNSHAPE = "qdisc delete dev lan root\nqdisc delete dev wan root\n"
