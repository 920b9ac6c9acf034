"""Loops over arrays, sixteen items at a time: a network's layers, and a search for keys.

Each routine checks its arrays' lengths, and the intrinsics that it then uses check nothing.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.errors import TypingError
from numba.cpython.unsafe.numbers import leading_zeros
from numba.extending import intrinsic, models, register_model

from state.runtime.compiling import routine
from state.runtime.lanes import floats, fused, repeated, summed
from state.runtime.prefetching import prefetch
from state.runtime.records import Array, empty, f4, i4

_LANES = 16
# A layer takes this many rows at a time, so their number must be a multiple.
ROWS_AT_ONCE = 4


class _LanesType(types.Type):
    pass


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _LanesType) -> None:
        super().__init__(manager, kind, floats(_LANES))


_lanes = _LanesType("lanes")


def _require(array: Any, item: types.Type) -> None:
    if (array.dtype, array.ndim, array.layout) != (item, 1, "C"):
        raise TypingError(f"this takes a contiguous array of {item}")


def _address(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    items = context.make_array(signature.args[0])(context, builder, args[0]).data
    item = builder.gep(items, [args[1]])
    return builder.bitcast(item, ir.VectorType(item.type.pointee, _LANES).as_pointer())


@intrinsic
def _load(_typing: Any, array: Any, start: Any) -> Any:
    _require(array, types.float32)

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, signature, args), align=4)

    return _lanes(array, types.intp), generate


@intrinsic
def _store(_typing: Any, array: Any, start: Any, lanes: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _address(context, builder, signature, args), align=4)

    return types.void(array, types.intp, _lanes), generate


@intrinsic
def _add_product(_typing: Any, total: Any, lanes: Any, factor: Any) -> Any:
    def generate(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        return fused(builder, args[0], args[1], repeated(builder, args[2], _LANES))

    return _lanes(_lanes, _lanes, types.float32), generate


@intrinsic
def _dot(_typing: Any, first: Any, second: Any) -> Any:
    def generate(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        return summed(builder, builder.fmul(*args))

    return types.float32(_lanes, _lanes), generate


@intrinsic
def _positive_part(_typing: Any, lanes: Any) -> Any:
    def generate(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        zeros = floats(_LANES)(None)
        return builder.select(builder.fcmp_ordered(">", args[0], zeros), args[0], zeros)

    return _lanes(_lanes), generate


@intrinsic
def _matches(_typing: Any, keys: Any, start: Any, key: Any) -> Any:
    """Bit i says whether `keys[start + i] == key`."""
    _require(keys, types.int32)

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        lanes = builder.load(_address(context, builder, signature, args), align=4)
        equal = builder.icmp_signed("==", lanes, repeated(builder, args[2], _LANES))
        return builder.zext(builder.bitcast(equal, ir.IntType(_LANES)), cgutils.intp_t)

    return types.intp(keys, types.intp, types.int32), generate


@routine
def affine(weights: Array[float], bias: Array[float], inputs: Array[float]) -> Array[float]:
    """inputs @ weights + bias, for one row."""
    units = len(bias)
    if units % _LANES or len(weights) != len(inputs) * units:
        raise ValueError("the weights do not fit the inputs and the bias")
    outputs = empty(units, f4)
    for unit in range(0, units, _LANES):
        total = _load(bias, unit)
        for at, value in enumerate(inputs):
            total = _add_product(total, _load(weights, at * units + unit), value)
        _store(outputs, unit, total)
    return outputs


@routine
def rectified_layer(
    weights: Array[float], bias: Array[float], inputs: Array[float], width: int
) -> Array[float]:
    """max(0, inputs @ weights + bias), four rows by sixteen units at a time, in registers."""
    units, rows = len(bias), len(inputs) // width
    if units % _LANES or len(weights) != width * units or len(inputs) % (ROWS_AT_ONCE * width):
        raise ValueError("the weights do not fit the inputs and the bias")
    outputs = empty(rows * units, f4)
    for row in range(0, rows, ROWS_AT_ONCE):
        four = inputs[row * width :]
        for unit in range(0, units, _LANES):
            first = second = third = fourth = _load(bias, unit)
            for at in range(width):
                weight = _load(weights, at * units + unit)
                first = _add_product(first, weight, four[np.uint64(at)])
                second = _add_product(second, weight, four[np.uint64(at + width)])
                third = _add_product(third, weight, four[np.uint64(at + 2 * width)])
                fourth = _add_product(fourth, weight, four[np.uint64(at + 3 * width)])
            for step, total in enumerate((first, second, third, fourth)):
                _store(outputs, (row + step) * units + unit, _positive_part(total))
    return outputs


@routine
def weighted_sums(weights: Array[float], inputs: Array[float]) -> Array[float]:
    """inputs @ weights, for rows of sixteen."""
    if len(weights) != _LANES:
        raise ValueError("this takes sixteen weights")
    sums = empty(len(inputs) // _LANES, f4)
    for row in range(len(sums)):
        sums[row] = _dot(_load(inputs, row * _LANES), _load(weights, 0))
    return sums


@routine
def last_places_of(keys: Array[int], wanted: Array[int], reach: int, enough: int) -> Array[int]:
    """The places that hold one of three keys, latest first: about `enough`, within `reach`."""
    first, second, third = wanted
    places, stop, count = empty(max(0, enough) + 2 * _LANES, i4), len(keys), 0
    while stop >= max(_LANES, len(keys) - reach) and count < enough:
        stop -= _LANES
        prefetch(keys, stop - 32 * _LANES)
        found = _matches(keys, stop, first) | _matches(keys, stop, second)
        found |= _matches(keys, stop, third)
        while found:
            bit = 63 - leading_zeros(found)
            found ^= 1 << bit
            places[count] = stop + bit
            count += 1
    for place in range(stop - 1 if stop < _LANES else -1, -1, -1):
        places[count] = place
        count += keys[place] == first or keys[place] == second or keys[place] == third
    return places[:count]
