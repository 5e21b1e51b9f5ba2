"""What all sections of a run share: the server, the peers and the choice of cases."""

import io
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import psutil
from scipy import sparse
from sklearn.datasets import dump_svmlight_file

from benchmarks.data import Data, load, table_file, table_names
from benchmarks.peer_calls import ask_peer
from tests.server import Server


@dataclass
class Bench:
    server: Server
    folder: Path
    peer_python: str | None
    only: str
    boosters: list[str] = field(default_factory=list)
    tree_predictions: list[dict] = field(default_factory=list)
    _datasets: dict[str, str] = field(default_factory=dict)

    def wants(self, name: str, data: str | None = None) -> bool:
        if not re.search(self.only, name):
            return False
        try:
            return data is None or bool(load(data))
        except FileNotFoundError as missing:
            print(f"Skipped {name}: {missing}")
            return False

    def tables(self, section: str) -> list[str]:
        try:
            return [name for name in table_names() if self.wants(f"{section} {name}")]
        except FileNotFoundError as missing:
            print(f"Skipped the tables of {section}: {missing}")
            return []

    def ask_peer(self, function: str, *arguments: Any) -> Any:
        return self.peer_python and ask_peer(self.peer_python, function, *arguments)

    def dataset(self, name: str) -> str:
        if name not in self._datasets:
            self._datasets[name] = self.upload(load(name))
        return self._datasets[name]

    def upload(self, data: Data) -> str:
        file = io.BytesIO()
        if sparse.issparse(data.X):
            dump_svmlight_file(data.X, data.y, file)
            return self.server.upload(file.getvalue(), "data.libsvm")
        np.savez(file, X=data.X, y=data.y)
        return self.server.upload(file.getvalue(), "data.npz")

    def upload_table(self, name: str, part: str) -> str:
        return self.server.upload(table_file(name, part).read_bytes(), "data.parquet")

    def one_fit(self, dataset: str, strategy: dict | str, target: str | None = None) -> str:
        return self.server.train(
            dataset=dataset, target=target, strategy=strategy, validation="none", preprocess={"scale": "none"}
        )

    def worker_growth(self, work: Callable[[], Any]) -> tuple[float, Any]:
        """By how many MB the worker's resident memory peaked above where it began (Linux), and the result."""
        (worker,) = psutil.Process(self.server.process.pid).children()
        Path(f"/proc/{worker.pid}/clear_refs").write_text("5")
        before, result = worker.memory_info().rss, work()
        peak = re.search(r"VmHWM:\s*(\d+) kB", Path(f"/proc/{worker.pid}/status").read_text())
        return max(0, 1024 * int(peak[1]) - before) / 1e6, result
