"""Inside the virtual machine: a LAN and its access points."""

import asyncio
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from controller.lab import site
from controller.lab.hosts import Host, Lab, LabError, port, wire
from controller.lab.uplinks import SITE
from controller.wifi_lab.forks import fork_on
from controller.wifi_lab.kernel import output_of

PASSPHRASE = "only in the lab"
GATEWAY = "10.1.0.1"
PATIENCE_S, POLL_S = 120.0, 0.25  # sleep costs the emulator nothing, and a look may cost it much


def insist_on(what: str, condition: Callable[[], object], poll_s: float = POLL_S) -> None:
    deadline_s = time.monotonic() + PATIENCE_S
    while not condition():
        if time.monotonic() > deadline_s:
            raise LabError(f"gave up waiting for {what}")
        time.sleep(poll_s)


class Air(Lab):
    """One LAN, with the web site behind its gateway. Each access point has its own backhaul to it."""

    def __init__(self) -> None:
        super().__init__()
        self.folder = Path(self.enter_context(tempfile.TemporaryDirectory()))
        self.gateway = self.host("gateway")
        self.gateway.ip(
            "link add lan up address 02:00:00:01:00:00 type bridge",
            f"address add {GATEWAY}/24 dev lan",
        )
        # On the gateway itself, its sockets would be paced by the backhauls' queues and never lose a packet.
        internet = self.host("internet")
        wire(self.gateway, "wan", internet, "lan")
        self.gateway.sysctl("ipv4/ip_forward", 1)
        self.gateway.ip(f"route add {SITE} dev wan")
        internet.ip(f"address add {SITE}/32 dev lan", f"route add default via {GATEWAY} dev lan onlink")
        fork_on(self, internet, lambda: asyncio.run(site.serve()), [], self.folder / "site.log")
        insist_on("the web site", lambda: (self.folder / "site.log").read_text())

    def radio_host(self, name: str) -> Host:
        """A host with one radio, wlan0."""
        host = self.host(name)
        radio = min(Path("/sys/class/ieee80211").iterdir())
        for old in (radio / "device/net").iterdir():
            output_of("iw", "dev", old.name, "del")
        output_of("iw", "phy", radio.name, "set", "netns", host.pid)
        host.run("iw", "phy", radio.name, "interface", "add", "wlan0", "type", "managed")
        return host

    def write(self, name: str, text: str) -> Path:
        (path := self.folder / name).write_text(text)
        return path


class AccessPoint:
    def __init__(
        self,
        air: Air,
        channel: int,
        backhaul_mbps: float,
        *,
        power_dbm: int = 20,
        ssid: str = "lab",
        passphrase: str | None = PASSPHRASE,
        more: str = "",
    ) -> None:
        self.air, self.host = air, air.radio_host(f"channel-{channel}")
        self.bssid, self.mhz = f"00:00:5e:00:53:{channel:02x}", 2407 + 5 * channel
        wire(self.host, "backhaul", air.gateway, port(self.host))
        air.gateway.ip(f"link set {port(self.host)} master lan")
        self.host.ip(
            f"link set wlan0 address {self.bssid}",
            "link add lan up type bridge",
            "link set backhaul master lan",
        )
        self.limit(backhaul_mbps)
        protection = f"wpa=2\nrsn_pairwise=CCMP\nwpa_passphrase={passphrase}\n" if passphrase else ""
        config = air.write(
            f"hostapd-{channel}",
            f"interface=wlan0\nbridge=lan\nctrl_interface=/run/hostapd\nssid={ssid}\nhw_mode=g\n"
            f"channel={channel}\nbss_load_update_period=10\n{protection}{more}\n",
        )
        self.host.start("hostapd", config, stdout=subprocess.DEVNULL)
        insist_on("hostapd", lambda: "state=ENABLED" in self.ask("status"))
        # The simulated air loses 50 dB between any two radios.
        self.host.run("iw", "dev", "wlan0", "set", "txpower", "fixed", power_dbm * 100)

    def ask(self, *words: object) -> str:
        return self.host.run("hostapd_cli", "-p", "/run/hostapd", *words, check=False).stdout

    def limit(self, mbps: float) -> None:
        self.air.gateway.shape(port(self.host), mbps)

    def cut_backhaul(self) -> None:
        self.host.ip("link set backhaul nomaster")

    def mend(self, mbps: float) -> None:
        self.host.ip("link set backhaul master lan")
        self.limit(mbps)
