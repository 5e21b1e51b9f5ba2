"""Threads that share out tasks inside compiled code, where a task may take only microseconds.

A leader posts a number of tasks on a board and works on them itself, while helpers spin and claim what they
can. The leader waits only for tasks that were claimed, so a helper that has lost its core delays little.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from manyway.engine.native.compiled import inlined
from manyway.engine.native.threads import map_threads

# Places on a board, a cache line apart.
_CLAIMS, _FINISHED, _DISMISSED, _BOARD_SIZE = 0, 16, 32, 48
_BITS = 20  # for each of the three counts that share the word of claims
_MASK = (1 << _BITS) - 1
_SPINS_BEFORE_YIELDING = 1 << 14  # some tens of microseconds


def new_board() -> np.ndarray:
    return np.zeros(_BOARD_SIZE, np.int64)


def with_helpers(
    board: np.ndarray, lead: Callable[[], None], assist: Callable[[], None], threads: int
) -> None:
    """Run `lead`, and `assist` on the other threads until it ends."""

    def work(number: int) -> None:
        if number:
            return assist()
        try:
            return lead()
        finally:
            board[_DISMISSED] = 1

    map_threads(work, range(threads), threads)


def _place(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    return builder.gep(data, [arguments[1]])


@intrinsic
def _read(typing: Any, board: Any, place: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load_atomic(_place(context, builder, signature, arguments), "acquire", 8)

    return types.int64(board, types.int64), generate


def _atomic(operation: str) -> Any:
    @intrinsic
    def change(typing: Any, board: Any, place: Any, value: Any) -> Any:
        """Gives the value from before."""

        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            place = _place(context, builder, signature, arguments)
            return builder.atomic_rmw(operation, place, arguments[2], "acq_rel")

        return types.int64(board, types.int64, types.int64), generate

    return change


_add, _write = _atomic("add"), _atomic("xchg")


@intrinsic
def _yield_core(typing: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        shape = ir.FunctionType(ir.IntType(32), [])
        builder.call(cgutils.get_or_insert_function(builder.module, shape, "sched_yield"), [])

    return types.void(), generate


@inlined
def _spin(spins: int) -> int:
    if spins > _SPINS_BEFORE_YIELDING:
        _yield_core()
    return spins + 1


@inlined
def post(board: np.ndarray, n_tasks: int) -> None:
    """All that the leader wrote before is visible to whoever claims a task."""
    _write(board, _FINISHED, 0)
    _write(board, _CLAIMS, n_tasks << 2 * _BITS)


@inlined
def _counts(claims: int) -> tuple[int, int, int]:
    """Of the tasks: posted, claimed by helpers, claimed by the leader."""
    return claims >> 2 * _BITS, claims >> _BITS & _MASK, claims & _MASK


@inlined
def claim(board: np.ndarray, is_leader: bool) -> int:
    """A task's number, or −1 if none is left.

    The leader counts up and helpers count down, so that a task mostly finds its data in its core's cache.
    """
    posted, by_helpers, by_leader = _counts(_read(board, _CLAIMS))
    if by_helpers + by_leader < posted:
        posted, by_helpers, by_leader = _counts(_add(board, _CLAIMS, 1 if is_leader else 1 << _BITS))
        if by_helpers + by_leader < posted:
            return by_leader if is_leader else posted - 1 - by_helpers
    return -1


@inlined
def finish(board: np.ndarray) -> None:
    _add(board, _FINISHED, 1)


@inlined
def wait_until_finished(board: np.ndarray, n_tasks: int) -> None:
    spins = 0
    while _read(board, _FINISHED) < n_tasks:
        spins = _spin(spins)


@inlined
def wait_for_task(board: np.ndarray) -> int:
    """As `claim`, but negative only once the leader has ended."""
    spins = 0
    while not _read(board, _DISMISSED):
        task = claim(board, False)
        if task >= 0:
            return task
        spins = _spin(spins)
    return -1
