"""The few machine operations that kernels need and numba does not name."""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from state.kernel import routine

# Numba keeps a field's own width and sign in arithmetic. These say which is meant.
int64: Callable[[Any], int] = np.int64  # type: ignore[assignment]
int32: Callable[[Any], int] = np.int32  # type: ignore[assignment]

reallocate = types.ExternalFunction("realloc", types.intp(types.intp, types.intp))
release = types.ExternalFunction("free", types.void(types.intp))


@intrinsic
def move_bytes(_typing: Any, target: Any, source: Any, count: Any) -> Any:
    """Copy between two addresses. The ranges may overlap."""

    def generate(_context: Any, builder: Any, _signature: Any, args: Any) -> None:
        target, source = (builder.inttoptr(address, cgutils.voidptr_t) for address in args[:2])
        cgutils.raw_memmove(builder, target, source, args[2], 1)

    return types.void(types.intp, types.intp, types.intp), generate


@intrinsic
def prefetch(_typing: Any, array: Any, index: Any) -> Any:
    """Start loading `array[index]` into the cache. Any index is safe."""

    def generate(context: Any, builder: Any, _signature: Any, args: Any) -> None:
        item = builder.gep(context.make_array(array)(context, builder, args[0]).data, [args[1]])
        _prefetch(builder, builder.bitcast(item, cgutils.voidptr_t))

    return types.void(array, types.intp), generate


@intrinsic
def prefetch_address(_typing: Any, address: Any) -> Any:
    def generate(_context: Any, builder: Any, _signature: Any, args: Any) -> None:
        _prefetch(builder, builder.inttoptr(args[0], cgutils.voidptr_t))

    return types.void(types.intp), generate


def _prefetch(builder: Any, pointer: Any) -> None:
    word = cgutils.int32_t
    shape = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, word, word, word])
    function = cgutils.get_or_insert_function(builder.module, shape, "llvm.prefetch.p0")
    read, keep, data = word(0), word(3), word(1)
    builder.call(function, [pointer, read, keep, data])


@routine
def mix(first: int, second: int) -> int:
    """A 63-bit hash of two integers."""
    value = (first ^ (first >> 31)) * 0x2545F4914F6CDD1D + second
    value = (value ^ (value >> 29)) * 0x5851F42D4C957F2D
    return (value ^ (value >> 32)) & 0x7FFFFFFFFFFFFFFF
