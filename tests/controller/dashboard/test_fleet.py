import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from controller.dashboard.fleet import MAX_DEVICES, REPORTS_CHARTED, Fleet
from controller.dashboard.reports import MAX_REPORT_BYTES
from tests.controller.dashboard.client import report

JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=6,
)


def test_a_device_is_named_by_its_topic_and_simulated_ones_are_kept_apart():
    fleet = Fleet()
    fleet.hear("pi", report(name="somebody else", extra="dropped"), 0)
    fleet.hear("agent-1", report(backend="simulated"), 0)
    [row] = fleet.real_devices(1)
    assert (row["name"], row["saved_bytes"], row["metered_bytes"]) == ("pi", 44_000_000, 7_500_000)
    assert "extra" not in fleet.details("pi", 1)
    assert fleet.details("agent-1", 1)["link"] == "eth0"


def test_a_device_on_a_metered_link_reports_seldom_and_is_not_silent_for_that():
    fleet = Fleet()
    fleet.hear("free", report(), 0)
    fleet.hear("paying", report(metered=True), 0)
    conditions = [[row["condition"] for row in fleet.real_devices(now_s)] for now_s in (10, 310, 2000)]
    assert conditions == [["up", "up"], ["silent", "up"], ["silent", "silent"]]


def test_newcomers_displace_only_the_silent_and_history_is_bounded():
    fleet = Fleet()
    for number in range(MAX_DEVICES + 1):
        fleet.hear(str(number), report(), 0)
    assert (len(fleet.real_devices(0)), fleet.refused) == (MAX_DEVICES, 1)
    for _ in range(2 * REPORTS_CHARTED):
        fleet.hear("0", report(), 100)
    fleet.hear("newcomer", report(), 100)
    assert [bool(fleet.details(name, 100)) for name in ("0", "1", "newcomer")] == [True, False, True]
    assert len(fleet.details("0", 100)["history"]) == REPORTS_CHARTED


@pytest.mark.parametrize(
    "payload",
    [
        b"",
        b"\xff",
        b"[" * 5000,
        report(version=2),
        report(problem="x" * MAX_REPORT_BYTES),
        report(health="?"),
    ],
    ids=["empty", "binary", "nested", "newer", "large", "unknown health"],
)
def test_a_bad_report_leaves_the_last_good_one(payload):
    fleet = Fleet()
    fleet.hear("pi", report(), 0)
    fleet.hear("pi", payload, 9)
    assert (fleet.refused, fleet.details("pi", 9)["heard_s_ago"]) == (1, 9)


@given(st.sampled_from(["link", "throughput_mbps", "links", "switches", "services", "learned"]), JSON)
def test_whatever_is_accepted_can_be_shown(key, value):
    fleet = Fleet()
    fleet.hear("pi", json.dumps(json.loads(report()) | {key: value}).encode(), 0)
    shown = json.dumps([fleet.real_devices(0), fleet.details("pi", 0)], allow_nan=False)
    assert ('"pi"' in shown) != bool(fleet.refused)
