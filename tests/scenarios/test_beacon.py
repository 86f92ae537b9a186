import subprocess

from agent.mqtt.listener import parse_load
from controller.beacon.meter import Counters, Served, loads_between
from controller.lab.hosts import Lab
from controller.lab.traffic import Download
from controller.lab.uplinks import Internet
from radio_backends.wifi.nl80211 import Survey
from tests.support import CONTROLLER, eventually, needs


@needs("ip", "nft", "mosquitto", "mosquitto_sub", root=True)
def test_a_gateway_publishes_what_it_carries_and_the_loss_of_its_backhaul():
    with Lab() as lab:
        device = lab.host("device")
        uplink = Internet(lab).uplink(device, "eth0")
        uplink.shape(mbps=4)
        gateway = uplink.gateway
        gateway.start("mosquitto", stderr=subprocess.DEVNULL)
        beacon = gateway.start(CONTROLLER, "beacon", "--backhaul-mbps", 8, "--interval", 0.5)

        def heard():
            topic = "rat/load/02:00:00:00:00:01"
            return parse_load(gateway.run("mosquitto_sub", "-t", topic, "-C", 1, "-W", 5, check=False).stdout)

        with Download(device):
            load = eventually(lambda: (load := heard()) and 0.4 < load.backhaul_use < 0.6 and load)
        assert (load.devices, load.airtime, load.offered_mbps) == (1, None, None)
        assert 3 < load.carried_mbps < 5
        gateway.ip("link set wan down")
        eventually(lambda: heard().offered_mbps == 0)
        beacon.terminate()
        assert beacon.wait() == 0


@needs("ip", root=True)
def test_a_machine_that_serves_nobody_says_so():
    with Lab() as lab:
        host = lab.host("laptop")
        assert "--interface" in host.run(CONTROLLER, "beacon", check=False).stderr
        assert "this machine has lo" in host.run(CONTROLLER, "beacon", "--backhaul", "x", check=False).stderr


def test_airtime_is_the_busy_share_and_a_reset_counter_is_no_traffic():
    before = Counters(0, {"wlan0": Served("00:01", 2, 9000, Survey(None, 1000, 100))}, (9000, 0))
    after = Counters(2, {"wlan0": Served("00:01", 3, 10, Survey(None, 3000, 1100))}, (0, 250_000))
    (load,) = loads_between(before, after, backhaul_mbps=10, valid_s=5)
    assert (load.airtime, load.devices, load.carried_mbps, load.backhaul_use) == (0.5, 3, 0, 0.1)
