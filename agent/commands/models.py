from pathlib import Path

import click

from agent.console import config_option, json_option, print_json, printable
from agent.errors import UserError
from models.training import ARCHITECTURES, DEFAULT_UPDATES, require_torch


@click.group("models")
def command() -> None:
    """Train the cache's demand model, or export the learned models as ONNX."""


@command.command()
@click.argument("requests_file", metavar="[REQUESTS.csv]", required=False, type=click.Path(path_type=Path))
@click.option(
    "--scenario", metavar="NAME", help="Simulated requests: mixed, typical, steady, fading, scan or upheaval."
)
@click.option(
    "-o",
    "--output",
    type=click.Path(path_type=Path, dir_okay=False),
    default="demand.onnx",
    show_default=True,
    help="The model to write.",
)
@click.option("--architecture", type=click.Choice(ARCHITECTURES), default=ARCHITECTURES[0], show_default=True)
@click.option(
    "--devices",
    type=click.IntRange(1, 10_000),
    default=12,
    show_default=True,
    help="Client c of a file or scenario is device c mod N.",
)
@click.option(
    "--updates",
    type=click.IntRange(1, 10**6),
    default=DEFAULT_UPDATES,
    show_default=True,
    help="Gradient steps.",
)
@click.option("--seed", type=click.IntRange(0, 2**32), default=1, show_default=True)
@config_option
@json_option
def train(
    requests_file: Path | None,
    scenario: str | None,
    output: Path,
    architecture: str,
    devices: int,
    updates: int,
    seed: int,
    config_file: Path | None,
    as_json: bool,
) -> None:
    """Train a demand model, and compare it with the one in use.

    It learns from a file with the columns time_s,device,item,bytes, from a scenario or, given neither,
    from the requests that this device's cache has served. The latest 30% are kept for the comparison.
    """
    if requests_file and scenario:
        raise UserError("give a requests file or --scenario, not both")
    require_torch()
    from dataclasses import asdict

    from agent.config import load_config
    from agent.report_page import check_writable
    from agent.training import run, sources
    from models.demand.model import DemandModel

    config = load_config(config_file)
    if output.suffix.lower() != ".onnx":
        raise UserError(f"{output} is no name for a model; give --output a name that ends in .onnx")
    check_writable(output)
    prepare = sources.choose(requests_file, scenario, config.state_dir, devices, seed)
    configured = config.cache.model
    replacing = configured is not None and configured.resolve() == output.resolve()
    # The config may name the output before it has ever been written.
    in_use = DemandModel(None if replacing and not output.exists() else configured)
    recipe = run.Recipe(architecture, seed, updates)
    report = run.train(prepare, recipe, in_use, output, protect=replacing and output.exists())
    if as_json:
        print_json(asdict(report))
    else:
        click.echo(report.text())


@command.command()
@click.argument("folder", metavar="DIR", type=click.Path(path_type=Path, file_okay=False))
@config_option
@json_option
def export(folder: Path, config_file: Path | None, as_json: bool) -> None:
    """Write the cache model and the learned selection policy to DIR, for plain onnxruntime."""
    from agent.config import load_config
    from agent.training.export import export_models

    written, skipped = export_models(load_config(config_file), folder)
    if as_json:
        print_json({"written": {name: str(path) for name, path in written.items()}, "skipped": skipped})
        return
    for path in written.values():
        click.echo(printable(path))
    for name, cause in skipped.items():
        click.echo(f"No {name} model: {printable(cause)}", err=True)
