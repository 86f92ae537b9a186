"""Real daemons on one LAN, found by mDNS, and driven by the commands that users type."""

import json
import socket
from contextlib import closing

import pytest

from agent.group.file import create_group_file
from benchmarks.sharing.classroom import Classroom, outcome, wait_for, wait_until_met
from controller.lab.hosts import Lab, wire
from controller.lab.uplinks import SITE
from tests.cache.support import Origin, noise
from tests.support import AGENT, needs

pytestmark = needs("ip", "nft", root=True)


@pytest.fixture
def room(tmp_path):
    with Lab() as lab:
        room = Classroom(lab, tmp_path)
        with closing(room.internet.host.call(lambda: Origin(SITE))) as room.origin:
            yield room
    for device in room.devices:
        assert "Traceback" not in (device.folder / "log").read_text()


def test_members_share_through_a_kill_and_an_outsider_gets_nothing(room):
    create_group_file(room.folder / "other.pem")
    a, b = room.add_device(), room.add_device(default_route=False)
    outsider = room.add_device(room.folder / "other.pem")
    for device in room.devices:
        device.start()
    wait_until_met([a, b])
    file = room.origin.add("/f", noise(4_000_000), pause_at=2_000_000)

    doomed = a.start_get(file.url, file.digest)
    wait_for(lambda: file.sent)
    surviving = b.start_get(file.url, file.digest)
    wait_for(lambda: b.ask()["peer_bytes"] > 1_900_000)
    a.daemon.kill()
    assert doomed.wait() == 1
    assert not (a.folder / "out").exists()
    file.go.set()
    assert outcome(surviving)["sha256"] == file.digest

    a.start()
    wait_until_met([a, b])
    assert a.get(file.url)["origin_bytes"] == 0
    assert (a.folder / "out").read_bytes() == (b.folder / "out").read_bytes() == file.body
    assert len(room.origin.gets(file)) == 2

    wait_for(outsider.ask)
    assert outsider.get(file.url, file.digest)["origin_bytes"] == len(file.body)
    assert outsider.ask()["members"] == []
    assert "device1  10.99.0.1:7071" in b.host.run(AGENT, "cache", "--config", b.config).stdout
    listed = json.loads(b.host.run(AGENT, "cache", "--config", b.config, "list", "--json").stdout)
    assert [item["sha256"] for item in listed["held"]] == [file.digest]


def test_nothing_is_shared_or_announced_on_a_metered_link(room):
    free, metered = room.add_device(), room.add_device()
    wire(metered.host, "wwan0", room.switch, "mast0")  # a modem that has no route yet
    metered.host.ip("address add 10.98.0.2/24 dev wwan0")
    room.switch.ip("link set mast0 master bridge0")
    free.host.nft(
        "table inet watch { chain seen { type filter hook prerouting priority 0;"
        f" ip saddr {{ {metered.address}, 10.98.0.2 }} udp dport 5353 counter;"
        f" ip saddr {metered.address} tcp dport 7071 counter; }}; }}"
    )
    free.start(f'members = ["{metered.address}"]')
    metered.start(f'members = ["{free.address}"]\n[links.lan0]\nmetered = true')
    file = room.origin.add("/f", b"content")
    for device in (free, metered):
        wait_for(lambda device=device: device.ask()["sharing_on"])
        assert device.get(file.url, file.digest)["origin_bytes"] == 7
    assert (metered.ask()["sharing_on"], free.ask()["members"]) == (["127.0.0.1"], [])
    with pytest.raises(ConnectionRefusedError):
        free.host.call(lambda: socket.create_connection((metered.address, 7071)))
    assert free.host.nft("list table inet watch").count("packets 0 ") == 2
