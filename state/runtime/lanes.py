"""Arithmetic on every field of a record of floats at once, which numba would leave scalar.

A record's type gives the number of lanes, so nothing here can reach past one. LLVM splits the
operations into those that the machine has.
"""

from typing import TYPE_CHECKING, Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.errors import TypingError
from numba.extending import intrinsic

from state.runtime.lowering import array_at
from state.runtime.records import Array, Record


def floats(count: int) -> ir.VectorType:
    return ir.VectorType(ir.FloatType(), count)


def _places(places: Any) -> ir.Constant:
    return ir.VectorType(cgutils.int32_t, len(places))(list(places))


def repeated(builder: Any, value: Any, count: int) -> Any:
    lanes = ir.VectorType(value.type, count)(None)
    first = builder.insert_element(lanes, value, cgutils.int32_t(0))
    return builder.shuffle_vector(first, lanes, _places([0] * count))


def fused(builder: Any, total: Any, first: Any, second: Any) -> Any:
    """total + first × second"""
    shape, name = (
        ir.FunctionType(total.type, [total.type] * 3),
        f"llvm.fmuladd.v{total.type.count}f32",
    )
    function = cgutils.get_or_insert_function(builder.module, shape, name)
    return builder.call(function, [first, second, total])


def summed(builder: Any, lanes: Any) -> Any:
    """In halves, which is one order on every machine."""
    count = lanes.type.count
    width = 1 << (count - 1).bit_length()
    lanes = builder.shuffle_vector(
        lanes, lanes.type(None), _places([min(it, count) for it in range(width)])
    )
    half = width // 2
    while half:
        other = _places([lane ^ half for lane in range(width)])
        lanes = builder.fadd(lanes, builder.shuffle_vector(lanes, lanes, other))
        half //= 2
    return builder.extract_element(lanes, cgutils.int32_t(0))


def _lanes_in(*records: Any) -> int:
    """The number of fields, which must be the same floats in each."""
    first = records[0]
    if not isinstance(first, types.Record) or any(it != first for it in records):
        raise TypingError("lanes take records of one type")
    if any(field.type != types.float32 for field in first.fields.values()):
        raise TypingError("lanes take records whose fields are all f4")
    return len(first.fields)


def _load(builder: Any, pointer: Any, count: int) -> Any:
    return builder.load(builder.bitcast(pointer, floats(count).as_pointer()), align=4)


def _store(builder: Any, pointer: Any, lanes: Any) -> None:
    builder.store(lanes, builder.bitcast(pointer, lanes.type.as_pointer()), align=4)


if TYPE_CHECKING:

    def zero(record: Record) -> None: ...
    def add_to[Item](total: Item, amounts: Item) -> None: ...
    def dot[Item](first: Item, second: Item) -> float: ...
    def floats_of(record: Record) -> Array[float]: ...
    def write_logs[Item](
        array: Array[float], start: int, amounts: Item, scales: Item | float
    ) -> None: ...

else:

    @intrinsic
    def zero(_typing: Any, record: Any) -> Any:
        count = _lanes_in(record)

        def generate(_context: Any, builder: Any, _signature: Any, args: Any) -> None:
            _store(builder, args[0], floats(count)(None))

        return types.void(record), generate

    @intrinsic
    def add_to(_typing: Any, total: Any, amounts: Any) -> Any:
        count = _lanes_in(total, amounts)

        def generate(_context: Any, builder: Any, _signature: Any, args: Any) -> None:
            _store(builder, args[0], builder.fadd(*(_load(builder, it, count) for it in args)))

        return types.void(total, amounts), generate

    @intrinsic
    def dot(_typing: Any, first: Any, second: Any) -> Any:
        count = _lanes_in(first, second)

        def generate(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
            return summed(builder, builder.fmul(*(_load(builder, it, count) for it in args)))

        return types.float32(first, second), generate

    @intrinsic
    def floats_of(_typing: Any, record: Any) -> Any:
        """Its fields as an array, not a copy."""
        count, array = _lanes_in(record), types.Array(types.float32, 1, "C")

        def generate(context: Any, builder: Any, _signature: Any, args: Any) -> Any:
            address = builder.ptrtoint(args[0], cgutils.intp_t)
            return array_at(context, builder, array, address, cgutils.intp_t(count))

        return array(record), generate

    @intrinsic
    def write_logs(_typing: Any, array: Any, start: Any, amounts: Any, scales: Any) -> Any:
        """Write log2(1 + amount × scale) for each field, from `array[start]` on.

        It is read off the floats' bits: exact at powers of two, and linear between them.
        """
        is_one_scale = isinstance(scales, types.Number)
        count = _lanes_in(amounts) if is_one_scale else _lanes_in(amounts, scales)
        if array != types.Array(types.float32, 1, "C"):
            raise TypingError("write_logs writes to a contiguous array of f4")

        def generate(context: Any, builder: Any, _signature: Any, args: Any) -> None:
            target = context.make_array(array)(context, builder, args[0])
            last = builder.add(args[1], cgutils.intp_t(count - 1))
            for place in (args[1], last):
                with cgutils.if_unlikely(
                    builder, builder.icmp_unsigned(">=", place, target.nitems)
                ):
                    context.call_conv.return_user_exc(builder, IndexError, ("lanes pass the end",))
            scale = (repeated if is_one_scale else _load)(builder, args[3], count)
            values = fused(
                builder, floats(count)([1.0] * count), _load(builder, args[2], count), scale
            )
            integers = ir.VectorType(cgutils.int32_t, count)
            bits = builder.sub(builder.bitcast(values, integers), integers([127 << 23] * count))
            logs = builder.fmul(builder.sitofp(bits, values.type), values.type([2.0**-23] * count))
            _store(builder, builder.gep(target.data, [args[1]]), logs)

        scale_type = types.float32 if is_one_scale else scales
        return types.void(array, types.intp, amounts, scale_type), generate
