"""The learner against strongest signal, in mobile-env's own scenarios and by its own reward."""

import argparse
from typing import Any

import gymnasium
import numpy as np

from agent.selection.observation import NO_LINK, Ints, Observation
from agent.selection.policy import Setup
from agent.selection.selector import Selector
from benchmarks.figures import Figures
from controller.intervals import estimate
from controller.sweep import sweep
from radio_backends.contract import Health, Rat

SIZES = ("small", "medium", "large")
STRONGEST = "strongest signal"
#: mobile-env's rates have no unit. Its utility stops rising at this rate, which we read as Mbit/s of demand.
DEMAND_MBPS = 100.0


def make_env(size: str, seed: int) -> Any:
    env = gymnasium.make(f"mobile_env:mobile-{size}-central-v0", config={"seed": seed}).unwrapped
    env.reset()
    return env


class Adapter:
    """mobile-env as observations and links. A device holds one station at a time, and handovers are free."""

    def __init__(self, env: Any) -> None:
        self.env = env
        self._devices, self._stations = list(env.users.values()), list(env.stations.values())
        self._active = np.full(len(self._devices), NO_LINK)
        self._mbps = np.zeros(len(self._devices))

    def observe(self) -> Observation:
        channel, seen = self.env.channel, Observation.blank(len(self._devices), len(self._stations))
        seen.now_s, seen.active, seen.throughput_mbps = self.env.time, self._active, self._mbps
        seen.backlogged, seen.rat[:] = self._mbps < DEMAND_MBPS, Rat.CELLULAR
        for column, station in enumerate(self._stations):
            members = self._active == column
            wanting = self._mbps[members & seen.backlogged]
            for row, device in enumerate(self._devices):
                snr, link = channel.snr(station, device), (row, column)
                if snr > device.snr_threshold:
                    seen.health[link], seen.sinr_db[link] = Health.UP, 10 * np.log10(snr)
                    seen.phy_mbps[link] = channel.datarate(station, device, snr)
                    # mobile-env's stations broadcast how many devices they serve, and how well.
                    seen.load_devices[link], seen.load_airtime[link] = members.sum(), members.any()
                    seen.load_offered_mbps[link] = wanting.mean() if wanting.size else np.nan
        return seen

    def step(self, links: Ints) -> float:
        actions = []
        for device, link in zip(self._devices, links, strict=True):
            for column, station in enumerate(self._stations):
                if column != link:
                    self.env.connections[station].discard(device)
            held = link == NO_LINK or device in self.env.connections[self._stations[link]]
            actions.append(0 if held else link + 1)  # an action toggles a connection
        reward = self.env.step(actions)[1]
        self._active = links
        self._mbps = np.minimum([self.env.macro[device] for device in self._devices], DEMAND_MBPS)
        return float(reward)


def episode(size: str, policy: str, seed: int) -> float:
    """The mean reward of one episode, from a cold start."""
    world = Adapter(make_env(size, seed))
    setup = Setup(world.env.NUM_USERS, world.env.NUM_STATIONS, np.random.default_rng(seed))
    selector = None if policy == STRONGEST else Selector(policy, setup)
    rewards = []
    while not world.env.time_is_up:
        seen = world.observe()
        # With free handovers the rule does best without the hysteresis of max-sinr.
        links = selector.decide(seen).link if selector else np.nan_to_num(seen.phy_mbps).argmax(axis=1)
        rewards.append(world.step(links))
    return float(np.mean(rewards))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--full", action="store_true", help="40 episodes of each scenario instead of 6")
    # Spaced out, as mobile-env also uses the five numbers after its seed.
    seeds = range(1000, 1400 if parser.parse_args().full else 1060, 10)
    figures = Figures(
        f"mobile-env's scenarios: mean utility from -1 to 1, {len(seeds)} episodes of 100 steps"
    )
    for size in SIZES:
        jobs = [(size, policy, seed) for policy in ("learner", STRONGEST) for seed in seeds]
        ours, theirs = np.reshape(sweep(episode, jobs, title=size), (2, -1))
        gain = estimate(ours - theirs)
        beside = f"±{gain.ci95:.3f}; learner {ours.mean():.3f}, {STRONGEST} {theirs.mean():.3f}"
        figures.show(f"{size}: learner less {STRONGEST}", gain.mean, at_least=0, beside=beside)
    figures.finish()


if __name__ == "__main__":
    main()
