import os
from contextlib import suppress

import pytest

from controller.lab.daemon import Daemon
from controller.lab.hosts import Lab
from controller.lab.traffic import seen_as
from controller.lab.uplinks import SITE, Internet
from tests.support import eventually, program


class Scene:
    """A device whose system prefers eth0 to eth1."""

    def __init__(self, lab):
        self.lab, self.internet, self.device = lab, Internet(lab), lab.host("device")
        self.first = self.internet.uplink(self.device, "eth0", ipv6=True)
        self.second = self.internet.uplink(self.device, "eth1", ipv6=True)
        self.daemon = None

    def start(self, settings="", wrapper=(), **options):
        self.daemon = Daemon(self.lab, self.device, settings, **options).start(*wrapper)
        return self.daemon

    def carrier(self, site=SITE):
        address = seen_as(self.device, site, timeout_s=0.2)
        return address and self.internet.carrier_of(address)

    def await_carrier(self, uplink, site=SITE):
        eventually(lambda: self.carrier(site) is uplink)

    def await_health(self, name, health):
        return eventually(lambda: (link := self.daemon.link(name)).get("health") == health and link)

    def await_decisions(self, count=2):
        enough = self.daemon.status()["loop"]["ticks"] + count
        eventually(lambda: self.daemon.status()["loop"]["ticks"] >= enough)

    def routing(self):
        """All that the agent might leave behind."""
        listing = (
            "ip rule; ip -6 rule; ip route show table all proto 197; ip -6 route show table all proto 197"
        )
        rest = "ip route; ip -o link | grep -o ': [^ ]*:\\|group [^ ]*'; nft list tables"
        return self.device.run("sh", "-c", f"{listing}; {rest}").stdout


@pytest.fixture
def scene():
    if os.geteuid() or not (program("ip") and program("nft")):
        pytest.skip("needs root, iproute2 and nftables")
    with Lab() as lab:
        scene = Scene(lab)
        yield scene
        with suppress(AttributeError):
            log = scene.daemon.log.read_text()
            print(log)
            assert "Traceback" not in log
