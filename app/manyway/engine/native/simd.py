"""Short vectors for compiled loops.

The compiler vectorises long loops well on its own, but not short rows or several sums at once.
LLVM maps these vectors to whatever the processor has. Offsets count elements from the start of a
C-contiguous array of any shape, and are not checked.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.extending import intrinsic, models, register_jitable, register_model

LANES = 8
# For loops bound by arithmetic. Code on disk is kept by processor, so it always matches.
WIDE_LANES = 16 if "+avx512f" in cpu_target.target_context.codegen().magic_tuple()[2] else 8
_FAST = ("contract", "reassoc")
_CACHE_LINE = 64


@register_jitable
def aligned_zeros(n_lines: int, width: int, dtype: Any) -> np.ndarray:
    """Starting on a cache line, so that no vector lies across two."""
    memory = np.zeros(n_lines * width + _CACHE_LINE, dtype)
    start = (_CACHE_LINE - np.int64(memory.ctypes.data) % _CACHE_LINE) // memory.itemsize
    return memory[start : start + n_lines * width].reshape(n_lines, width)


class Vector(types.Type):
    def __init__(self, dtype: Any, lanes: int) -> None:
        self.dtype, self.lanes = dtype, lanes
        super().__init__(name=f"Vector({dtype}, {lanes})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        element = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, vector.lanes))


def _address(context: Any, builder: Any, signature: Any, arguments: Any, vector: Vector) -> Any:
    array = signature.args[0]
    data = context.make_array(array)(context, builder, arguments[0]).data
    offset = context.cast(builder, arguments[1], signature.args[1], types.intp)
    return builder.bitcast(builder.gep(data, [offset]), context.get_value_type(vector).as_pointer())


def _shuffle(builder: Any, first: Any, second: Any, lanes: list[int]) -> Any:
    return builder.shuffle_vector(
        first, second, ir.Constant(ir.VectorType(ir.IntType(32), len(lanes)), lanes)
    )


def _makers(lanes: int) -> tuple[Any, Any]:
    @intrinsic
    def load(typing: Any, array: Any, offset: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return builder.load(
                _address(context, builder, signature, arguments, signature.return_type), align=4
            )

        return Vector(array.dtype, lanes)(array, offset), generate

    @intrinsic
    def splat(typing: Any, like: Any, number: Any) -> Any:
        """`number` in every lane, in the dtype of the array `like`."""

        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            value = context.cast(builder, arguments[1], number, like.dtype)
            empty = ir.Constant(context.get_value_type(signature.return_type), ir.Undefined)
            return _shuffle(
                builder, builder.insert_element(empty, value, ir.IntType(32)(0)), empty, [0] * lanes
            )

        return Vector(like.dtype, lanes)(like, number), generate

    return load, splat


load, splat = _makers(LANES)
wide_load, wide_splat = _makers(WIDE_LANES)


@intrinsic
def store(typing: Any, array: Any, offset: Any, vector: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _address(context, builder, signature, arguments, vector), align=4)

    return types.void(array, offset, Vector(array.dtype, vector.lanes)), generate


@intrinsic
def transposed(typing: Any, square: Any) -> Any:
    """Of a tuple of LANES vectors."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vectors = cgutils.unpack_tuple(builder, arguments[0])
        for bit in (1, 2, 4):  # swap this bit of the lane with that of the vector
            for low in (number for number in range(LANES) if not number & bit):
                pair = vectors[low], vectors[low + bit]
                lanes = [lane - bit + LANES if lane & bit else lane for lane in range(LANES)]
                vectors[low] = _shuffle(builder, *pair, lanes)
                vectors[low + bit] = _shuffle(builder, *pair, [lane + bit for lane in lanes])
        return context.make_tuple(builder, square, vectors)

    return square(square), generate


@intrinsic
def widen_loops(typing: Any) -> Any:
    """Let the calling function's own loops use vectors of WIDE_LANES too, which LLVM avoids unasked."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        # llvmlite's own `add` takes only the attributes that it lists.
        set.add(builder.function.attributes, f'"prefer-vector-width"="{32 * WIDE_LANES}"')

    return types.void(), generate


@intrinsic
def multiply_add(typing: Any, first: Any, second: Any, addend: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.fadd(builder.fmul(arguments[0], arguments[1], flags=_FAST), arguments[2], flags=_FAST)

    return first(first, first, first), generate


@intrinsic
def total(typing: Any, vector: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        sums = arguments[0]
        for distance in (4, 2, 1):
            sums = builder.fadd(
                sums, _shuffle(builder, sums, sums, [lane ^ distance for lane in range(LANES)])
            )
        return builder.extract_element(sums, ir.IntType(32)(0))

    return vector.dtype(vector), generate


def _lanewise(build: Callable[[Any, Any, Any], Any]) -> Any:
    @intrinsic
    def operation(typing: Any, first: Any, second: Any) -> Any:
        return first(first, first), lambda context, builder, signature, pair: build(builder, *pair)

    return operation


# Without fast-math flags, so that results do not depend on what the compiler merges.
add = _lanewise(lambda builder, first, second: builder.fadd(first, second))
subtract = _lanewise(lambda builder, first, second: builder.fsub(first, second))
multiply = _lanewise(lambda builder, first, second: builder.fmul(first, second))
divide = _lanewise(lambda builder, first, second: builder.fdiv(first, second))
maximum = _lanewise(
    lambda builder, first, second: builder.select(builder.fcmp_ordered(">", first, second), first, second)
)


@intrinsic
def flat(typing: Any, array: Any) -> Any:
    """A C-contiguous array as one line. Unlike `ravel`, it needs no allocator."""
    line = array.copy(ndim=1)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        whole = context.make_array(array)(context, builder, arguments[0])
        view = context.make_array(line)(context, builder)
        context.populate_array(
            view,
            data=whole.data,
            shape=[whole.nitems],
            strides=[whole.itemsize],
            itemsize=whole.itemsize,
            meminfo=None,
        )
        return view._getvalue()

    return line(array), generate
