import dataclasses
import functools
import itertools
import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agent.errors import UserError
from agent.formats.contacts import Contacts, read_contacts
from agent.formats.requests import read_named_requests, read_requests
from benchmarks.placement_workloads import hard_cases
from controller.caching.encounters import contact_changes
from controller.caching.simulator import SETTINGS, simulate
from models.demand.requests import Requests
from models.demand.synthetic import Workload, generate
from tests.support import CONTROLLER, run

FORMATS = Path(__file__).parents[2] / "formats"


def requests_of(items, devices=None):
    zeros = np.zeros(len(items), np.int64)
    return Requests(
        np.arange(len(items), dtype=float), np.array(devices or zeros), np.array(items), zeros + 1
    )


def graph(*pairs):
    return Contacts(np.zeros(len(pairs)), *np.array(pairs).T)


def typical(count, devices, **options):
    return generate(Workload(**options), count, devices, np.random.default_rng(5))


def test_lru_and_lfu_evict_by_their_rules():
    requests = requests_of([1, 1, 2, 3, 1, 2, 3, 1])
    assert simulate("lru", requests, 1, 2).origin_share == 1
    assert simulate("lfu", requests, 1, 2).origin_share == 0.5


def test_only_lru_local_ignores_neighbours():
    requests = requests_of([1, 1], devices=[0, 3])
    for policy in ("placement", "lru", "lfu", "belady"):
        assert simulate(policy, requests, 2, 1).peer_share == 1
    assert simulate("lru-local", requests, 2, 1).origin_share == 1
    assert simulate("lru", requests, 3, 1).local_share == 1


@settings(max_examples=50, deadline=None, derandomize=True)
@given(st.lists(st.integers(0, 4), min_size=1, max_size=12), st.integers(1, 3))
def test_belady_equals_an_exhaustive_search(items, capacity):
    @functools.cache
    def fewest(index, held):
        if index == len(items) or items[index] in held:
            return 0 if index == len(items) else fewest(index + 1, held)
        kept = itertools.combinations(held, min(len(held), capacity - 1))
        return 1 + min(fewest(index + 1, frozenset({*some, items[index]})) for some in kept)

    share = simulate("belady", requests_of(items), 1, capacity, measured_from=0).origin_share
    assert share * len(items) == pytest.approx(fewest(0, frozenset()))


def test_contacts_last_one_slot_and_the_file_repeats():
    contacts = Contacts(np.array([0.0, 20, 20, 80]), np.array([0, 4, 0, 2]), np.array([1, 0, 3, 1]))
    times_s = np.array([0.0, 25, 40, 99, 100])
    assert list(contact_changes(contacts, 3, times_s)) == [
        (0, [(0, 1)], []),
        (1, [], []),
        (2, [], [(0, 1)]),
        (3, [(1, 2)], []),
        (4, [(0, 1)], [(1, 2)]),
    ]
    assert all(not parted for _, _, parted in contact_changes(contacts, 3, times_s[:3], linger_s=20))


def test_placement_saves_a_fifth_of_lrus_origin_bytes():
    requests = typical(5000, 8)
    placement, lru, belady = (
        simulate(policy, requests, 8, 10**7) for policy in ("placement", "lru", "belady")
    )
    assert belady.origin_share < placement.origin_share < 0.8 * lru.origin_share
    assert placement.origin_share + placement.local_share + placement.peer_share == pytest.approx(1)
    assert placement.hand_off_share > 0 and placement.control_messages > 0


@pytest.mark.parametrize("name", ["scan", "sudden change", "working sets"])
@pytest.mark.parametrize("devices", [1, 4])
def test_placement_is_no_worse_than_lru_in_hard_cases(name, devices):
    requests = hard_cases(3000)[name]
    placement, lru = (simulate(policy, requests, devices, 50 * 10**5) for policy in ("placement", "lru"))
    assert placement.origin_share <= lru.origin_share + 0.002


def test_recency_protects_against_a_model_that_is_always_wrong():
    class Contrary:
        runs = 0

        def predict(self, features):
            return 1 / (1 + features[:, :2])

    requests = typical(3000, 1, size_spread=0)
    placement, lru = (
        simulate(policy, requests, 1, 25 * 10**6, model=Contrary()) for policy in ("placement", "lru")
    )
    assert placement.origin_share < lru.origin_share + 0.02


