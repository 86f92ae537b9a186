"""Training of demand models. The networks need torch, from the extra `train`; this file does not."""

from importlib.util import find_spec

from models.errors import ModelError

ARCHITECTURES = ("mlp", "r2-d2d", "attention", "vrnn", "vdnn", "ncf", "lr")
DEFAULT_UPDATES = 6000


def require_torch(alternative: str = "") -> None:
    if not find_spec("torch"):
        raise ModelError(
            "training needs PyTorch: run pip install 'rat-agent[train]' "
            f"(in a clone, pip install -e '.[train]'){alternative}"
        )
