import contextlib
import math
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agent.placement.device import Placement
from agent.placement.holdings import Holdings
from agent.placement.messages import MAX_DEVICES, MAX_MESSAGE_BYTES, MessageError, News, Run, decode, encode
from agent.placement.prices import Prices, quote
from models.demand.model import PlainCounts

SAMPLE = Path(__file__).parents[2] / "formats" / "placement-news-1.bin"
NEWS = News(
    tag=7,
    prices=Prices(1000, (0, 0.5, 1, 2, 4, 8)),
    since=1,
    until=3,
    added=(11, 12),
    removed=(13,),
    requests=(Run(7, 9, (64, 96)), Run(8, 1, (32,))),
    reach={8: 255},
    heard={7: 9},
    wanted=(14,),
)


def test_version_1_is_read_and_written():
    assert decode(SAMPLE.read_bytes()) == NEWS
    assert encode(NEWS) == SAMPLE.read_bytes()


@pytest.mark.parametrize(
    ("payload", "cause"),
    [
        (b"", "bytes"),
        (bytes(MAX_MESSAGE_BYTES + 1), "bytes"),
        (b"\x02" + encode(NEWS)[1:], "version 2"),
        (encode(NEWS)[:-1], "damaged"),
        (encode(NEWS._replace(prices=Prices(math.nan))), "damaged"),
        (encode(NEWS._replace(prices=Prices(-1))), "damaged"),
        (encode(NEWS._replace(wanted=tuple(range(99)))), "limits"),
        (encode(NEWS._replace(reach={1: 256})), "limits"),
        (encode(NEWS._replace(heard=dict.fromkeys(range(999), 1))), "too long"),
        (encode(NEWS._replace(requests=(Run(1, 999, (1,) * 999),))), "too long"),
    ],
    ids=range(10),
)
def test_a_bad_message_is_refused(payload, cause):
    with pytest.raises(MessageError, match=cause):
        decode(payload)


@settings(max_examples=200, deadline=None, derandomize=True)
@given(st.lists(st.tuples(st.integers(0, len(encode(NEWS)) - 1), st.integers(0, 255)), max_size=4))
def test_no_damaged_message_stops_a_device(changes):
    payload = bytearray(encode(NEWS))
    for place, value in changes:
        payload[place] = value
    device = Placement("a", 1, PlainCounts(), 0)
    with contextlib.suppress(MessageError):
        device.receive("b", bytes(payload), 0)
    for item in "xy":
        device.request(item, 1, 0)
        device.offer(item, 1, 0)
    assert device.used_bytes == 1
    assert all(decode(answer) for _, answer in device.outgoing(0))


def test_the_table_of_neighbours_has_a_cap():
    device = Placement("a", 1, PlainCounts(), 0)
    for number in range(MAX_DEVICES + 50):
        device.receive(str(number), encode(NEWS._replace(tag=number)), 0)
    assert len({name for names, _ in device.outgoing(0) for name in names}) == MAX_DEVICES


@settings(max_examples=30, deadline=None, derandomize=True)
@given(st.lists(st.tuples(st.booleans(), st.integers(0, 3000), st.integers(0, 1500)), max_size=8))
def test_holdings_act_as_a_set(steps):
    holdings, expected = Holdings(), set()
    for adding, start, count in steps:
        keys = set(range(start, start + count))
        holdings.change(*((keys, ()) if adding else ((), keys)))
        expected = expected | keys if adding else expected - keys
        assert holdings.among(set(range(5000))) == set(holdings.keys()) == expected
        assert (start in holdings) == (start in expected)


def test_room_costs_more_the_more_is_needed():
    prices = quote(1000, 125, [(1.0, 125), (3.0, 750)])
    assert [prices.of_room(size) for size in (1, 125, 250, 500, 1000, 1001)] == [
        0,
        0,
        0.5,
        1.75,
        2.375,
        math.inf,
    ]
