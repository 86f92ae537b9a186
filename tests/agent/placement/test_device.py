import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agent.placement.decision import HandOff
from agent.placement.device import Placement
from agent.placement.messages import MAX_MESSAGE_BYTES, decode
from agent.placement.settings import PlacementSettings
from agent.placement.shelf import MAX_CANDIDATES
from models.demand.model import DemandModel, PlainCounts


class Group:
    """Devices joined by a transport that can lose messages."""

    def __init__(self, capacities, pairs=None, **options):
        self.devices = {
            name: Placement(name, capacity, PlainCounts(), 0, PlacementSettings(**options))
            for name, capacity in capacities.items()
        }
        self.now_s = 0
        for a, b in pairs or [(a, b) for a in capacities for b in capacities if a < b]:
            self.meet(a, b)
        self.settle()

    def __getitem__(self, name):
        return self.devices[name]

    def meet(self, a, b):
        self[a].meet(b, self.now_s)
        self[b].meet(a, self.now_s)

    def exchange(self, lose=lambda payload: False):
        self.now_s += 3600
        sent = []
        for name, device in self.devices.items():
            for recipients, payload in device.outgoing(self.now_s):
                sent.append(payload)
                for recipient in recipients:
                    if not lose(payload):
                        self[recipient].receive(name, payload, self.now_s)
        return sent

    def settle(self):
        assert any(not self.exchange() for _ in range(10)), "the gossip never ends"


def fetch(device, item, size_bytes=1, times=1):
    for _ in range(times):
        device.request(item, size_bytes, 0)
    return device.offer(item, size_bytes, 0)


def test_everything_is_kept_while_there_is_room():
    device = Placement("a", 10, PlainCounts(), 0)
    assert fetch(device, "x", 6).keep and fetch(device, "y", 4).keep and fetch(device, "empty", 0).keep
    assert device.used_bytes == 10
    assert not fetch(device, "huge", 11, times=9).keep
    assert set(device.held) == {"x", "y", "empty"}


def test_only_a_more_popular_item_displaces_another():
    device = Placement("a", 2, PlainCounts(), 0)
    for item, times in (("hot", 9), ("warm", 3)):
        fetch(device, item)
        fetch(device, item, times=times)
    assert not fetch(device, "once").keep
    assert fetch(device, "rising", times=6).evict == ["warm"]


def test_small_victims_stay_when_a_large_one_makes_room_enough():
    device = Placement("a", 101, PlainCounts(), 0)
    device.restore({"small": 1, "large": 100}, ["small", "large", "large"])
    assert fetch(device, "new", 50, times=5).evict == ["large"]


def test_a_duplicate_goes_before_a_less_popular_only_copy():
    group = Group({"a": 2, "b": 1})
    fetch(group["b"], "shared", times=9)
    group["a"].restore({"shared": 1, "rare": 1}, ["shared"] * 5 + ["rare"])
    group.settle()
    assert group["a"].holders("shared") == ["b"]
    assert fetch(group["a"], "new").evict == ["shared"]


def test_what_does_not_fit_is_handed_to_a_neighbour_with_room_for_it():
    group = Group({"a": 10, "full": 100, "roomy": 100, "tiny": 5})
    fetch(group["full"], "hot", 100, times=20)
    fetch(group["full"], "other", 100)
    group.settle()
    assert fetch(group["a"], "x", 50).hand_offs == [HandOff("x", 50, "roomy")]
    assert group["roomy"].offer_hand_off("x", 50, "a", 0).keep
    assert not group["roomy"].offer_hand_off("x", 50, "a", 0).keep
    assert not group["full"].offer_hand_off("x", 50, "a", 0).keep


def test_the_taker_hears_of_the_request_before_the_hand_off():
    group = Group({"a": 1, "b": 100})
    assert fetch(group["a"], "x", 50).hand_offs == [HandOff("x", 50, "b")]
    ((recipients, payload),) = group["a"].outgoing(group.now_s)
    assert recipients == ["b"] and len(decode(payload).requests[0].marks) == 1


def test_a_device_knows_only_what_it_was_told():
    group = Group({"a": 5, "b": 5})
    fetch(group["a"], "x")
    assert group["b"].holders("x") == []
    group.settle()
    group["a"].forget("x")
    assert group["b"].holders("x") == ["a"]
    group["b"].missing("a", "x")
    assert group["b"].holders("x") == []


def test_a_neighbour_that_left_is_no_holder_until_it_returns():
    group = Group({"a": 5, "b": 5})
    fetch(group["a"], "x")
    group.settle()
    group["b"].leave("a", 0)
    assert group["b"].holders("x") == []
    group["b"].meet("a", 0)
    assert group["b"].holders("x") == ["a"]


def test_a_restarted_device_is_told_everything_again():
    group = Group({"a": 5, "b": 5})
    fetch(group["a"], "x")
    fetch(group["b"], "lost")
    group.settle()
    group.devices["b"] = Placement("b", 5, PlainCounts(), group.now_s)
    group["b"].meet("a", group.now_s)
    group.settle()
    assert group["b"].holders("x") == ["a"]
    assert group["a"].holders("lost") == []


