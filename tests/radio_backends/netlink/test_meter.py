import pytest

from radio_backends.netlink.counters import Counters
from radio_backends.netlink.meter import Meter


@pytest.mark.parametrize(("every_steps", "sustained"), [(1, True), (3, True), (25, False)])
def test_a_burst_each_round_trip_is_sustained_and_one_each_second_is_not(every_steps, sustained):
    meter = Meter()
    for step in range(100):  # 0.7 Mbit/s, in steps of 40 ms
        received_bytes = 3500 * (step - step % every_steps)
        meter.update(0.04 * step, Counters(received_bytes, step, 0, 0), patience_s=0.1)
    assert meter.is_sustained() is sustained
