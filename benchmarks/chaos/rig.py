"""Devices of one group, each with two uplinks and a small disk of its own. One is behind a VPN."""

import hashlib
import json
import random
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from agent.control import NotRunning, ask
from controller.lab.daemon import AGENT, wait_for
from controller.lab.hosts import Lab, LabError
from controller.lab.traffic import Client
from controller.lab.uplinks import PROBE_TARGET, SITE, Internet
from controller.lab.vpn import start_vpn

ORIGIN_PORT, BROKER_PORT = 8080, 1883
ITEMS = 24
UPLINK_MBPS = 50
ORIGIN = f"""
import sys
from aiohttp import web
app = web.Application()
app.router.add_static("/", sys.argv[1])
web.run_app(app, port={ORIGIN_PORT}, print=None)
"""
# libfaketime makes Python's own sleep fail with EINVAL while it leaves the monotonic clock alone.
SLEEP_BY_SELECT = "import select, time; time.sleep = lambda seconds: select.select([], [], [], seconds)"


def faketime_library() -> Path | None:
    return next(Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1"), None)


class Member:
    def __init__(self, lab: Lab, internet: Internet, folder: Path, name: str) -> None:
        self.name, self.host = name, lab.host(name)
        self.uplinks = [internet.uplink(self.host, interface) for interface in ("eth0", "eth1")]
        for uplink in self.uplinks:
            internet.host.shape(f"isp{uplink.number}", UPLINK_MBPS)
        self.folder = folder / name
        self.disk = self.folder / "disk"
        self.disk.mkdir(parents=True)
        self.host.run("mount", "-t", "tmpfs", "-o", "size=48m", "tmpfs", self.disk)
        #: The disk as it is seen from outside the device.
        self.outside = Path(f"/proc/{self.host.pid}/root{self.disk}")
        self.clock, self.log = self.folder / "clock", self.folder / "log"
        self.clock.write_text("+0")
        (self.folder / "sitecustomize.py").write_text(SLEEP_BY_SELECT)
        (self.folder / "config.toml").write_text(
            f'name = "{name}"\nsteer = true\nstate_dir = "disk"\n[probe]\ntargets = ["{PROBE_TARGET}"]\n'
            f'[mqtt]\nhost = "{SITE}"\nreport = true\n'
            '[cache]\nmax_bytes = 6_000_000\ngroup_file = "../group.pem"\ninterfaces = ["lan0"]\n'
        )
        (self.folder / "outside.toml").write_text(f"state_dir = {json.dumps(str(self.outside))}")
        self.client = Client(self.host)
        self.may_leak = True

    def start(self) -> None:
        clock = (
            f"LD_PRELOAD={faketime_library()}",
            f"FAKETIME_TIMESTAMP_FILE={self.clock}",
            "FAKETIME_CACHE_DURATION=1",
            "FAKETIME_DONT_FAKE_MONOTONIC=1",
            "FAKETIME_FORCE_MONOTONIC_FIX=0",
            "FAKETIME_DISABLE_SHM=1",
            f"PYTHONPATH={self.folder}",
        )
        with self.log.open("a") as log:
            config = self.folder / "config.toml"
            self.process = self.host.start("env", *clock, *AGENT, "run", "--config", config, stderr=log)

    def status(self) -> dict[str, Any]:
        """Empty while it does not answer."""
        try:
            return ask(self.folder / "outside.toml", "status")
        except NotRunning:
            return {}

    def is_ready(self) -> bool:
        status = self.status()
        return bool(status and status["loop"]["ticks"] and "items" in status["services"].get("cache", {}))

    def routing(self) -> set[str]:
        """All that the agent might leave behind. The system's own routes come and go with their links."""
        routes = self.host.ip("route show table all").splitlines()
        tables = {line for line in routes if " table " in line and " table local " not in line}
        rules = self.host.run("sh", "-c", "ip rule; ip -6 rule; nft list tables; ls /sys/class/net").stdout
        return tables | {line for line in rules.splitlines() if not line.startswith("eth")}


class Rig:
    def __init__(self, lab: Lab, rng: random.Random) -> None:
        if not faketime_library():
            raise LabError("clock jumps need libfaketime; install it with apt")
        self.folder = Path(lab.enter_context(TemporaryDirectory(prefix="rat-chaos-")))
        self.internet = Internet(lab)
        self.digests = self._start_origin(rng)
        self.start_broker()
        subprocess.run([*AGENT, "group", "new", self.folder / "group.pem"], check=True, capture_output=True)
        self.members = [
            Member(lab, self.internet, self.folder, name) for name in ("plain", "tunnelled", "third")
        ]
        self.switch = lab.lan({member.host: f"10.99.0.{n}/24" for n, member in enumerate(self.members, 1)})
        self._start_vpn(self.members[1])
        self.untouched = {member.name: member.routing() for member in self.members}
        for member in self.members:
            member.start()
        for member in self.members:
            if not wait_for(member.is_ready, 60):
                raise LabError(f"{member.name} did not start: {member.log.read_text()}")
            lab.enter_context(member.client)

    def start_broker(self) -> None:
        settings = self.folder / "mosquitto.conf"
        settings.write_text(f"listener {BROKER_PORT} {SITE}\nallow_anonymous true\n")
        self.broker = self.internet.host.start("mosquitto", "-c", settings, stderr=subprocess.DEVNULL)

    def leaked_packets(self) -> int:
        listing = json.loads(self.internet.host.run("nft", "-j", "list", "counters").stdout)
        return sum(entry["counter"]["packets"] for entry in listing["nftables"] if "counter" in entry)

    def _start_origin(self, rng: random.Random) -> dict[str, str]:
        (files := self.folder / "origin").mkdir()
        digests = {}
        for number in range(ITEMS):
            (files / str(number)).write_bytes(content := rng.randbytes(int(10 ** rng.uniform(4, 6.4))))
            digests[f"http://{SITE}:{ORIGIN_PORT}/{number}"] = hashlib.sha256(content).hexdigest()
        self.internet.host.start(sys.executable, "-c", ORIGIN, files, stderr=subprocess.DEVNULL)
        return digests

    def _start_vpn(self, member: Member) -> None:
        start_vpn(self.internet, member.uplinks[0], "wg-quick")
        member.may_leak = False
        bare = ", ".join(uplink.address for uplink in member.uplinks)
        # Probes do go outside, to port 80. The client's requests to that port tell their own address.
        self.internet.host.nft(
            "table inet leaks { counter bare {}; chain arriving { type filter hook input priority 0; "
            f"ip saddr {{ {bare} }} tcp dport {{ {ORIGIN_PORT}, {BROKER_PORT} }} counter name bare; }}; }}"
        )
