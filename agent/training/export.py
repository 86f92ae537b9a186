"""Every learned model of this device as ONNX. Needs no torch."""

from pathlib import Path

from agent.config import Config
from agent.errors import UserError
from agent.selection.export import export_policy
from agent.state import find_learned, read_learned
from agent.training.run import write_model
from models.demand.model import DemandModel


def export_models(config: Config, folder: Path) -> tuple[dict[str, Path], dict[str, str]]:
    """The files that were written, and why any other was not."""
    in_use = DemandModel(config.cache.model)
    folder.mkdir(parents=True, exist_ok=True)
    cache, selection = folder / "cache.onnx", folder / "selection.onnx"
    write_model(cache, in_use.path.read_bytes())
    try:
        learned = find_learned(config)
    except UserError as nothing_yet:
        return {"cache": cache}, {"selection": str(nothing_yet)}
    snapshot = read_learned(learned)
    try:
        export_policy(snapshot, selection)
    except UserError as nothing_to_export:
        return {"cache": cache}, {"selection": str(nothing_to_export)}
    except ValueError as error:
        raise UserError(f"{learned} is damaged ({error}); 'rat-agent run' will set it aside") from None
    return {"cache": cache, "selection": selection}, {}
