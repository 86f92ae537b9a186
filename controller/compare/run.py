"""One policy on one world."""

from dataclasses import dataclass

import numpy as np

from agent.selection.observation import Floats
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


def run_policy(
    scenario: Scenario, policy: str, seed: int, profile: str = "balanced", record: bool = False
) -> Run:
    world, rng = World(scenario, seed), np.random.default_rng(seed)
    setup = Setup(world.devices, len(world.link_names), rng, PROFILES[profile])
    selector = None if policy == CENTRAL else Selector(policy, setup)
    metrics = Metrics(world.devices)
    recording = Recording(world) if record else None
    for _ in range(scenario.duration_s):
        at_m, backhaul_mbps = world.positions_m, world.backhaul_mbps
        metrics.add(world.step(selector.decide(world.observe()).link if selector else plan(world, rng)))
        if recording:
            recording.add(at_m, backhaul_mbps == 0, world)
    fault = selector.fault if selector else None
    return Run(policy, seed, metrics.summary(), metrics.device_mbps(), fault, recording)
