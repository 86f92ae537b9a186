import numpy as np

from agent.selection.observation import Observation
from agent.selection.policy import Setup
from agent.selection.profiles import PROFILES, Profile
from agent.selection.selector import Selector
from radio_backends.contract import Health, Rat


class Device:
    def __init__(self, policy, links, profile=PROFILES["balanced"]):
        self.selector = Selector(policy, Setup(1, links, np.random.default_rng(0), profile))
        self.seen = Observation.blank(1, links)
        self.seen.health[:] = Health.UP

    def step(self, **figures):
        for name, value in figures.items():
            getattr(self.seen, name)[:] = value
        self.seen.active = self.selector.decide(self.seen).link
        self.seen.now_s += 1
        return self.seen.active[0]


def test_max_sinr_moves_for_five_decibels_and_ignores_a_dead_uplink():
    device = Device("max-sinr", 2)
    assert [device.step(sinr_db=[10, rival]) for rival in (9, 14, 16, 6, 4)] == [0, 0, 1, 1, 0]
    assert device.step(health=[Health.DOWN, Health.UP], phy_mbps=20) == 0


def test_wifi_first_joins_roams_leaves_and_bans_as_phones_do():
    device = Device("wifi-first", 3)
    device.seen.rat[:], device.seen.phy_mbps[:] = [Rat.CELLULAR, Rat.WIFI, Rat.WIFI], 20
    walk = [(-76, -90), (-74, -90), (-69, -50), (-71, -64), (-71, -62), (-90, -81), (-90, -83), (-60, -90)]
    assert [device.step(signal_dbm=[-60, *wifi]) for wifi in walk] == [0, 1, 1, 1, 2, 2, 0, 1]
    used = [device.step(backlogged=True, throughput_mbps=0) for _ in range(306)]
    assert used == [1] * 4 + [0] * 300 + [1] * 2


def test_failover_takes_five_probes_ten_seconds_apart_each_way():
    device = Device("failover", 2)
    device.step()
    assert [device.step(health=[Health.DOWN, Health.UP]) for _ in range(50)].index(1) == 40
    assert [device.step(health=Health.UP) for _ in range(50)].index(0) == 40


def test_paper_q_learns_the_better_link_and_keeps_exploring():
    device, mbps = Device("paper-q", 2, Profile(1, 0, 0)), [5, 40]
    used = [device.step(throughput_mbps=mbps[device.seen.active[0]], sinr_db=[20, 10]) for _ in range(1500)]
    assert 0.9 < np.mean(used[-500:]) < 0.99
    # Q settles at reward / (1 − γ).
    assert np.isclose(device.selector.policy.table.q.max(), 0.040 / 0.3, rtol=0.02)
