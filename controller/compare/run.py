"""One policy on one world."""

from dataclasses import dataclass

import numpy as np

from agent.selection.observation import Floats, Ints
from agent.selection.policy import Setup
from agent.selection.profiles import PROFILES
from agent.selection.selector import Selector
from controller.compare.central import plan
from controller.compare.recording import Recording
from controller.hetnet.metrics import Metrics
from controller.hetnet.scenario import Scenario
from controller.hetnet.world import World

CENTRAL = "central"


@dataclass(frozen=True)
class Run:
    policy: str
    seed: int
    metrics: dict[str, float]
    device_mbps: Floats
    fault: str | None  # the last one of a user's policy
    recording: Recording | None


class Contest:
    """A world, and the tally of the choices that are made in it."""

    def __init__(self, scenario: Scenario, seed: int) -> None:
        self.world, self.rng = World(scenario, seed), np.random.default_rng(seed)
        self.metrics = Metrics(self.world.devices)

    def new_selector(self, policy: str, profile: str = "balanced") -> Selector:
        return Selector(
            policy, Setup(self.world.devices, len(self.world.link_names), self.rng, PROFILES[profile])
        )

    def play(self, links: Ints) -> None:
        self.metrics.add(self.world.step(links))


def run_policy(
    scenario: Scenario, policy: str, seed: int, profile: str = "balanced", record: bool = False
) -> Run:
    contest = Contest(scenario, seed)
    world, metrics = contest.world, contest.metrics
    selector = None if policy == CENTRAL else contest.new_selector(policy, profile)
    recording = Recording(world) if record else None
    for _ in range(scenario.duration_s):
        at_m, backhaul_mbps = world.positions_m, world.backhaul_mbps
        contest.play(selector.decide(world.observe()).link if selector else plan(world, contest.rng))
        if recording:
            recording.add(at_m, backhaul_mbps == 0, world)
    fault = selector.fault if selector else None
    return Run(policy, seed, metrics.summary(), metrics.device_mbps(), fault, recording)
