"""Every architecture's accuracy against its cost, which justifies the shipped one.

python -m benchmarks.models [--full [--data FOLDER]]
"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np

from agent.formats.requests import read_requests
from agent.training.assessment import assess
from benchmarks.figures import Figures
from controller.caching.simulator import simulate
from models.demand.examples import synthetic_examples
from models.demand.model import DemandModel, Predictor
from models.demand.requests import Requests
from models.training import ARCHITECTURES
from models.training.export import to_onnx
from models.training.loop import fit

DEVICES = 12
CATALOGUE_SHARE = 0.01
MAX_REQUESTS = 30_000
SEED = 1


def origin_share(policy: str, requests: Requests, model: Predictor | None = None) -> float:
    catalogue_bytes = requests.size_bytes[np.unique(requests.item, return_index=True)[1]].sum()
    return simulate(
        policy, requests, DEVICES, int(CATALOGUE_SHARE * catalogue_bytes), model=model
    ).origin_share


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="with --full, place its requests/*/requests.csv too")
    parser.add_argument("--full", action="store_true", help="five times the examples and updates")
    arguments = parser.parse_args()
    workloads, updates = (300, 2500) if arguments.full else (60, 500)
    training = synthetic_examples(SEED, workloads, 1000 * workloads)
    test = synthetic_examples(SEED + 1, 60, 60_000)
    files = (
        sorted(arguments.data.glob("requests/*/requests.csv")) if arguments.data and arguments.full else []
    )
    sets = {path.parent.name: read_requests(path)[:MAX_REQUESTS] for path in files}
    figures = Figures(f"Demand models: {updates:,} updates each, judged on other simulated workloads")
    for name, requests in sets.items():
        figures.show(f"no model (counts): origin bytes, {name}", 100 * origin_share("counts", requests), "%")
    assessments = {}
    for architecture in ARCHITECTURES:
        started_s = time.process_time()
        network = fit(architecture, training, seed=SEED, updates=updates)
        figures.show(f"{architecture}: training", time.process_time() - started_s, "CPU-s")
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "model.onnx")
            path.write_bytes(to_onnx(network, {}))
            model = DemandModel(path)
            assessments[architecture] = result = assess(model, test)
        figures.show(f"{architecture}: deviance", result.deviance, beside=f"caught {result.caught_share:.1%}")
        figures.show(f"{architecture}: scoring 1,000 items", result.ms_per_1000_items, "ms")
        figures.show(f"{architecture}: file", result.size_bytes / 1000, "kB", at_most=1000)
        for name, requests in sets.items():
            figures.show(
                f"{architecture}: origin bytes, {name}", 100 * origin_share("placement", requests, model), "%"
            )
    default = assessments[ARCHITECTURES[0]]
    best = min(assessments, key=lambda name: assessments[name].deviance)
    figures.show(
        "the default's deviance over the best's",
        default.deviance / assessments[best].deviance,
        at_most=1.03,
        beside=best,
    )
    figures.finish()


if __name__ == "__main__":
    main()
