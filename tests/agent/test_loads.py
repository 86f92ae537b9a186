import pytest
from hypothesis import given
from hypothesis import strategies as st

from agent.loads import MAX_STATIONS, Loads
from agent.mqtt import topics
from agent.mqtt.listener import LINGER_S, LoadListener
from radio_backends.contract import Health, Link, Rat, Sample
from radio_backends.load import StationLoad


class Subscriptions(dict):
    subscribe, unsubscribe = dict.__setitem__, dict.__delitem__


def sample(*, metered=False):
    return Sample((Link("a", "a", Rat.WIFI, Health.UP, metered=metered, station="ap/1"),), "a")


def test_figures_from_two_sources_merge_and_expire_apart():
    loads = Loads()
    loads.add(StationLoad(station="ap", airtime=0.5, valid_s=5), 0)
    loads.add(StationLoad(station="ap", offered_mbps=3, valid_s=60), 1)
    assert loads.current(["ap"], 5) == {"ap": StationLoad(station="ap", airtime=0.5, offered_mbps=3)}
    assert loads.current(["ap"], 6) == {"ap": StationLoad(station="ap", offered_mbps=3)}
    assert loads.current(["ap"], 62) == {}


def test_the_table_has_a_cap():
    loads, names = Loads(), [str(number) for number in range(2 * MAX_STATIONS)]
    for name in names:
        loads.add(StationLoad(station=name, devices=1), 0)
    assert list(loads.current(names, 0)) == names[MAX_STATIONS:]


@pytest.mark.parametrize(
    ("payload", "believed"),
    [
        (b'{"station": "ap/1", "airtime": 0.5, "added_later": 1}', True),
        (b'{"station": "another", "airtime": 0.5}', False),
        (b'{"station": "ap/1", "airtime": 7}', False),
        (b'{"station": "ap/1", "carried_mbps": NaN}', False),
        (b'{"station": "ap/1", "version": 2}', False),
        (b'{"station": "ap/1", "valid_s": 1e9}', False),
        (b'{"station": "ap/1"}' + b" " * 2000, False),
        (b"\xff", False),
    ],
    ids=range(8),
)
def test_only_sound_messages_are_believed(payload, believed):
    broker, loads = Subscriptions(), Loads()
    LoadListener(broker, loads, lambda: 0, costs_data=True).observe(sample(), 0)
    broker["rat/load/ap%2F1"]("rat/load/ap%2F1", payload)
    assert loads.count == believed


@pytest.mark.parametrize(("later", "at_s"), [(sample(metered=True), 1), (Sample((), None), LINGER_S + 1)])
def test_it_stops_listening_on_a_metered_link_and_out_of_reach(later, at_s):
    broker = Subscriptions()
    listener = LoadListener(broker, Loads(), lambda: 0, costs_data=True)
    listener.observe(sample(), 0)
    assert broker
    listener.observe(later, at_s)
    assert not broker


@given(st.text(min_size=1))
def test_any_name_is_one_plain_level_of_a_topic(name):
    topic = topics.status(name)
    assert topic.count("/") == 3
    assert not set(topic) & set("+#\0")
    assert topics.name_in(topic) == name
