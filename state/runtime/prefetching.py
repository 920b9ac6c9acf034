"""Starting to load what a kernel will soon read. Any index is safe."""

from typing import TYPE_CHECKING, Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from state.runtime.compiling import routine
from state.runtime.records import Array
from state.runtime.rows import Rows

_CACHE_LINE = 64

if TYPE_CHECKING:

    def prefetch(array: Array, index: int) -> None: ...

else:

    @intrinsic
    def prefetch(_typing: Any, array: Any, index: Any) -> Any:
        """Start loading `array[index]` into the cache."""

        def generate(context: Any, builder: Any, _signature: Any, args: Any) -> None:
            items = context.make_array(array)(context, builder, args[0]).data
            pointer = builder.bitcast(builder.gep(items, [args[1]]), cgutils.voidptr_t)
            word = cgutils.int32_t
            shape = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, word, word, word])
            function = cgutils.get_or_insert_function(builder.module, shape, "llvm.prefetch.p0")
            read, keep, data = word(0), word(3), word(1)
            builder.call(function, [pointer, read, keep, data])

        return types.void(array, types.intp), generate


@routine
def prefetch_head(rows: Rows, index: int) -> None:
    """Start loading where a row is, which must be known before its items can be loaded."""
    prefetch(rows._heads, index)


@routine
def prefetch_all(array: Array) -> None:
    """Many loads at once are far faster than a few ahead."""
    step = _CACHE_LINE // array.itemsize
    for place in range(0, len(array) + step - 1, step):
        prefetch(array, place)
