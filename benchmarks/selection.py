"""The learner, from a cold start, against the rules and the bounds: in simulation and on real traces."""

import argparse
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np

from agent.config import Config
from agent.replay.session import read_all, replay_all
from agent.selection.registry import ABLATIONS
from agent.selection.settings import SelectionSettings
from benchmarks.figures import Figures
from controller.compare.run import Contest, run_policy
from controller.hetnet.scenario import Scenario, load_scenario
from controller.sweep import sweep
from radio_backends.replay import Recording

RULES = ("max-sinr", "wifi-first")
ELSEWHERE = ("healthy", "sparse", "vehicle", "crowd")
POOR_BROADCASTS = ("silent", "stale", "lying", "lying-full", "lying-noise")
HERD_SECONDS = 300
#: On a set this short, one start says little.
SHORT_SET_S, LATER_STARTS = 1000, 20
Means = dict[tuple[str, str], dict[str, float]]


def scenario_of(name: str) -> Scenario:
    base, _, lie = name.partition("-")
    return load_scenario(base).changed(broadcasts={"lie": lie}) if lie else load_scenario(base)


def simulate(seeds: range, few_seeds: range) -> Means:
    plan = [("hetnet", policy, seeds) for policy in ("central", "learner", *ABLATIONS, *RULES)]
    plan += [(name, policy, few_seeds) for name in ELSEWHERE for policy in ("learner", *RULES)]
    plan += [(name, "learner", few_seeds) for name in POOR_BROADCASTS]
    keys = [(name, policy, seed) for name, policy, its_seeds in plan for seed in its_seeds]
    runs = sweep(run_policy, [(scenario_of(name), *rest) for name, *rest in keys], title="simulating")
    groups = defaultdict(list)
    for (name, policy, seed), run in zip(keys, runs, strict=True):
        groups[name, policy].append(run.metrics)
        # Broadcasts mean nothing to the rules, so their runs in hetnet serve on the same seeds.
        if name == "hetnet" and policy in RULES and seed in few_seeds:
            for other in POOR_BROADCASTS:
                groups[other, policy].append(run.metrics)
    return {key: {m: np.mean([each[m] for each in group]) for m in group[0]} for key, group in groups.items()}


def largest_herd(seed: int) -> float:
    """The largest share of all devices that moved to one station in one second, by choice."""
    contest = Contest(load_scenario("crowd"), seed)
    world, selector = contest.world, contest.new_selector("learner")
    largest = 0
    for _ in range(HERD_SECONDS):
        seen = world.observe()
        links = selector.decide(seen).link
        by_choice = (links != seen.active) & selector.limits.allowed[np.arange(world.devices), seen.active]
        largest = max(largest, np.bincount(links[by_choice & (seen.active >= 0)], minlength=1).max())
        world.step(links)
    return largest / world.devices


def show_simulated(figures: Figures, means: Means) -> None:
    def against_rules(name: str, metric: str, **target: float) -> None:
        ours, better = means[name, "learner"], min if "at_most" in target else max
        rule = better(RULES, key=lambda rule: means[name, rule][metric])
        beside = f"{ours[metric]:.3g} against {rule}'s {means[name, rule][metric]:.3g}"
        beside += f"; {ours['switches_per_min']:.2f} switches/min" * (metric == "mbps")
        ratio = ours[metric] / means[name, rule][metric]
        figures.show(f"{name}: {metric} over the better rule's", ratio, "times", beside=beside, **target)

    ours, central = means["hetnet", "learner"], means["hetnet", "central"]
    beside = f"{ours['mbps']:.3g} against {central['mbps']:.3g}"
    figures.show(
        "hetnet: mbps of central's", 100 * ours["mbps"] / central["mbps"], "%", at_least=93, beside=beside
    )
    against_rules("hetnet", "mbps", at_least=1.4)
    against_rules("hetnet", "p5_mbps", at_least=1.6)
    against_rules("hetnet", "starved_s_per_h", at_most=0.05)
    figures.show("hetnet: switches", ours["switches_per_min"], "/min", at_most=1)
    for name in (*ELSEWHERE, *POOR_BROADCASTS):
        against_rules(name, "mbps", at_least=1)
    herd = 100 * largest_herd(seed=1)
    figures.show("crowd: most devices that chose one station in one second", herd, "%", at_most=5)
    for policy in ABLATIONS:
        theirs = means["hetnet", policy]
        figures.show(
            f"hetnet: mbps over {policy}'s",
            ours["mbps"] / theirs["mbps"],
            "times",
            at_least=1.01 if policy == "learner-no-broadcasts" else None,
            beside=f"{theirs['mbps']:.3g} Mbit/s, {theirs['starved_s_per_h']:.1f} starved s/h",
        )


def share_from(recordings: dict[Path, Recording], start_s: int) -> float:
    """The learner's percentage of the bound, when it starts this late."""
    cut = {
        path: replace(each, **{k: v[start_s:] for k, v in vars(each).items() if isinstance(v, np.ndarray)})
        for path, each in recordings.items()
    }
    scores = replay_all(cut, ["learner", "clairvoyant"], SelectionSettings()).scores()
    return float(100 * scores["learner"]["mbps"] / scores["clairvoyant"]["mbps"])


def show_traces(figures: Figures, folder: Path) -> None:
    ablations = [policy for policy in ABLATIONS if policy != "learner-no-broadcasts"]
    policies = ["learner", *ablations, "failover", "clairvoyant"]
    results = replay_all(read_all([folder], Config()), policies, SelectionSettings())
    scores = results.scores()
    ours, name = scores["learner"], folder.name
    for metric, peer, target in (
        ("mbps", "clairvoyant", {"at_least": 92}),
        ("starved_s_per_h", "failover", {"at_most": 50}),
    ):
        beside = f"{ours[metric]:.1f} against {scores[peer][metric]:.1f}"
        share = 100 * ours[metric] / max(scores[peer][metric], 1e-9)
        figures.show(f"{name}: {metric} of {peer}'s", share, "%", beside=beside, **target)
    if results.seconds < SHORT_SET_S:
        shares = [share_from(results.recordings, start_s) for start_s in range(LATER_STARTS)]
        beside = f"from {min(shares):.0f} to {max(shares):.0f}"
        figures.show(
            f"{name}: the same mbps, mean of {LATER_STARTS} starts", np.mean(shares), "%", beside=beside
        )
    figures.show(f"{name}: switches", ours["switches_per_min"], "/min", at_most=6)
    for policy in ablations:
        beside = f"{scores[policy]['mbps']:.1f} Mbit/s, {scores[policy]['switches_per_min']:.1f} switches/min"
        figures.show(
            f"{name}: mbps over {policy}'s", ours["mbps"] / scores[policy]["mbps"], "times", beside=beside
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="a folder with a set of traces in each traces/SET")
    parser.add_argument("--full", action="store_true", help="10 and 5 seeds instead of 3 and 1")
    options = parser.parse_args()
    seeds, few_seeds = (range(1, 11), range(1, 6)) if options.full else (range(1, 4), range(1, 2))
    figures = Figures(f"Link selection: hetnet on {len(seeds)} seeds, other scenarios on {len(few_seeds)}")
    show_simulated(figures, simulate(seeds, few_seeds))
    if options.data:
        for folder in sorted(filter(Path.is_dir, (options.data / "traces").iterdir())):
            show_traces(figures, folder)
    else:
        print("  real traces: not measured; give --data")
    figures.finish()


if __name__ == "__main__":
    main()