def test_the_pace_of_requests_changes_nothing():
    requests = typical(800, 4)
    slow = dataclasses.replace(requests, time_s=requests.time_s * 1e5)
    assert simulate("placement", requests, 4, 10**7) == simulate("placement", slow, 4, 10**7)


def test_control_messages_stay_under_one_percent_in_a_large_group():
    requests = typical(6000, 24, median_bytes=1e5, size_spread=0)
    assert 0.005 < simulate("counts", requests, 24, 10**6).control_share < 0.01


def test_holdings_go_stale_when_messages_cannot_be_paid_for():
    requests = typical(3000, 4)
    mute = dataclasses.replace(SETTINGS, control_share=0)
    assert (
        simulate("counts", requests, 4, 10**7, settings=mute).peer_share
        < simulate("counts", requests, 4, 10**7).peer_share / 2
    )


def test_two_hops_reach_further_than_one():
    requests, ring = typical(3000, 8), graph(*((a, (a + 1) % 8) for a in range(8)))
    one_hop = dataclasses.replace(SETTINGS, two_hop=False)
    near, far = (
        simulate("counts", requests, 8, 10**7, ring, settings=chosen) for chosen in (one_hop, SETTINGS)
    )
    assert far.origin_share < near.origin_share < simulate("lru", requests, 8, 10**7, ring).origin_share


def test_devices_that_never_meet_share_nothing():
    outcome = simulate("placement", typical(500, 2), 4, 10**7, graph((2, 3)))
    assert outcome.peer_share == outcome.hand_off_share == outcome.prefetch_share == 0


def test_the_order_of_rows_and_the_names_of_items_change_nothing(tmp_path):
    clean = read_requests(FORMATS / "requests.csv")
    header, *rows = (FORMATS / "requests.csv").read_text().replace(".whl", ".zip").splitlines()
    (tmp_path / "r.csv").write_text("\n".join([header, *reversed(rows)]))
    assert all(map(np.array_equal, vars(clean).values(), vars(read_requests(tmp_path / "r.csv")).values()))
    assert clean.device.tolist() == [0, 1, 2, 1, 0, 5] and clean.item.tolist() == [0, 0, 1, 1, 0, 0]
    assert read_contacts(FORMATS / "contacts.csv").b.tolist() == [1, 2, 1]


@pytest.mark.parametrize(
    ("row", "cause"),
    [("1,0,b,", "line 3: bytes is empty"), ("1,0,b,-5", "line 3: bytes"), ("1,,b,5", "line 3: device")],
)
def test_a_bad_row_is_named(tmp_path, row, cause):
    (tmp_path / "r.csv").write_text(f"time_s,device,item,bytes\n0,0,a,5\n{row}\n")
    with pytest.raises(UserError, match=cause):
        read_requests(tmp_path / "r.csv")


def test_a_name_is_the_same_device_in_both_files(tmp_path):
    (tmp_path / "r.csv").write_text("time_s,device,item\n0,pi,x\n1,10.0.0.2,x\n2,laptop,x\n")
    (tmp_path / "c.csv").write_text("time_s,a,b\n0,pi,guest\n")
    requests, clients = read_named_requests(tmp_path / "r.csv")
    contacts = read_contacts(tmp_path / "c.csv", clients)
    assert (requests.device.tolist(), *contacts.a, *contacts.b) == ([2, 0, 1], 2, 3)
    for path, names in ((tmp_path / "c.csv", []), (FORMATS / "contacts.csv", clients)):
        with pytest.raises(UserError, match="line 2"):
            read_contacts(path, names)


def test_the_command_reports_every_policy():
    command = CONTROLLER, "cache", FORMATS / "requests.csv", "--devices", 3, "--cache-bytes", 10**6
    policies = json.loads(run(*command, "--json").stdout)["policies"]
    assert list(policies) == ["placement", "lru", "lfu", "lru-local", "belady"]
    assert policies["placement"]["origin_share"] == 0 and policies["lru-local"]["origin_share"] == 0.6
    table = run(*command, "--contacts", FORMATS / "contacts.csv", "--policy", "lfu,lru-local").stdout
    assert "lfu" in table and "lru-local" in table and "belady" not in table
    failed = run(*command, "--contacts", FORMATS / "requests.csv")
    assert failed.returncode == 1 and failed.stderr.count("\n") == 1 and "lacks a, b" in failed.stderr
