"""Inside the virtual machine: devices that have saved a network, with or without the agent."""

import re
import subprocess
import time

from agent import cli
from agent.control import NotRunning, ask
from controller.lab.daemon import Daemon
from controller.wifi_lab.air import GATEWAY, PASSPHRASE, AccessPoint, Air, insist_on
from controller.wifi_lab.forks import fork_on

BACKGROUND_SCAN = 'bgscan="simple:30:-70:86400"'  # as NetworkManager sets it


class Device:
    """A device whose radio belongs to wpa_supplicant, with the given networks saved in that order."""

    def __init__(self, air: Air, number: int, ssids: tuple[str, ...] = ("lab",)) -> None:
        self.air, self.host = air, air.radio_host(f"device-{number}")
        self.address = f"10.1.0.{10 + number}"
        self.log = air.folder / f"supplicant-{number}.log"
        self.start_supplicant(tuple(dict.fromkeys(ssids)))
        insist_on("a first association", self.access_point)

    def start_supplicant(self, ssids: tuple[str, ...]) -> None:
        networks = (
            f'network={{\nssid="{ssid}"\npsk="{PASSPHRASE}"\n'
            f"priority={len(ssids) - rank}\n{BACKGROUND_SCAN}\n}}\n"
            for rank, ssid in enumerate(ssids)
        )
        config = self.air.write(
            f"supplicant-{self.host.name}", "ctrl_interface=/run/wpa_supplicant\n" + "".join(networks)
        )
        self.host.start("wpa_supplicant", "-i", "wlan0", "-c", config, "-t", "-f", self.log)
        self.host.ip(
            "link set wlan0 up",
            f"address add {self.address}/24 dev wlan0",
            f"route add default via {GATEWAY}",
        )

    def start_agent(self) -> None:
        self.agent = agent = Daemon(self.air, self.host)
        self.agent_pid = fork_on(self.air, self.host, cli.main, ["run", "--config", agent.config], agent.log)
        insist_on("the agent to find its radio", lambda: "/" in self.link())

    def link(self) -> str:
        """The one that the agent's status names."""
        try:
            return self.agent.status()["link"] or ""
        except NotRunning:
            return ""

    def pin(self, link: str) -> None:
        ask(self.agent.config, "pin", link=link)

    def ask(self, *words: object) -> str:
        return self.host.run("wpa_cli", "-i", "wlan0", *words, check=False).stdout

    def scan(self, point: AccessPoint) -> None:
        """Lets wpa_supplicant know that it has this choice."""
        self.host.run("iw", "wlan0", "scan", "freq", point.mhz, check=False)

    def ask_for_roam(self, point: AccessPoint) -> None:
        self.scan(point)
        insist_on("wpa_supplicant to take a roam", lambda: "OK" in self.ask("roam", point.bssid))

    def profiles(self) -> list[str]:
        """The saved networks, and whether each is enabled."""
        # A temporary ban is wpa_supplicant's own answer to a wrong key.
        return re.sub(r"\[CURRENT]|\[TEMP-DISABLED]", "", self.ask("list_networks")).splitlines()

    def attempts(self, since_s: float = 0) -> list[tuple[float, str]]:
        return self.events(r"SME: Trying to authenticate with (\S+)", since_s)

    def events(self, pattern: str, since_s: float = 0) -> list[tuple[float, str]]:
        """When, on the monotonic clock, wpa_supplicant logged `pattern`, and what its group matched."""
        text = self.log.read_text() if self.log.exists() else ""
        offset_s = time.time() - time.monotonic()
        found = re.findall(rf"^([\d.]+): wlan0: {pattern}", text, re.MULTILINE)
        return [(at_s, what) for stamp, what in found if (at_s := float(stamp) - offset_s) >= since_s]

    def associations(self, since_s: float = 0) -> list[tuple[float, str]]:
        return self.events(r"CTRL-EVENT-CONNECTED - Connection to (\S+)", since_s)

    def access_point(self) -> str | None:
        return next((bssid for _, bssid in reversed(self.associations())), None)


class NetworkManagerDevice(Device):
    """The same under NetworkManager, whose wpa_supplicant answers on D-Bus only."""

    def start_supplicant(self, ssids: tuple[str, ...]) -> None:
        self._profiles = self.air.folder / "profiles"
        self._profiles.mkdir()
        for rank, ssid in enumerate(ssids):
            self.air.write(
                f"profiles/{ssid}.nmconnection",
                f"[connection]\nid={ssid}\ntype=wifi\nautoconnect-priority={-rank}\n[wifi]\nssid={ssid}\n"
                f"[wifi-security]\nkey-mgmt=wpa-psk\npsk={PASSPHRASE}\n[ipv6]\nmethod=disabled\n"
                f"[ipv4]\nmethod=manual\naddress1={self.address}/24,{GATEWAY}\n",
            ).chmod(0o600)
        config = self.air.write(
            "NetworkManager.conf",
            f"[main]\nplugins=keyfile\ndns=none\nauth-polkit=false\n[keyfile]\npath={self._profiles}\n",
        )
        bus = self.air.write(
            "bus.conf",
            "<busconfig><type>system</type><listen>unix:path=/run/dbus/system_bus_socket</listen>"
            '<policy context="default"><allow own="*"/><allow send_destination="*"/>'
            '<allow receive_sender="*"/></policy></busconfig>',
        )
        self.host.run("mkdir", "/run/dbus")
        self.host.run("dbus-daemon", f"--config-file={bus}", "--fork")
        self.host.start("wpa_supplicant", "-u", "-t", "-f", self.log)
        insist_on("wpa_supplicant", self.log.exists)
        # Without udev, NetworkManager takes on devices only if a read-only /sys tells it not to wait.
        self.host.run("mount", "-o", "remount,bind,ro", "/sys")
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        self.host.start("NetworkManager", "--no-daemon", "--config", config, **quiet)
        insist_on("a route", lambda: GATEWAY in self.host.ip("route"))

    def profiles(self) -> list[str]:
        return sorted(path.read_text() for path in self._profiles.iterdir())
