"""SIGHUP to a real daemon that is steering and serving a download."""

import hashlib
import json
import os
import signal
import sys

import psutil

from controller.lab.daemon import AGENT, Daemon
from controller.lab.hosts import Lab
from controller.lab.uplinks import SITE, Internet
from tests.support import eventually, needs

# Sends half of its answer, and the rest once a file appears.
ORIGIN = """
import http.server, pathlib, sys, time
folder = pathlib.Path(sys.argv[1])
class Halting(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        data = (folder / "item").read_bytes()
        self.send_response(200), self.send_header("Content-Length", len(data)), self.end_headers()
        self.wfile.write(data[:500_000])
        (folder / "halfway").touch()
        while not (folder / "go on").exists():
            time.sleep(0.02)
        self.wfile.write(data[500_000:])
server = http.server.HTTPServer(("", 8080), Halting)
(folder / "listening").touch()
server.serve_forever()
"""


@needs("ip", "nft", "setpriv", root=True)
def test_a_reload_restarts_only_what_it_changes(tmp_path):
    (tmp_path / "item").write_bytes(item := os.urandom(1_000_000))
    with Lab() as lab:
        internet, device = Internet(lab), lab.host("device")
        internet.uplink(device, "eth0")
        internet.host.start(sys.executable, "-c", ORIGIN, tmp_path)
        daemon = Daemon(lab, device).start()

        def janitors():
            return {child.pid for child in psutil.Process(daemon.process.pid).children()}

        def reload(addition):
            starts = daemon.log.read_text().count("netlink links")
            daemon.config.write_text(daemon.config.read_text() + addition)
            daemon.process.send_signal(signal.SIGHUP)
            eventually(lambda: daemon.log.read_text().count("netlink links") > starts)
            eventually(lambda: daemon.status()["loop"]["ticks"])

        eventually((tmp_path / "listening").exists)
        words = (
            "--sha256",
            hashlib.sha256(item).hexdigest(),
            "-o",
            tmp_path / "got",
            "--config",
            daemon.config,
        )
        download = device.start(*AGENT, "get", f"http://{SITE}:8080/item", *words)
        eventually((tmp_path / "halfway").exists)
        first = janitors()
        reload('[selection]\npolicy = "failover"\n')
        assert janitors() == first and daemon.status()["policy"] == "failover"
        reload("[links.eth9]\nmetered = true\n")
        assert len(janitors()) == 1 and janitors() != first
        (tmp_path / "go on").touch()
        assert download.wait(60) == 0 and (tmp_path / "got").read_bytes() == item
        assert daemon.status()["services"]["cache"]["origin_bytes"] == len(item)

        second = janitors()
        reload("")
        reload("[cache]\nmax_bytes = 5_000_000\n")
        eventually(lambda: daemon.status()["services"]["cache"].get("max_bytes") == 5_000_000)
        assert janitors() == second
        assert json.loads(daemon.verb("report", "--json").stdout)["origin_bytes"] == len(item)

        powerless = "setpriv", "--bounding-set=-all", "--inh-caps=-all"
        doctor = device.run(*powerless, *AGENT, "doctor", "--json", "--config", daemon.config, check=False)
        assert all(f["ok"] for f in json.loads(doctor.stdout)["findings"] if f["check"] == "privileges")
        assert "Traceback" not in daemon.log.read_text()
