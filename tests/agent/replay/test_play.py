import itertools
from dataclasses import replace

import numpy as np
import pytest

from agent.replay.play import play
from agent.replay.score import carried_mbps, score
from agent.selection.device import DeviceSelector
from agent.selection.registry import POLICIES
from agent.selection.settings import SelectionSettings
from radio_backends.contract import Rat
from radio_backends.replay import Recording, ReplayBackend

every_policy = pytest.mark.parametrize("policy", POLICIES)


def recording_of(mbps, **figures):
    mbps = np.array(mbps, float)
    seconds, links = mbps.shape
    plain = {"metered": (False,) * links} | dict.fromkeys(["signal_dbm", "sinr_db", "rtt_ms"], mbps * np.nan)
    return Recording(
        links=tuple("abcd"[:links]),
        rats=(Rat.WIFI,) * links,
        time_s=np.arange(seconds, dtype=float),
        present=np.ones(mbps.shape, bool),
        throughput_mbps=mbps,
        **plain | figures,
    )


def drive(seed, seconds=150):
    """Past three access points, of which the loudest is not the fastest."""
    rng = np.random.default_rng(seed)
    signal_dbm = -68 + 14 * np.sin(np.arange(seconds)[:, None] / 12 + rng.uniform(0, 6, 3))
    mbps = np.maximum(signal_dbm + 80, 0) * [0.2, 1, 3] * rng.lognormal(0, 0.2, signal_dbm.shape)
    return recording_of(
        mbps, signal_dbm=signal_dbm + np.array([8, 0, -4]), rtt_ms=rng.uniform(5, 300, mbps.shape)
    )


def links_of(recording, policy, **settings):
    return play(recording, SelectionSettings(policy=policy, **settings), one_order=True).links[:, 0]


def score_of(recording, policy):
    return score([(recording, play(recording, SelectionSettings(policy=policy)).links)])


@every_policy
@pytest.mark.parametrize("cut", [0, 1, 80])
def test_no_decision_depends_on_the_future(policy, cut):
    one, other = drive(1), drive(2)
    names = ("throughput_mbps", "signal_dbm", "rtt_ms")
    spliced = replace(one, **{x: np.vstack([getattr(one, x)[:cut], getattr(other, x)[cut:]]) for x in names})
    assert (links_of(one, policy)[: cut + 1] == links_of(spliced, policy)[: cut + 1]).all()


@pytest.mark.parametrize("policy", [*POLICIES, "clairvoyant"])
def test_only_the_clairvoyant_sees_what_an_unused_link_carries(policy):
    recording = drive(3)
    links = links_of(recording, policy)
    unused = (links[:, None] != np.arange(3)) & (recording.throughput_mbps >= 0.01)
    other = np.random.default_rng(0).uniform(0.01, 900, unused.shape)
    changed = replace(
        recording,
        throughput_mbps=np.where(unused, other, recording.throughput_mbps),
        rtt_ms=np.where(unused, other, recording.rtt_ms),
    )
    assert (links_of(changed, policy) == links).all() == (policy != "clairvoyant")


@pytest.mark.parametrize("seed", range(3))
def test_the_clairvoyant_equals_brute_force(seed):
    recording = recording_of(np.random.default_rng(seed).uniform(5, 10, (7, 3)))
    every_way = np.array(list(itertools.product(range(3), repeat=7))).T
    assert score_of(recording, "clairvoyant")["mbps"] == pytest.approx(
        carried_mbps(recording, every_way).mean(axis=0).max()
    )


def test_scores_pool_seconds_and_charge_for_switches():
    short, long = recording_of([[10, 20], [10, 20]]), recording_of([[0.5, 0]] * 4)
    pooled = score([(short, np.array([[0], [1]])), (long, np.zeros((4, 1), int))])
    assert pooled["mbps"] == pytest.approx((10 + 14 + 4 * 0.5) / 6)
    assert (pooled["switches_per_min"], pooled["starved_s_per_h"]) == pytest.approx((10, 2400))


def test_failover_is_the_mean_over_orders():
    assert score_of(recording_of([[3, 6, 30]] * 5), "failover")["mbps"] == pytest.approx(13)


@pytest.mark.parametrize("policy", [*POLICIES, "clairvoyant"])
def test_unknown_throughput_is_never_scored_as_zero(policy):
    scored = score_of(recording_of([[np.nan, 8]] * 60), policy)
    assert scored["mbps"] is None or scored["mbps"] >= 8 * 0.7
    assert not scored["starved_s_per_h"]
    assert (scored["unknown_share"] > 0) == (policy not in ("clairvoyant", "max-sinr", "wifi-first"))


@pytest.mark.parametrize("policy", [*POLICIES, "clairvoyant"])
def test_a_metered_link_only_stands_in(policy):
    mbps = np.array([[90, 3]] * 160, float)
    mbps[20:120, 1] = 0
    links = links_of(recording_of(mbps, metered=(True, False)), policy)
    assert (links[:20] == 1).all()
    assert (links[80:120] == 0).all()
    assert (links[155:] == 1).all()


def test_the_learner_beats_the_rules_on_a_drive():
    mbps = {policy: score_of(drive(4, seconds=600), policy)["mbps"] for policy in [*POLICIES, "clairvoyant"]}
    assert sorted(mbps, key=mbps.get)[-2:] == ["learner", "clairvoyant"]
    assert mbps["learner"] > 0.88 * mbps["clairvoyant"]


async def test_the_daemons_path_through_the_backend_decides_as_replay_does():
    recording, chosen = drive(5), []
    selector = DeviceSelector(SelectionSettings(), np.random.default_rng(0))
    async with ReplayBackend(recording) as backend:
        for _ in recording.time_s:
            if job := selector.refit_job(backend.now_s()):
                selector.adopt(job())
            chosen.append(selector.decide(await backend.sample(), {}, backend.now_s()).link)
            await backend.select(chosen[-1])
            await backend.wait(0)
    assert chosen == [recording.links[column] for column in links_of(recording, "learner")]
    assert len(set(chosen)) == 3
