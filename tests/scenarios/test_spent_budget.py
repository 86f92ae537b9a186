import time

from controller.lab.daemon import Daemon
from controller.lab.hosts import Lab
from controller.lab.traffic import Download, seen_as
from controller.lab.uplinks import Internet
from tests.support import eventually, needs

BUDGET_BYTES = 1_500_000


@needs("ip", "nft", root=True)
def test_a_spent_budget_stops_the_traffic_and_outlives_a_kill():
    with Lab() as lab:
        device = lab.host("device")
        internet = Internet(lab)
        wired, modem = internet.uplink(device, "eth0"), internet.uplink(device, "wwan0")
        modem.shape(mbps=8)
        daemon = Daemon(lab, device, f"[links.wwan0]\nmonthly_budget_bytes = {BUDGET_BYTES}").start()
        wired.cut_carrier()
        with Download(device) as download:
            eventually(lambda: daemon.link("wwan0")["health"] == "barred")
            assert seen_as(device) is None
            eventually(lambda: _has_stalled(download))
        assert "budget" in daemon.verb("status").stdout
        daemon.process.kill()
        daemon.process.wait()
        daemon.start()
        used_bytes = daemon.status()["radio"]["budgets"]["wwan0"]["used_bytes"]
        assert BUDGET_BYTES <= used_bytes <= modem.counted_bytes()
        assert (daemon.link("wwan0")["health"], seen_as(device)) == ("barred", None)
        wired.heal()
        eventually(lambda: seen_as(device) == wired.address)


def _has_stalled(download):
    before = download.received_bytes
    time.sleep(1)
    return download.received_bytes == before
