"""One training run: learn, export, and judge the exported file beside the model in use."""

import json
import tempfile
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path

from rich.console import Console
from rich.progress import Progress

from agent.console import printable
from agent.storage import write_atomically
from agent.text import byte_count, columns
from agent.training.assessment import Assessment, assess
from agent.training.lessons import Lessons
from models.demand.examples import Examples
from models.demand.model import DemandModel


@dataclass(frozen=True)
class Recipe:
    architecture: str
    seed: int
    updates: int


@dataclass(frozen=True)
class Report:
    recipe: Recipe
    examples: int
    judged_on: str
    trained: Assessment
    in_use: Assessment
    better: bool
    written: str | None

    def text(self) -> str:
        rows = [("model", "deviance", "caught", "ms per 1,000 items", "size")] + [
            (
                name,
                f"{a.deviance:.4f}",
                f"{a.caught_share:.1%}",
                f"{a.ms_per_1000_items:.2f}",
                byte_count(a.size_bytes),
            )
            for name, a in ((f"new ({self.recipe.architecture})", self.trained), ("in use", self.in_use))
        ]
        verdict = "predicts better" if self.better else "is no better"
        if not self.written:
            outcome = "The model in use stays as it was."
        elif self.better:
            outcome = f"To use it, set model = {json.dumps(self.written)} under [cache] in the config."
        else:
            outcome = f"It is in {printable(self.written)}."
        return (
            f"Learned from {self.examples:,} examples; judged on {self.judged_on}.\n\n"
            f"{columns(rows, figures=True)}\n\n"
            "Lower deviance is better. Caught: demand for the items ranked highest, against foresight's.\n"
            f"The new model {verdict}. {outcome}"
        )


def train(
    prepare: Callable[[], Lessons], recipe: Recipe, in_use: DemandModel, output: Path, *, protect: bool
) -> Report:
    """With `protect`, the output is written only if the new model is better."""
    console = Console(stderr=True)
    with Progress(console=console) as progress:
        task = progress.add_task("", total=recipe.updates)

        def stage(description: str) -> None:
            progress.update(task, description=description)
            if not console.is_terminal:
                console.print(description)

        stage("Making examples")
        lessons = prepare()
        stage(f"Training {recipe.architecture}")
        # Bad input is reported before the seconds that torch takes to load.
        from models.training.export import to_onnx
        from models.training.loop import fit

        network = fit(
            recipe.architecture,
            lessons.training,
            seed=recipe.seed,
            updates=recipe.updates,
            advance=lambda: progress.advance(task),
        )
        stage("Exporting")
        content = to_onnx(network, {key: str(value) for key, value in asdict(recipe).items()})
    trained, current = assess_content(content, lessons.test), assess(in_use, lessons.test)
    better = trained.deviance < current.deviance
    written = better or not protect
    if written:
        write_model(output, content)
    return Report(
        recipe,
        len(lessons.training.features),
        lessons.test_description,
        trained,
        current,
        better,
        str(output.absolute()) if written else None,
    )


def assess_content(content: bytes, test: Examples) -> Assessment:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "trained.onnx")
        path.write_bytes(content)
        return assess(DemandModel(path), test)


def write_model(path: Path, content: bytes) -> None:
    write_atomically(path, content)
    # The daemon that loads it may run as another user.
    path.chmod(0o644)
