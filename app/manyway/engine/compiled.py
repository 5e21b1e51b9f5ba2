"""How loops are compiled, and the elementary functions they need in a form that vectorises."""

from collections.abc import Callable
from typing import Any, TypeVar

import numba
import numpy as np

Function = TypeVar("Function", bound=Callable[..., Any])

# Sums may be reordered, but infinities and NaNs keep their meaning.
_FAST_MATH = {"reassoc", "contract", "arcp", "nsz"}
_OPTIONS = {"nogil": True, "fastmath": _FAST_MATH, "error_model": "numpy"}


def compiled(function: Function) -> Function:
    """Compile for calls from Python, with the result kept on disk."""
    return numba.njit(cache=True, **_OPTIONS)(function)


def internal(function: Function) -> Function:
    """Compile for calls from other compiled code only, which takes less time."""
    return numba.njit(no_cpython_wrapper=True, no_cfunc_wrapper=True, **_OPTIONS)(function)


def inlined(function: Function) -> Function:
    """As `internal`, and always merged into the caller, whose loop can then vectorise."""
    return numba.njit(no_cpython_wrapper=True, no_cfunc_wrapper=True, forceinline=True, **_OPTIONS)(function)


@inlined
def exp_negative(x: float) -> float:
    """exp(−x) for x ≥ 0, to 1e-12. It stops falling at x = 60, well clear of float32's slow subnormals."""
    x = x if x < 60.0 else 60.0
    halvings = np.int32(x * 1.4426950408889634 + 0.5)
    r = halvings * 0.6931471805599453 - x
    series = 1 / 5040 + r * (1 / 40320 + r * (1 / 362880 + r * (1 / 3628800)))
    series = 1 + r * (
        1 + r * (1 / 2 + r * (1 / 6 + r * (1 / 24 + r * (1 / 120 + r * (1 / 720 + r * series)))))
    )
    return series * np.int64((1023 - halvings) << 52).view(np.float64)


@inlined
def log1p_unit(x: float) -> float:
    """log(1 + x) for 0 ≤ x ≤ 1, to 1e-10, as 2·atanh(x / (2 + x))."""
    s = x / (2.0 + x)
    q = s * s
    series = 1 / 11 + q * (1 / 13 + q * (1 / 15 + q * (1 / 17 + q * (1 / 19))))
    return 2.0 * s * (1 + q * (1 / 3 + q * (1 / 5 + q * (1 / 7 + q * (1 / 9 + q * series)))))
