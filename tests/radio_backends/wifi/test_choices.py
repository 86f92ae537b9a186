from dataclasses import replace

from radio_backends.contract import Health, Rat
from radio_backends.wifi.elements import OPEN, Elements
from radio_backends.wifi.neighbourhood import MAX_HEARD, MAX_RIVALS, Neighbourhood
from radio_backends.wifi.nl80211 import AccessPoint
from radio_backends.wifi.scanning import EVERY_CHANNEL, Need, ScanPlan, need_of
from radio_backends.wifi.supplicant import SavedNetwork
from tests.radio_backends.still import link

LAB, ANNEX = SavedNetwork("0", b"lab", True, current=True), SavedNetwork("1", b"annex", True)


def point(bssid, ssid=b"lab", signal_dbm=-50, security=frozenset({b"psk"}), **elements):
    return AccessPoint(bssid, 2412, signal_dbm, 0, False, Elements(ssid, security, **elements))


HOME = point("00:01")


def around(*points, networks=(LAB, ANNEX), metered=False):
    found = Neighbourhood()
    found.networks = list(networks)
    found.hear([HOME, *points], 0)
    found.note(HOME, link("wlan0", metered=metered), 0)
    return found


def offered(found, current=HOME, now_s=0):
    return {rival.heard.point.bssid: rival for rival in found.rivals(current, now_s)}


def test_a_profile_s_limits_hold():
    points = (
        point("00:02"),
        point("00:03"),
        point("00:04", signal_dbm=-90),
        point("00:05", b"annex", security=OPEN),
    )
    assert list(offered(around(*points))) == ["00:02", "00:03"]
    assert list(offered(around(*points, networks=[replace(LAB, only_bssids=("00:03",))]))) == ["00:03"]
    assert not offered(around(*points, networks=[replace(LAB, only_mhz=range(5000, 6000))]))


def test_another_network_is_not_explored_if_it_may_cost_money():
    points = point("00:02", b"annex"), point("02:03", b"annex"), point("00:04", b"annex", metered=True)
    router, unknown, phone = (offered(around(*points))[each.bssid] for each in points)
    assert (router.health, router.metered, unknown.health, phone.metered) == (
        Health.UP,
        False,
        Health.DEGRADED,
        True,
    )
    assert offered(around(*points, metered=True))["02:03"].health is Health.UP  # nothing to lose


def test_a_dead_access_point_is_held_off_for_longer_each_time():
    other = point("00:02")
    found, dead = around(other), link("wlan0", health=Health.DOWN, signal_dbm=-50)
    for _ in range(5):
        found.note(other, dead, 0)
    healths = [offered(found, now_s=at_s)["00:02"].health for at_s in (29, 31, 601)]
    assert healths == [Health.DOWN, Health.DEGRADED, Health.UP]
    found.note(HOME, link("wlan0"), 700)
    found.note(other, dead, 700)
    assert offered(found, now_s=759)["00:02"].health is Health.DOWN


def test_a_degraded_access_point_is_soon_offered_again_but_later_each_time():
    other, found = point("00:02"), around(point("00:02"))
    for start_s, doubt_s in ((0, 8), (100, 16)):
        for health in (Health.UP, Health.DEGRADED):  # a visit begins without a verdict
            found.note(other, link("wlan0", health=health, signal_dbm=-50), start_s)
        found.note(HOME, link("wlan0"), start_s)
        healths = [offered(found, now_s=start_s + doubt_s + by_s)["00:02"].health for by_s in (-1, 1)]
        assert healths == [Health.DEGRADED, Health.UP]


def counting(each, devices):
    return replace(each, elements=replace(each.elements, devices=devices))


def test_those_who_fled_a_crowd_go_back_soon_only_if_most_fled_or_one_is_alone():
    crowded = counting(point("00:02"), 6)
    found = around(crowded)
    found.note(crowded, link("wlan0", health=Health.DEGRADED, signal_dbm=-50), 0)
    healths = [offered(found, counting(HOME, fled), 10)["00:02"].health for fled in (1, 2, 3, 4)]
    assert healths == [Health.UP, Health.DEGRADED, Health.DEGRADED, Health.UP]
    assert offered(found, counting(HOME, 3), 61)["00:02"].health is Health.UP


def test_no_more_than_half_a_crowd_leaves_although_its_access_point_still_counts_them():
    found, healths = around(counting(point("00:02"), 0)), []
    for devices, now_s in ((2, 1), (3, 2), (3, 70)):
        found.hear([counting(point("00:02"), devices)], now_s)
        healths += [rival.health for rival in found.rivals(counting(HOME, 6), now_s)]
    assert healths == [Health.UP, Health.DEGRADED, Health.UP]


def test_a_flood_of_beacons_fills_no_table():
    found = around(*(point(f"00:{n:04x}", signal_dbm=-80 + n / 100) for n in range(2000)))
    assert (len(found.heard), len(offered(found))) == (MAX_HEARD, MAX_RIVALS)
    assert f"00:{1999:04x}" in offered(found)


def scans(need, seconds, has_rival=False):
    plan = ScanPlan()
    every = ((tick / 4, plan.next_scan(need, [5500], has_rival, tick / 4)) for tick in range(4 * seconds))
    return [(at_s, channels) for at_s, channels in every if channels is not None]


def test_only_a_dead_link_gets_a_full_scan():
    assert scans(Need.NONE, 600) == []
    assert {len(channels) for _, channels in scans(Need.BETTER, 3600)} == {1}
    assert EVERY_CHANNEL in [channels for _, channels in scans(Need.ANY, 10)]


def test_lasting_trouble_is_scanned_for_ever_more_rarely():
    found = scans(Need.BETTER, 2000, has_rival=True)
    assert [at_s for at_s, _ in found] == [0, 10, 30, 70, 150, 310, 630, 1230, 1830]
    assert {channels for _, channels in found} == {(5500,)}


def test_traffic_that_flows_well_needs_no_scan_even_on_a_weak_signal():
    weak = link("wlan0", Rat.WIFI, signal_dbm=-78, phy_mbps=26)
    assert need_of(replace(weak, throughput_mbps=5), backlogged=True) is Need.NONE
    assert need_of(replace(weak, throughput_mbps=0), backlogged=False) is Need.BETTER
    assert need_of(replace(weak, signal_dbm=-50, throughput_mbps=0), backlogged=False) is Need.NONE
