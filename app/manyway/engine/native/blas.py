"""The BLAS and LAPACK routines that Numba lacks, taken from SciPy, for C-ordered arrays."""

from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import get_cython_function_address, intrinsic

from manyway.engine.native.compiled import internal

_LOWER, _PLAIN, _TRANSPOSED = ord("L"), ord("N"), ord("T")

# Linked by name, since code that holds an address cannot be kept on disk.
for _library, _routine in [("blas", "gemm"), ("blas", "syrk"), ("blas", "trsv"), ("lapack", "potrf")]:
    for _name in ("s" + _routine, "d" + _routine):
        _address = get_cython_function_address(f"scipy.linalg.cython_{_library}", _name)
        binding.add_symbol(f"manyway_{_name}", _address)


@intrinsic(prefer_literal=True)
def _fortran(typing: Any, routine: Any, arguments: Any) -> Any:
    """Call a routine in the precision of its first array, with every argument by reference."""
    dtype = next(kind.dtype for kind in arguments if isinstance(kind, types.Array))
    name = f"manyway_{'s' if dtype == types.float32 else 'd'}{routine.literal_value}"

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        pointers = []
        for kind, value in zip(arguments, cgutils.unpack_tuple(builder, values[1]), strict=True):
            if isinstance(kind, types.Array):
                pointer = context.make_array(kind)(context, builder, value).data
            else:
                wanted = dtype if isinstance(kind, types.Float) else types.int32
                pointer = cgutils.alloca_once_value(builder, context.cast(builder, value, kind, wanted))
            pointers.append(builder.bitcast(pointer, cgutils.voidptr_t))
        shape = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t] * len(pointers))
        builder.call(cgutils.get_or_insert_function(builder.module, shape, name), pointers)

    return types.void(routine, arguments), generate


@internal
def add_gram(gram: np.ndarray, rows: np.ndarray, n_rows: int, factor: float) -> None:
    """Add factor · rowsᵀ rows, for the first `n_rows`, to the upper triangle of `gram`."""
    size = len(gram)
    _fortran("syrk", (_LOWER, _PLAIN, size, n_rows, factor, rows, rows.shape[1], 1.0, gram, size))


@internal
def multiply_transposed(first: np.ndarray, second: np.ndarray, out: np.ndarray) -> None:
    """out = first @ secondᵀ."""
    (n_out, n_in), depth = out.shape, first.shape[1]
    _fortran(
        "gemm", (_TRANSPOSED, _PLAIN, n_in, n_out, depth, 1.0, second, depth, first, depth, 0.0, out, n_in)
    )


@internal
def add_product(first: np.ndarray, second: np.ndarray, out: np.ndarray) -> None:
    """out += first @ second."""
    (n_out, n_in), depth = out.shape, first.shape[1]
    _fortran("gemm", (_PLAIN, _PLAIN, n_in, n_out, depth, 1.0, second, n_in, first, depth, 1.0, out, n_in))


@internal
def cholesky(matrix: np.ndarray) -> bool:
    """Factor the upper triangle in place, and say whether the matrix was positive definite."""
    failed_at = np.zeros(1, np.int32)
    _fortran("potrf", (_LOWER, len(matrix), matrix, len(matrix), failed_at))
    return failed_at[0] == 0


@internal
def cholesky_solve(factor: np.ndarray, vector: np.ndarray) -> None:
    size = len(factor)
    _fortran("trsv", (_LOWER, _PLAIN, _PLAIN, size, factor, size, vector, 1))
    _fortran("trsv", (_LOWER, _TRANSPOSED, _PLAIN, size, factor, size, vector, 1))
