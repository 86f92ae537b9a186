"""Device-steps per second of CPU, with the learner in the loop, beside mobile-env with no policy at all."""

import time

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.figures import Figures
from benchmarks.mobile_env_scenarios import SIZES, make_env
from controller.compare.run import run_policy
from controller.hetnet.scenario import load_scenario

REPEATS = 3
SCALING_S = 600


def ours(devices: int | None = None, duration_s: int | None = None) -> float:
    scenario = load_scenario("hetnet", devices=devices, duration_s=duration_s)
    start_s = time.process_time()
    run_policy(scenario, "learner", seed=1)
    return scenario.devices.count * scenario.duration_s / (time.process_time() - start_s)


def theirs(size: str) -> float:
    env, rng = make_env(size, seed=1), np.random.default_rng(1)
    start_s = time.process_time()
    while not env.time_is_up:
        env.step(rng.integers(env.NUM_STATIONS + 1, size=env.NUM_USERS))
    return float(env.NUM_USERS * env.time / (time.process_time() - start_s))


def main() -> None:
    figures = Figures("Simulator speed, on one core")
    # In turns, so that a busy spell of the machine slows both sides.
    *best, our_speed = np.max([[*map(theirs, SIZES), ours()] for _ in range(REPEATS)], axis=0).tolist()
    peers = dict(zip(SIZES, best, strict=True))
    for size, speed in peers.items():
        figures.show(f"mobile-env {size}, random actions", speed, "steps/s")
    figures.show("hetnet, 48 devices for an hour, learner", our_speed, "steps/s")
    figures.show(
        "against mobile-env large, the nearest in size", our_speed / peers["large"], "times", at_least=20
    )
    figures.show(
        "against mobile-env's fastest scenario", our_speed / max(peers.values()), "times", at_least=20
    )
    speeds = {devices: ours(devices, SCALING_S) for devices in (50, 500, 5000)}
    for devices, speed in speeds.items():
        figures.show(f"hetnet, {devices:,} devices for {SCALING_S} s, learner", speed, "steps/s")
    figures.show(
        "cost of a device-step, 5,000 devices over 500", speeds[500] / speeds[5000], "times", at_most=1.5
    )
    figures.finish()


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
