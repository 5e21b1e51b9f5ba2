"""An LRU cache of loaded models, by id."""

import threading
from collections import OrderedDict

from manyway.model.model import Model


class ModelCache:
    def __init__(self, max_bytes: int) -> None:
        self._max_bytes = max_bytes
        self.bytes = self.hits = self.loads = 0
        self._models: OrderedDict[str, Model] = OrderedDict()
        self._lock = threading.RLock()

    def get(self, model_id: str) -> Model | None:
        with self._lock:
            model = self._models.get(model_id)
            if model is not None:
                self._models.move_to_end(model_id)
                self.hits += 1
            return model

    def put(self, model_id: str, model: Model) -> None:
        """Keep `model`, even if it alone passes the bound: it is about to be used."""
        nbytes = model.nbytes  # Slow the first time, and the event loop takes this lock.
        with self._lock:
            self.drop(model_id)
            self._models[model_id] = model
            self.bytes, self.loads = self.bytes + nbytes, self.loads + 1
            while self.bytes > self._max_bytes and len(self._models) > 1:
                self.drop(next(iter(self._models)))

    def drop(self, model_id: str) -> None:
        with self._lock:
            model = self._models.pop(model_id, None)
            if model is not None:
                self.bytes -= model.nbytes
