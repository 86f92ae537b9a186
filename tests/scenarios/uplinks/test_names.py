import http.client
import os
from contextlib import closing

from agent.group.file import create_group_file
from agent.group.interfaces import shareable_addresses
from tests.support import eventually

NAMES = [os.fsdecode(name) for name in (b"=\x1b[31m$(x)", b'\xff"+#<i>')]


def test_any_name_of_an_interface_stays_text_and_stops_no_service(scene, tmp_path):
    for uplink, name in zip((scene.first, scene.second), NAMES, strict=True):
        for change in ([uplink.interface, "down"], [uplink.interface, "name", name], [name, "up"]):
            scene.device.run("ip", "link", "set", "dev", *change)
        scene.device.ip(f"route add default via {uplink.gateway_address} metric {uplink.metric}")
    create_group_file(tmp_path / "group.pem")
    scene.first.black_hole()
    daemon = scene.start(f'[metrics]\nlisten = "127.0.0.1"\n[cache]\ngroup_file = "{tmp_path}/group.pem"')
    scene.await_carrier(scene.second)
    eventually(lambda: scene.second.address in daemon.verb("cache").stdout)

    def scrape():
        with closing(http.client.HTTPConnection("127.0.0.1", 7072)) as connection:
            connection.request("GET", "/metrics")
            return connection.getresponse().read()

    assert rb'link="\\udcff\"+#<i>"' in scene.device.call(scrape)
    for text in (daemon.verb("explain").stdout, daemon.log.read_text()):
        assert (r"=\x1b[31m$(x)" in text, "\x1b" in text) == (True, False)


def test_a_tunnel_that_looks_like_ethernet_is_shared_on_only_if_named(scene):
    scene.device.ip("tuntap add office mode tap", "address add 10.8.0.2/24 dev office", "link set office up")
    assert "10.8.0.2" not in scene.device.call(lambda: shareable_addresses(None, {}))
    assert "10.8.0.2" in scene.device.call(lambda: shareable_addresses(["office"], {}))
