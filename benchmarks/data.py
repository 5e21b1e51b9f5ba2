"""The data. Sets from the folder in MANYWAY_TEST_DATA, or from Debian, are skipped where absent."""

import gzip
import os
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn import datasets
from sklearn.feature_extraction.text import TfidfTransformer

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


def table_file(name: str, part: str) -> Path:
    """`part` is train or test. The label is in the column `target`."""
    return data_file(f"tables/{name}-{part}.parquet")


def table_names() -> list[str]:
    folder, ending = data_file("tables"), "-train.parquet"
    if names := sorted(path.name.removesuffix(ending) for path in folder.glob(f"*{ending}")):
        return names
    raise FileNotFoundError(f"{folder} holds no NAME{ending}")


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


def _news20() -> Data:
    paths = [data_file(f"files/news20-{part}.libsvm.gz") for part in ("train", "test")]
    X, y, X_test, y_test = datasets.load_svmlight_files(paths, zero_based=True)
    weigh = TfidfTransformer(sublinear_tf=True).fit(X).transform
    return _numbered(_compact(weigh(X)), y, _compact(weigh(X_test)), y_test)


def _compact(matrix) -> sparse.csr_array:
    """LIBLINEAR takes only 32-bit indices."""
    return sparse.csr_array(
        (matrix.data, matrix.indices.astype(np.int32), matrix.indptr.astype(np.int32)), matrix.shape
    )


def _every_fifth_for_testing(X, y) -> Data:
    is_test = np.arange(len(y)) % 5 == 4
    return _numbered(X[~is_test], y[~is_test], X[is_test], y[is_test])


def clouds(n_rows: int, n_features: int, n_classes: int, decay: float = 1.0) -> Data:
    """Overlapping Gaussian classes with correlated features; each has `decay` times the last one's rows."""
    random, n_all = np.random.default_rng(0), n_rows * 5 // 4
    shares = decay ** np.arange(n_classes)
    y = random.choice(n_classes, n_all, p=shares / shares.sum())
    centres = random.normal(size=(n_classes, n_features)) * np.sqrt(4 * np.log(n_classes) / n_features)
    X = random.standard_normal((n_all, n_features), np.float32) + centres.astype(np.float32)[y]
    X[:, 1:] += 0.7 * X[:, :-1]
    return _standardised(_every_fifth_for_testing(X, y))


def _badly_scaled() -> Data:
    data = clouds(10_000, 40, 8)
    scales = np.logspace(-2, 2, 40, dtype=np.float32)
    return data._replace(X=(data.X + 1) * scales, X_test=(data.X_test + 1) * scales)


def _documents(n_rows: int, n_words: int, n_classes: int) -> Data:
    """Word counts by Zipf's law; each class has its own ranking for a tenth of what it says."""
    random, n_all, length = np.random.default_rng(0), n_rows * 5 // 4, 60
    y = random.integers(n_classes, size=n_all)
    words = (n_words ** random.random((n_all, length))).astype(np.int64)
    words = (words + (random.random(words.shape) < 0.1) * (y[:, None] + 1) * 997) % n_words
    cells = np.repeat(np.arange(n_all), length), words.ravel()
    counts = sparse.csr_array((np.ones(words.size), cells), (n_all, n_words))
    return _every_fifth_for_testing(_compact(TfidfTransformer().fit_transform(counts)), y)


def _million(n_classes: int) -> Data:
    shape = {"n_informative": 12, "n_redundant": 10, "n_clusters_per_class": 20, "class_sep": 2}
    X, y = datasets.make_classification(1_000_000, 30, n_classes=n_classes, random_state=0, **shape)
    return _every_fifth_for_testing(X, y)


SETS: dict[str, Callable[[], Data]] = {
    "iris": lambda: _standardised(_every_fifth_for_testing(*datasets.load_iris(return_X_y=True))),
    "digits": lambda: _standardised(_every_fifth_for_testing(*datasets.load_digits(return_X_y=True))),
    "usps": lambda: _npz_pair("usps"),
    "letter": lambda: _standardised(_npz_pair("letter")),
    "news20": _news20,
    "fashion": lambda: _fashion(60_000),
    "fashion20k": lambda: _fashion(20_000),
    "tall": lambda: clouds(1_000_000, 20, 5),
    "million": lambda: _million(10),
    "million_binary": lambda: _million(2),
    "wide": lambda: clouds(1_000, 10_000, 10),
    "sparse": lambda: _documents(40_000, 100_000, 10),
    "classes77": lambda: clouds(10_000, 100, 77),
    "classes1000": lambda: clouds(20_000, 32, 1_000),
    "badly_scaled": _badly_scaled,
    "imbalanced": lambda: clouds(20_000, 50, 8, decay=0.4),
}


@lru_cache(maxsize=1)
def load(name: str) -> Data:
    return SETS[name]()
