import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from radio_backends.contract import Health
from radio_backends.netlink.allowance import BYTES_A_DAY, DAY_S, RESERVE_BYTES, Allowance
from radio_backends.netlink.evidence import ACQUIT, CONDEMN, Attempt, RoundTrip, condemned, tally
from radio_backends.netlink.trust import Trust


def attempt(target="a", *, answered):
    return Attempt(target, 0.01 if answered else 1.0, answered, 0.02, 0.12)


def is_condemned(loss, rng):
    attempts = []
    while len(attempts) < 48 and ACQUIT < tally(attempts).settled < CONDEMN:
        attempts.append(attempt(answered=rng.random() >= loss))
    return tally(attempts).settled >= CONDEMN


@pytest.mark.parametrize(("loss", "least", "most"), [(0.02, 0, 0), (0.3, 0.75, 1), (0.51, 0.97, 1)])
def test_rounds_tell_light_loss_from_heavy(loss, least, most):
    rng = random.Random(1)
    assert least <= sum(is_condemned(loss, rng) for _ in range(500)) / 500 <= most


def test_a_dead_target_is_not_held_against_a_link():
    attempts = [attempt(target, answered=target != "dead") for target in ["dead", "a", "b"] * 6]
    assert tally(attempts).settled <= ACQUIT


def test_only_a_link_that_carries_nothing_is_down():
    lost = [attempt(answered=False)] * 5
    assert condemned(lost, heard=False).health is Health.DOWN
    assert condemned(lost, heard=True).health is Health.DEGRADED
    assert condemned([*lost, attempt(answered=True)], heard=False).health is Health.DEGRADED


@given(st.floats(0.001, 0.8), st.floats(0, 0.3), st.randoms(use_true_random=True))
def test_the_deadline_follows_the_round_trip(rtt_s, jitter, rng):
    round_trip = RoundTrip.of([rtt_s])
    for _ in range(20):
        round_trip.add(rtt_s * (1 + rng.uniform(-jitter, jitter)))
    assert rtt_s < round_trip.limit_s(0.12) < 3 * rtt_s + 0.12


def test_probation_grows_with_each_failure_and_is_forgiven_after_good_service():
    trust, probations_s = Trust(), []
    for now_s in (0, 5, 10, 5000):
        trust.failed(now_s)
        trust.works(now_s + 1)
        probations_s.append(trust.probation_left_s(now_s + 1))
    assert probations_s == [10, 30, 90, 10]


@pytest.mark.parametrize("metered", [True, False])
def test_probes_are_capped_however_often_they_are_wanted(metered):
    allowance = Allowance(0)
    for now_s in range(0, DAY_S, 5):
        allowance.fill(now_s, allowance.spent_bytes, metered=metered)
        if allowance.permits(urgent=True):
            allowance.spend(3000)
    assert (
        BYTES_A_DAY[metered] < allowance.spent_bytes <= BYTES_A_DAY[metered] + RESERVE_BYTES[metered] + 3000
    )
