"""Sixteen numbers at once, for the loops that numba's own vectoriser leaves scalar.

Nothing here checks bounds. LLVM narrows the operations to what the machine has.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

from state.runtime.table import array_at

LANES = 16
_FLOATS = ir.VectorType(ir.FloatType(), LANES)
_INTEGERS = ir.VectorType(cgutils.int32_t, LANES)


class LanesType(types.Type):
    pass


@register_model(LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: LanesType) -> None:
        super().__init__(manager, kind, _FLOATS)


_lanes = LanesType("lanes")


def _address(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    item = builder.gep(
        context.make_array(signature.args[0])(context, builder, args[0]).data, [args[1]]
    )
    return builder.bitcast(item, ir.VectorType(item.type.pointee, LANES).as_pointer())


def _repeated(builder: Any, value: Any) -> Any:
    lanes = ir.VectorType(value.type, LANES)(None)
    first = builder.insert_element(lanes, value, cgutils.int32_t(0))
    return builder.shuffle_vector(first, lanes, _INTEGERS(None))


@intrinsic
def load(_typing: Any, array: Any, start: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, signature, args), align=4)

    return _lanes(array, types.intp), generate


@intrinsic
def store(_typing: Any, array: Any, start: Any, lanes: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _address(context, builder, signature, args), align=4)

    return types.void(array, types.intp, _lanes), generate


@intrinsic
def spread(_typing: Any, value: Any) -> Any:
    """The value in every lane."""
    return _lanes(types.float32), lambda _context, builder, _, args: _repeated(builder, args[0])


@intrinsic
def add_product(_typing: Any, total: Any, first: Any, second: Any) -> Any:
    """total + first × second"""

    def generate(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        shape = ir.FunctionType(_FLOATS, [_FLOATS] * 3)
        function = cgutils.get_or_insert_function(
            builder.module, shape, f"llvm.fmuladd.v{LANES}f32"
        )
        return builder.call(function, [args[1], args[2], args[0]])

    return _lanes(_lanes, _lanes, _lanes), generate


@intrinsic
def dot(_typing: Any, first: Any, second: Any) -> Any:
    """Summed in halves, which is one order on every machine."""

    def generate(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        lanes, half = builder.fmul(*args), LANES // 2
        while half:
            other = _INTEGERS([lane ^ half for lane in range(LANES)])
            lanes = builder.fadd(lanes, builder.shuffle_vector(lanes, lanes, other))
            half //= 2
        return builder.extract_element(lanes, cgutils.int32_t(0))

    return types.float32(_lanes, _lanes), generate


@intrinsic
def positive_part(_typing: Any, lanes: Any) -> Any:
    def generate(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        positive = builder.fcmp_ordered(">", args[0], _FLOATS(None))
        return builder.select(positive, args[0], _FLOATS(None))

    return _lanes(_lanes), generate


@intrinsic
def rough_log2(_typing: Any, lanes: Any) -> Any:
    """Read off the floats' bits: exact at powers of two, and linear between them."""

    def generate(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        bits = builder.sub(builder.bitcast(args[0], _INTEGERS), _INTEGERS([127 << 23] * LANES))
        return builder.fmul(builder.sitofp(bits, _FLOATS), _FLOATS([2.0**-23] * LANES))

    return _lanes(_lanes), generate


@intrinsic
def matches(_typing: Any, keys: Any, start: Any, key: Any) -> Any:
    """Bit i says whether `keys[start + i] == key`."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        lanes = builder.load(_address(context, builder, signature, args), align=4)
        equal = builder.icmp_signed("==", lanes, _repeated(builder, args[2]))
        return builder.zext(builder.bitcast(equal, ir.IntType(LANES)), cgutils.intp_t)

    return types.intp(keys, types.intp, types.int32), generate


@intrinsic
def lanes_of(_typing: Any, array: Any, start: Any) -> Any:
    """`array[start : start + LANES]`, without a slice's arithmetic."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address = builder.ptrtoint(_address(context, builder, signature, args), cgutils.intp_t)
        return array_at(context, builder, array, address, cgutils.intp_t(LANES))

    return array(array, types.intp), generate
