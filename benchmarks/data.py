"""The data. Sets from the folder in MANYWAY_TEST_DATA, or from Debian, are skipped where absent."""

import gzip
import os
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

FASHION = Path("/usr/share/datasets/fashion-mnist")  # Debian's dataset-fashion-mnist


class Data(NamedTuple):
    """float32 features, dense or sparse, and labels from 0."""

    X: Any
    y: np.ndarray
    X_test: Any
    y_test: np.ndarray


def data_file(name: str) -> Path:
    if "MANYWAY_TEST_DATA" not in os.environ:
        raise FileNotFoundError(f"MANYWAY_TEST_DATA does not name the folder that holds {name}")
    return Path(os.environ["MANYWAY_TEST_DATA"], name)


def _numbered(X, y, X_test, y_test) -> Data:
    classes = np.unique(y)
    return Data(
        X.astype(np.float32), classes.searchsorted(y), X_test.astype(np.float32), classes.searchsorted(y_test)
    )


def _npz_pair(name: str) -> Data:
    train, test = (np.load(data_file(f"{name}-{part}.npz")) for part in ("train", "test"))
    return _numbered(train["X"], train["y"], test["X"], test["y"])


def _standardised(data: Data) -> Data:
    mean, spread = data.X.mean(axis=0), data.X.std(axis=0)
    spread[spread == 0] = 1
    return data._replace(X=(data.X - mean) / spread, X_test=(data.X_test - mean) / spread)


def _fashion(n_rows: int) -> Data:
    def read(name: str, header: int) -> np.ndarray:
        return np.frombuffer(
            gzip.decompress((FASHION / f"{name}-ubyte.gz").read_bytes()), np.uint8, offset=header
        )

    def part(name: str) -> tuple[np.ndarray, np.ndarray]:
        pixels = read(f"{name}-images-idx3", 16).reshape(-1, 784) / np.float32(255)
        return pixels[:n_rows], read(f"{name}-labels-idx1", 8)[:n_rows]

    return _numbered(*part("train"), *part("t10k"))


SETS: dict[str, Callable[[], Data]] = {
    "usps": lambda: _npz_pair("usps"),
    "letter": lambda: _standardised(_npz_pair("letter")),
    "fashion": lambda: _fashion(60_000),
}


@lru_cache(maxsize=1)
def load(name: str) -> Data:
    return SETS[name]()
