"""Operations on sixteen numbers at once, where numba's own vectoriser falls short."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

LANES = 16
UNITS_AT_ONCE = 8


def _lanes_at(context: Any, builder: Any, kind: Any, array: Any, index: Any) -> Any:
    item = builder.gep(context.make_array(kind)(context, builder, array).data, [index])
    return builder.bitcast(item, ir.VectorType(item.type.pointee, LANES).as_pointer())


def _repeated(builder: Any, value: Any) -> Any:
    lanes = ir.VectorType(value.type, LANES)(None)
    first = builder.insert_element(lanes, value, cgutils.int32_t(0))
    return builder.shuffle_vector(first, lanes, ir.VectorType(cgutils.int32_t, LANES)(None))


@intrinsic
def matches(_typing: Any, keys: Any, start: Any, key: Any) -> Any:
    """Bit i says whether `keys[start + i] == key`. All sixteen must exist."""

    def generate(context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        lanes = builder.load(_lanes_at(context, builder, keys, args[0], args[1]), align=4)
        equal = builder.icmp_signed("==", lanes, _repeated(builder, args[2]))
        return builder.zext(builder.bitcast(equal, ir.IntType(LANES)), cgutils.intp_t)

    return types.intp(keys, types.intp, types.int32), generate


@intrinsic
def dense_block(
    _typing: Any, weights: Any, bias: Any, inputs: Any, outputs: Any, unit: Any, column: Any
) -> Any:
    """outputs = max(0, weights.T @ inputs + bias), for eight units and sixteen columns."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        arrays = [
            context.make_array(kind)(context, builder, it)
            for kind, it in zip(signature.args[:4], args, strict=False)
        ]
        (rows, units), _, (_, columns), _ = (
            cgutils.unpack_tuple(builder, it.shape) for it in arrays
        )
        lanes = ir.VectorType(ir.FloatType(), LANES)
        shape = ir.FunctionType(lanes, [lanes] * 3)
        multiply_add = cgutils.get_or_insert_function(
            builder.module, shape, f"llvm.fmuladd.v{LANES}f32"
        )

        def spread(array: Any, index: Any) -> Any:
            return _repeated(builder, builder.load(builder.gep(array.data, [index])))

        def row_of(array: int, row: Any) -> Any:
            index = builder.add(builder.mul(row, columns), args[5])
            return _lanes_at(context, builder, signature.args[array], args[array], index)

        block = [builder.add(args[4], cgutils.intp_t(step)) for step in range(UNITS_AT_ONCE)]
        sums = [cgutils.alloca_once_value(builder, spread(arrays[1], it)) for it in block]
        with cgutils.for_range(builder, rows) as loop:
            values = builder.load(row_of(2, loop.index), align=4)
            for it, total in zip(block, sums, strict=True):
                weight = spread(arrays[0], builder.add(builder.mul(loop.index, units), it))
                builder.store(
                    builder.call(multiply_add, [weight, values, builder.load(total)]), total
                )
        for it, total in zip(block, map(builder.load, sums), strict=True):
            positive = builder.fcmp_ordered(">", total, lanes(None))
            builder.store(builder.select(positive, total, lanes(None)), row_of(3, it), align=4)

    return types.void(weights, bias, inputs, outputs, types.intp, types.intp), generate