def test_a_large_snapshot_survives_the_loss_of_a_part():
    group = Group({"a": 10**6, "b": 5})
    items = [f"{number:064x}" for number in range(20_000)]
    assert group["a"].restore(dict.fromkeys(items, 1)) == []
    losses = iter([False, True])
    sent = group.exchange(lambda payload: next(losses, False))
    assert len(sent) > 2 and max(map(len, sent)) <= MAX_MESSAGE_BYTES
    assert not all(group["b"].holders(item) for item in items[::50])
    group.settle()
    assert all(group["b"].holders(item) for item in items[::50])
    group["a"].forget(items[0])
    group.settle()
    assert group["b"].holders(items[0]) == []


def test_restoring_into_a_smaller_cache_drops_the_oldest():
    device = Placement("a", 5, PlainCounts(), 0)
    assert device.restore({"old": 3, "middle": 2, "new": 3}) == ["old"]
    assert device.used_bytes == 5


def test_only_a_neighbour_that_reaches_further_is_a_relay():
    assert list(Group(dict.fromkeys("abc", 5))["a"].relays()) == []
    line = [("a", "b"), ("b", "c"), ("a", "d")]
    assert list(Group(dict.fromkeys("abcd", 5), line)["a"].relays()) == ["b"]
    assert list(Group(dict.fromkeys("abcd", 5), line, two_hop=False)["a"].relays()) == []


@pytest.mark.parametrize(("share", "copied"), [(1, True), (0.01, False)])
def test_prefetch_stays_within_its_budget(share, copied):
    group = Group(dict.fromkeys("abc", 1000), [("a", "b"), ("b", "c")], prefetch_share=share)
    fetch(group["b"], "hot", 100, times=16)
    group.settle()
    fetch(group["a"], "own", 100, times=8)
    group.settle()
    assert HandOff("hot", 100, "a") in group["b"].copies()
    assert group["a"].offer_hand_off("hot", 100, "b", 0).keep == copied
    assert group["b"].holds("hot") and group["a"].holders("hot") == ["b"]


def test_an_offer_scores_few_items_however_many_are_held():
    class Counting(PlainCounts):
        rows = 0

        def predict(self, features):
            self.rows += len(features)
            return super().predict(features)

    model = Counting()
    device = Placement("a", 50_000, model, 0)
    device.restore({str(number): 1 for number in range(50_000)})
    assert fetch(device, "new").evict == ["0"]
    assert 0 < model.rows < 100


@pytest.mark.parametrize("requests", [1, 9])
def test_room_for_a_large_item_is_made_in_instalments_or_not_at_all(requests):
    small = [str(number) for number in range(4000)]
    device = Placement("a", len(small), PlainCounts(), 0)
    device.restore(dict.fromkeys(small, 1), small * 3)
    for _ in range(requests):
        device.request("large", 3000, 0)
    decisions = list(device.instalments("large", 3000))
    evicted = [len(decision.evict) for decision in decisions]
    assert decisions[-1].keep == device.holds("large") == (requests == 9)
    assert sum(evicted) == (3000 if requests == 9 else 0) and max(evicted) <= MAX_CANDIDATES


@pytest.fixture(scope="module")
def model():
    return DemandModel()


@settings(max_examples=25, deadline=None, derandomize=True)
@given(seed=st.integers(0, 10**6), capacity=st.integers(0, 300), loss=st.sampled_from([0, 0.3]))
def test_the_books_match_the_decisions_and_holdings_converge(model, seed, capacity, loss):
    rng = random.Random(seed)
    group = Group(dict.fromkeys("abc", capacity))
    group.devices["c"] = Placement("c", capacity, model, 1)
    group.meet("a", "c")
    group.meet("b", "c")
    stored = {name: {} for name in "abc"}

    def carry_out(name, item, size_bytes, decision):
        for victim in decision.evict:
            del stored[name][victim]
        if decision.keep:
            stored[name][item] = size_bytes
        assert stored[name] == group[name].held
        assert sum(stored[name].values()) == group[name].used_bytes <= capacity

    for _ in range(150):
        name, number = rng.choice("abc"), int(rng.paretovariate(0.5)) % 60
        item, size_bytes = str(number), number * 7 % 90
        decision = fetch(group[name], item, size_bytes)
        carry_out(name, item, size_bytes, decision)
        for moved, moved_bytes, taker in decision.hand_offs:
            assert moved in [*decision.evict, item] and moved not in stored[name]
            carry_out(taker, moved, moved_bytes, group[taker].offer_hand_off(moved, moved_bytes, name, 0))
        group.exchange(lambda payload: rng.random() < loss)
    for name in "abc":
        fetch(group[name], f"last of {name}", 0)
    group.settle()
    for item in map(str, range(60)):
        assert set(group["a"].holders(item)) == {name for name in "bc" if item in stored[name]}
