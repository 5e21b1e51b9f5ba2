"""How a part of a model declares its stored form, and checks it when it comes from outside."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

FLOATS = ("float32", "float64")


@dataclass(frozen=True)
class Part:
    """What a model file calls a class and its fields. These names are the format, whatever the code says.

    Renaming a class or an attribute changes only its `Part`. Changing a stored name needs an upgrade step.
    A pydantic model is stored as its JSON, and so lists no keys.
    """

    kind: str
    cls: type
    keys: str = ""  # separated by spaces: `stored_name`, or `stored_name=attribute` where the two differ

    @cached_property
    def attributes(self) -> dict[str, str]:
        return {key.partition("=")[0]: key.rpartition("=")[2] for key in self.keys.split()}


def require(holds: object, part: str) -> None:
    if not holds:
        raise ValueError(f"a fault in {part}")


def require_array(array: Any, shape: tuple[int | None, ...], part: str, kinds: str = "f") -> None:
    """None in `shape` stands for any length, and `kinds` are those of NumPy's dtypes."""
    require(array is not None and array.ndim == len(shape) and array.dtype.kind in kinds, part)
    require(all(wanted in (None, length) for wanted, length in zip(shape, array.shape, strict=True)), part)


def within(array: np.ndarray, least: float, most: float) -> bool:
    return array.size == 0 or bool(least <= array.min() and array.max() <= most)
