import sys
from pathlib import Path

import numpy as np
import pytest

from agent.errors import UserError
from agent.selection.columns import MAX_NETWORKS
from agent.selection.reasons import Reason
from agent.state import read_learned
from radio_backends.contract import Health, Sample
from tests.agent.selection.bench import Bench, access_point, link
from tests.support import run


def taught(policy="learner"):
    bench = Bench(link("slow"), link("fast"), policy=policy)
    for second in range(100):
        for name in bench.links:
            bench.change(name, signal_dbm=-70 + 4 * np.sin(second / 5))
        bench.download(1, slow=3, fast=60)
    return bench


def expectations(bench):
    return {verdict.link: verdict.expected_mbps for verdict in bench.selector.explain()}


def test_states_are_found_within_thirty_ticks():
    bench = Bench(link("a"))
    for second in range(30):
        bench.change("a", signal_dbm=-60.0 - second)
        bench.download(1, a=10)
    assert bench.selector.counters()["states"] > 1
    assert bench.selector.counters()["q_updates"] > 20


def test_what_was_learned_survives_a_new_clock_and_new_names():
    before = taught()
    renamed = [link("eth9", network="fast", health=Health.UP), link("eth8", network="slow"), link("gone")]
    after = Bench(*renamed, active="gone")
    after.selector.restore(before.selector.snapshot())
    assert after.selector.counters() == before.selector.counters()
    after.now_s = 0
    after.change("gone", health=Health.DOWN)
    assert after.tick() == "eth9"
    assert after.selector.explain()[0].q > after.selector.explain()[1].q
    assert expectations(after)["eth9"] == pytest.approx(60, rel=0.3)


def test_the_first_version_of_the_stored_state_still_opens():
    bench = Bench(link("slow"), link("fast"))
    bench.selector.restore(read_learned(Path(__file__).parents[2] / "formats" / "selection-1.npz"))
    bench.tick()
    assert expectations(bench)["slow"] < expectations(bench)["fast"] == pytest.approx(60, rel=0.3)


@pytest.mark.parametrize("policy", ["learner", "paper-q"])
def test_any_damaged_entry_is_refused_and_changes_nothing(policy):
    snapshot, fresh = taught(policy).selector.snapshot(), Bench(link("a"), policy=policy).selector
    for name, array in snapshot.items():
        wrong = [array[None], np.zeros(array.shape, complex)]
        wrong += [np.full_like(array, np.nan)] if array.dtype.kind == "f" else []
        wrong += [np.full_like(array, -1)] if array.dtype.kind == "i" or name == "scale" else []
        for damaged in [
            *({**snapshot, name: x} for x in wrong),
            {k: v for k, v in snapshot.items() if k != name},
        ]:
            with pytest.raises(ValueError, match=r"\w"):
                fresh.restore(damaged)
    assert fresh.counters() == {"states": 1, "q_updates": 0}
    with pytest.raises(UserError, match="newer"):
        fresh.restore({**snapshot, "version": np.array(2)})


def test_the_link_that_was_really_used_gets_the_credit():
    bench = Bench(access_point("a"), access_point("b"))
    for _ in range(10):
        bench.active = "b"  # as when the firmware roams, or the agent only watches
        bench.tick(1, backlogged=True)
    assert bench.choice.link == "a"
    assert expectations(bench)["b"] < 2 < 10 < expectations(bench)["a"]


def test_a_burst_of_events_teaches_no_more_than_one_tick():
    bench = Bench(link("a"))
    bench.download(3, a=10)
    updates = bench.selector.counters()["q_updates"]
    for _ in range(50):
        bench.tick(0.1, backlogged=True, after_s=0.01)
    assert bench.selector.counters()["q_updates"] == updates


def test_a_pin_holds_until_its_link_dies_but_for_a_portal():
    bench = Bench(link("a"), link("b", metered=True))
    bench.selector.pin("b")
    assert (bench.tick(), bench.choice.reason) == ("b", Reason.PINNED)
    bench.change("b", health=Health.DOWN, problem="no carrier")
    assert bench.tick() == "a"
    assert bench.why()["b"] == "down: no carrier"
    bench.change("b", problem="captive portal")
    assert bench.tick() == "b"
    bench.change("b", health=Health.BARRED)
    assert bench.tick() == "a"


def test_a_refused_link_is_asked_for_ever_more_rarely():
    bench, asked_s = Bench(access_point("slow"), access_point("refuses")), []
    for second in range(100):
        if bench.tick(0.5, backlogged=True) == "refuses":
            bench.selector.refused("refuses")
            bench.active = "slow"
            asked_s.append(second)
    assert len(asked_s) >= 3
    assert (np.diff(asked_s, 2) > 0).all()
    assert "avoided" in bench.why()["refuses"]


def test_networks_without_end_fill_no_table_and_inherit_nothing():
    bench = Bench(link("home"))
    for number in range(2 * MAX_NETWORKS):
        bench.links = {x.name: x for x in (link("home"), access_point(f"ap{number}"))}
        bench.active = f"ap{number}"
        bench.selector.pin(bench.active)
        bench.idle(1)
        assert expectations(bench)[bench.active] > 10
        bench.download(2, **{bench.active: 1})
    networks = bench.selector.snapshot()["networks"]
    assert len(networks) == MAX_NETWORKS
    assert "home" in networks

    bench.links = {f"x{number}": link(f"x{number}") for number in range(500)}
    bench.active = "x499"
    assert bench.tick() == "x499"


def test_no_links_and_two_links_to_one_network():
    bench = Bench(link("a", network="lan", health=Health.DOWN), link("b", network="lan"))
    assert bench.selector.decide(Sample((), None), {}, 0).reason is Reason.NO_LINK
    assert bench.tick() == "b"


@pytest.mark.parametrize("figure", [np.nan, np.inf, -np.inf, -5.0, 0.0, 1e300])
def test_an_absurd_figure_from_a_backend_spoils_nothing(figure):
    names = ("signal_dbm", "sinr_db", "phy_mbps", "capacity_mbps", "rtt_ms", "switch_cost_s")
    bench = Bench(link("a", **dict.fromkeys(names, figure)), link("b"))
    with np.errstate(all="raise", under="ignore"):
        for _ in range(30):
            bench.active = "a"
            bench.tick(figure, backlogged=True)
    Bench(link("a")).selector.restore(bench.selector.snapshot())


def test_the_daemon_needs_no_heavy_library_to_select():
    check = "import sys, agent.selection.device; print({'sklearn', 'onnx', 'scipy'} & set(sys.modules))"
    assert run(sys.executable, "-c", check).stdout == "set()\n"
