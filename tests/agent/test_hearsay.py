import asyncio
import time
from dataclasses import replace

import pytest

from agent.group.channel import MemberError
from agent.group.file import create_group_file
from agent.hearsay import MAX_KEPT, PATH, VALID_S, Hearsay, Reports
from agent.loads import Loads
from radio_backends.contract import Health, Rat, Sample
from radio_backends.load import StationLoad
from tests.group.test_group import member, until
from tests.radio_backends.still import link

SLOW = link("slow", Rat.WIFI, station="a", signal_dbm=-50, throughput_mbps=0.8)
DEAD = link("dead", Rat.WIFI, Health.DOWN, station="b", signal_dbm=-50)


def told(reports, now_s):
    return {load.station: load.offered_mbps for load in reports.about("abc", now_s)}


def test_only_a_full_transfer_or_a_dead_link_says_what_a_station_gives():
    reports = Reports()
    reports.witness(Sample((SLOW, DEAD), "slow"), 5)
    assert told(reports, 5) == {}
    reports.witness(Sample((SLOW, DEAD), "slow", backlogged=True), 7)
    assert (told(reports, 8), told(reports, 7 + VALID_S)) == ({"a": 0.8, "b": 0}, {})


def test_a_device_s_own_trouble_is_not_blamed_on_the_station():
    reports, unplugged = Reports(), link("eth0", health=Health.DOWN, station="c")
    for now_s in (0, 5):
        reports.witness(Sample((replace(SLOW, signal_dbm=-85), unplugged), "slow", backlogged=True), now_s)
    assert told(reports, 5) == {}


def test_a_report_that_goes_round_still_expires():
    one, other = Reports(), Reports()
    one.hear(StationLoad(station="a", offered_mbps=1, valid_s=300), 0)
    for now_s in range(int(VALID_S) + 1):
        one, other = other, one
        for load in other.about("a", now_s):
            one.hear(load, now_s)
    assert told(one, VALID_S) == told(other, VALID_S) == {}


def test_the_table_has_a_cap():
    reports, stations = Reports(), [str(number) for number in range(1000)]
    for station in stations:
        reports.hear(StationLoad(station=station, offered_mbps=1), 0)
    assert sum(len(reports.about([station], 0)) for station in stations) == MAX_KEPT


async def test_a_newcomer_hears_of_a_bad_station_without_trying_it(tmp_path):
    create_group_file(file := tmp_path / "group.pem")
    async with member(file, "old") as old, member(file, "new", old) as new:
        witness, loads = Hearsay(old, Loads(), time.monotonic), Loads()
        newcomer = Hearsay(new, loads, time.monotonic)
        witness.observe(Sample((SLOW,), "slow", backlogged=True), time.monotonic())
        newcomer.observe(
            Sample((link("slow", station="a"), link("good", station="c")), "good"), time.monotonic()
        )
        running = asyncio.create_task(newcomer.run())
        await until(lambda: loads.count)
        running.cancel()
        heard = loads.current("ac", time.monotonic())
        assert {station: load.offered_mbps for station, load in heard.items()} == {"a": 0.8}
        with pytest.raises(MemberError, match="400"):
            await new.call(
                new.members.present()[0], PATH, b'{"loads": [{"station": "a", "offered_mbps": -1}]}'
            )
