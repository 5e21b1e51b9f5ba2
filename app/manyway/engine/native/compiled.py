"""How loops are compiled, and the elementary functions they need in a form that vectorises."""

import math
from collections.abc import Callable
from typing import Any, TypeVar

import numba
import numpy as np
from numba.extending import overload

from manyway.engine.native.code_cache import keep_on_disk

Function = TypeVar("Function", bound=Callable[..., Any])

# Sums may be reordered, but infinities and NaNs keep their meaning.
_FAST_MATH = {"reassoc", "contract", "arcp", "nsz"}
_OPTIONS = {"nogil": True, "fastmath": _FAST_MATH, "error_model": "numpy"}


def compiled(function: Function) -> Function:
    """Compile for calls from Python, with the result kept on disk."""
    dispatcher = numba.njit(**_OPTIONS)(function)
    keep_on_disk(dispatcher)
    return dispatcher


def internal(function: Function) -> Function:
    """Compile for calls from other compiled code only, which takes less time."""
    return numba.njit(no_cpython_wrapper=True, no_cfunc_wrapper=True, **_OPTIONS)(function)


def borrowing(function: Function) -> Function:
    """As `internal`, but it cannot make arrays. So it counts no references, which threads contend for."""
    return numba.njit(no_cpython_wrapper=True, no_cfunc_wrapper=True, _nrt=False, **_OPTIONS)(function)


def inlined(function: Function) -> Function:
    """As `internal`, and always merged into the caller, whose loop can then vectorise.

    It cannot make arrays, and so need not count references, which would cost more than a short row does.
    """
    merged = {"forceinline": True, "_nrt": False}
    return numba.njit(no_cpython_wrapper=True, no_cfunc_wrapper=True, **merged, **_OPTIONS)(function)


def exp_negative(x: Any) -> Any:
    """exp(−x) for x ≥ 0: to 1e-12, or for a float32 to its own precision. For compiled code only.

    It stops falling at x = 60, well clear of float32's subnormal numbers, which are slow.
    """
    raise NotImplementedError


@overload(exp_negative, jit_options={"fastmath": {"contract"}, "error_model": "numpy", "forceinline": True})
def _exp_negative(x: Any) -> Any:
    single: bool = x == numba.float32
    real: Any
    real, whole, bias, fraction_bits = (
        (np.float32, np.int32, 127, 23) if single else (np.float64, np.int64, 1023, 52)
    )
    taylor = tuple(real(1 / math.factorial(power)) for power in range(6 if single else 10, -1, -1))

    def compute(x: Any) -> Any:
        x = x if x < real(60) else real(60)
        halvings = np.int32(x * real(1.4426950408889634) + real(0.5))
        rest, series = real(halvings) * real(0.6931471805599453) - x, taylor[0]
        for coefficient in taylor[1:]:
            series = series * rest + coefficient
        return series * whole((bias - halvings) << fraction_bits).view(real)

    return compute


@inlined
def draw_below(state: Any, limit: int) -> tuple[Any, int]:
    """The next state of a 64-bit linear congruential generator, and a number from 0 to `limit` − 1."""
    state = state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
    return state, int(np.int64((state >> np.uint64(32)) * np.uint64(limit) >> np.uint64(32)))


@inlined
def log1p_unit(x: float) -> float:
    """log(1 + x) for 0 ≤ x ≤ 1, to 1e-10, as 2·atanh(x / (2 + x))."""
    s = x / (2.0 + x)
    q = s * s
    series = 1 / 11 + q * (1 / 13 + q * (1 / 15 + q * (1 / 17 + q * (1 / 19))))
    return 2.0 * s * (1 + q * (1 / 3 + q * (1 / 5 + q * (1 / 7 + q * (1 / 9 + q * series)))))


@inlined
def log_positive(x: float) -> float:
    """log(x) for a normal float64 above 0, to 1e-10."""
    bits = np.float64(x).view(np.int64)
    fraction = np.int64(bits & 0xFFFFFFFFFFFFF | 0x3FF0000000000000).view(np.float64)
    return np.int32((bits >> 52) - 1023) * 0.6931471805599453 + log1p_unit(fraction - 1.0)
