import asyncio
from pathlib import Path

from models.demand.features import Floats
from models.demand.model import DemandModel, PlainCounts, Predictor


class LazyModel:
    """onnxruntime takes 28 MB and a moment to load, and a cache with free room has nothing to decide."""

    def __init__(self, path: Path | None) -> None:
        self.runs = 0
        self._path = path
        self._model: Predictor = PlainCounts()

    async def load(self) -> None:
        if not isinstance(self._model, DemandModel):
            self._model = await asyncio.to_thread(DemandModel, self._path)

    def predict(self, features: Floats) -> Floats:
        self.runs += isinstance(self._model, DemandModel)
        return self._model.predict(features)
