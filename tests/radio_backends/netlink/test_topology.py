"""Layouts that a test kernel may be unable to make, such as PPP and WireGuard."""

from ipaddress import ip_address, ip_interface, ip_network
from types import SimpleNamespace

import pytest

from radio_backends.contract import Health, Rat
from radio_backends.netlink.evidence import Verdict
from radio_backends.netlink.hardware import identify
from radio_backends.netlink.interfaces import Interface, OwnAddress
from radio_backends.netlink.outlets import choose_detours
from radio_backends.netlink.plan import Plan, Wishes, make_plan
from radio_backends.netlink.routes import MAIN, Hop, Route
from radio_backends.netlink.topology import ARPHRD_PPP, Tables, Topology, survey

ETHERNET, PPP = Interface(2, "eth0"), Interface(3, "ppp0", "ppp", ARPHRD_PPP)
GATEWAY = Hop(2, ip_address("10.2.0.1"))


def route(destination, hop, metric=0):
    return Route(ip_network(destination), (hop,), metric=metric)


def layout(second, *routes, declared=None):
    addresses = [OwnAddress(index, ip_interface(f"10.{index}.0.2/24")) for index in (2, 3)]
    tables = Tables({2: ETHERNET, 3: second}, addresses, [route("0.0.0.0/0", GATEWAY, 100), *routes], [])
    return survey(tables, Topology(), declared or {}, ())


def test_a_modems_ppp_is_an_uplink():
    assert layout(PPP, route("0.0.0.0/0", Hop(3), 700)).uplinks.keys() == {"eth0", "ppp0"}


@pytest.mark.parametrize("tunnel", [PPP, Interface(3, "office", "wireguard"), Interface(3, "x", "tun")])
def test_a_tunnel_is_no_uplink_and_no_rule_leads_around_it(tunnel):
    topology = layout(tunnel, route("0.0.0.0/0", Hop(3), 50), route("203.0.113.1/32", GATEWAY))
    assert topology.uplinks.keys() == {"eth0"}
    assert topology.endpoints == {ip_address("203.0.113.1"): "eth0"}
    assert make_plan(topology, Wishes({4: None}), anchor=9).rules == []


def test_no_rule_leads_around_a_kill_switch_on_a_dummy_interface():
    topology = layout(Interface(3, "killswitch0", "dummy"), route("0.0.0.0/0", Hop(3), 98))
    assert topology.uplinks.keys() == {"eth0"}
    assert make_plan(topology, Wishes({4: "eth0"}), anchor=9).rules == []


def test_a_portal_cannot_claim_a_host_that_may_lie_behind_a_split_tunnel():
    portal = Verdict(Health.DOWN, "captive portal", "http://10.77.0.5/login")
    links = {"eth0": SimpleNamespace(name="eth0", is_active=False, verdict=lambda: portal)}
    assert choose_detours(layout(Interface(3, "eth1")), links, {}, vpn=False) == {
        ip_address("10.77.0.5"): "eth0"
    }
    assert choose_detours(layout(Interface(3, "office", "wireguard")), links, {}, vpn=False) == {}


def test_the_config_can_declare_a_tunnel_an_uplink():
    topology = layout(Interface(3, "tap0", "tun"), route("0.0.0.0/0", Hop(3), 50), declared={"tap0": True})
    assert topology.preferred == {4: "tap0"}


def test_nothing_is_changed_while_the_choice_is_the_systems_own():
    topology = layout(PPP, route("0.0.0.0/0", Hop(3), 700))
    assert make_plan(topology, Wishes({4: "eth0"}), anchor=9) == Plan()
    overruled = make_plan(topology, Wishes({4: "ppp0"}), anchor=9)
    assert [rule.table == MAIN for rule in overruled.rules] == [True, True, False, False]
    assert all(route.table != MAIN and Hop(9) in route.hops for route in overruled.routes)


@pytest.mark.parametrize(
    ("driver", "vendor", "rat"),
    [
        ("rndis_host", "18d1", Rat.CELLULAR),
        ("cdc_ncm", "18d1", Rat.CELLULAR),
        ("cdc_ncm", "0bda", Rat.ETHERNET),
    ],
)
def test_a_tethered_phone_is_told_from_an_ethernet_adapter(tmp_path, driver, vendor, rat):
    function, interface = tmp_path / "usb/1-1/1-1:1.0", tmp_path / "net/eth0"
    for folder in (function, interface):
        folder.mkdir(parents=True)
    (function / "driver").symlink_to(tmp_path / driver)
    (function.parent / "idVendor").write_text(f"{vendor}\n")
    (interface / "device").symlink_to(function)
    (interface / "ifindex").write_text("2\n")
    assert identify(ETHERNET, tmp_path / "net").rat is rat
