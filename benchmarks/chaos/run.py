import random
import time
from collections import Counter
from contextlib import ExitStack

from benchmarks.chaos.faults import FAULTS, Scene, broker_restarted
from benchmarks.chaos.invariants import Watch
from benchmarks.chaos.rig import Rig
from controller.lab.hosts import Lab

MOST_AT_ONCE = 4
REPORT_EVERY = 100


def run_chaos(count: int, seed: int, offline_limit_s: float) -> tuple[Watch, Counter[str]]:
    """The seed fixes the faults and their order. Every kind comes once before any comes twice."""
    rng = random.Random(seed)
    plan = rng.sample(list(FAULTS), len(FAULTS)) + rng.choices(
        list(FAULTS), [odds for odds, _ in FAULTS.values()], k=count
    )
    plan = plan[:count]
    injected = Counter(fault.__name__.replace("_", " ") for fault in plan)
    with Lab() as lab:
        rig = Rig(lab, rng)
        watch, reported = Watch(rig, offline_limit_s), 0
        with watch.downloading(seed):
            while plan:
                with ExitStack() as overlapping:
                    taken: set[object] = set()
                    watch.doing = f"fault {count - len(plan) + 1}"
                    for _ in range(min(len(plan), rng.randint(1, MOST_AT_ONCE))):
                        fault, member = plan[0], rng.choice(rig.members)
                        parts = (
                            {fault}
                            if fault is broker_restarted
                            else {(member, part) for part in FAULTS[fault][1]}
                        )
                        if parts & taken:
                            break
                        taken |= parts
                        watch.doing += f", {plan.pop(0).__name__} on {member.name}"
                        overlapping.enter_context(
                            fault(Scene(rig, watch, member, random.Random(rng.random())))
                        )
                    time.sleep(rng.uniform(0, 0.6))
                    watch.review_all()
                if (done := count - len(plan)) >= reported + REPORT_EVERY:
                    reported = done - done % REPORT_EVERY
                    print(f"  {done} faults, {len(watch.violations)} violations", flush=True)
        watch.finish()
    return watch, injected
