from ipaddress import IPv4Address

from hypothesis import given
from hypothesis import strategies as st

from agent.lending.lender import exit_of
from agent.lending.tunnel import packets_in
from radio_backends.contract import Health, Rat, Sample
from tests.radio_backends.still import link

WIRED = link("eth0", details={"gateway": "10.1.0.1"})


def lent(*links):
    way_out = exit_of(Sample(links, links[0].name), None)
    return way_out and way_out.interface


def test_only_a_working_unmetered_link_of_its_own_is_lent():
    modem = link("wwan0", metered=True, details={"gateway": ""})
    dead = link("eth1", health=Health.DOWN, details={"gateway": "10.2.0.1"})
    not_joined = link("wlan0/00:01", Rat.WIFI, interface="wlan0")
    assert lent(modem, dead, not_joined, WIRED) == "eth0"
    assert lent(modem, dead, not_joined) is None
    assert lent(link("rat-borrow", Rat.NEIGHBOUR, Health.DEGRADED, details={"gateway": ""}), WIRED) is None
    assert exit_of(Sample((WIRED,), "eth0"), None).resolver == IPv4Address("10.1.0.1")


def packet(payload):
    return b"\x45\0" + (20 + len(payload)).to_bytes(2, "big") + bytes(16) + payload


@given(st.lists(st.binary(max_size=1480), max_size=5), st.binary(max_size=19))
def test_packets_come_out_as_they_went_in(payloads, tail):
    packets = list(map(packet, payloads))
    assert list(packets_in(b"".join(packets) + tail)) == packets


def test_what_is_no_whole_ipv4_packet_is_dropped():
    for message in (b"\x60" + bytes(60), b"\x45" + bytes(60), packet(bytes(10))[:-1], packet(bytes(1481))):
        assert not list(packets_in(message))
