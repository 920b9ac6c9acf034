"""How numba compiles the use of `KernelArrays` and of their rows."""

import ctypes
import operator
from typing import Any, ClassVar
from zlib import crc32

import numba
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.imputils import lower_builtin, lower_getattr_generic
from numba.core.typing.templates import AbstractTemplate, AttributeTemplate, infer_global
from numba.extending import (
    NativeValue,
    infer_getattr,
    make_attribute_wrapper,
    models,
    register_model,
    typeof_impl,
    unbox,
)

from state.runtime.memory import Head

_HEADS = types.Array(numba.from_dtype(Head.dtype), 1, "C")
_HEAD_POINTER = ir.LiteralStructType(
    [cgutils.intp_t, cgutils.int32_t, cgutils.int32_t]
).as_pointer()


class GroupType(types.Type):
    def __init__(self, name: str, counts: types.Type, layout: tuple[Any, ...]) -> None:
        self.counts = counts
        self.layout = {
            field: (kind, address, length)
            for address, (field, kind, length) in enumerate(layout, 2 * len(counts.fields))
        }
        # The cache of kernels tells types apart by their names.
        shape = str([counts.name, *((field, kind.name, per) for field, kind, per in layout)])
        super().__init__(f"segue.{name}.{crc32(shape.encode()):08x}")


class RowsType(types.Type):
    def __init__(self, item: types.Type) -> None:
        self.item = item
        super().__init__(f"rows({item})")


@register_model(GroupType)
class _GroupModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: GroupType) -> None:
        super().__init__(manager, kind, cgutils.intp_t.as_pointer())


@register_model(RowsType)
class _RowsModel(models.StructModel):
    def __init__(self, manager: Any, kind: RowsType) -> None:
        super().__init__(manager, kind, [("heads", _HEADS), ("itemsize", types.intp)])


make_attribute_wrapper(RowsType, "heads", "_heads")
make_attribute_wrapper(RowsType, "itemsize", "_itemsize")


class GroupPointer(ctypes.c_void_p):
    """numba tells the type of a buffer by its class's address, several times as fast as another's.

    So no such class may be freed, or another could take that address.
    """

    __hash__ = object.__hash__
    _classes: ClassVar[list[type]] = []
    _numba_type_: ClassVar[GroupType]

    def __init_subclass__(cls) -> None:
        cls._classes.append(cls)


typeof_impl.register(GroupPointer, lambda group, _context: group._numba_type_)


@unbox(GroupType)
def _unbox_group(_kind: GroupType, group: Any, c: Any) -> NativeValue:
    buffer, slots = c.pyapi.alloca_buffer(), cgutils.intp_t.as_pointer()
    c.pyapi.get_buffer(group, buffer)
    # A Py_buffer begins with the address of its bytes.
    contents = c.builder.load(c.builder.bitcast(buffer, slots.as_pointer().as_pointer()))
    pointer = c.builder.load(contents)
    c.pyapi.release_buffer(buffer)
    return NativeValue(pointer)


@infer_getattr
class _GroupAttributes(AttributeTemplate):
    key = GroupType

    def generic_resolve(self, group: GroupType, name: str) -> types.Type | None:
        return group.counts if name in ("count", "room") else group.layout.get(name, [None])[0]


def array_at(context: Any, builder: Any, kind: types.Array, address: Any, length: Any) -> Any:
    """An array that owns nothing, so that no references are counted."""
    array = context.make_array(kind)(context, builder)
    size = cgutils.intp_t(context.get_abi_sizeof(context.get_data_type(kind.dtype)))
    data = builder.inttoptr(address, array.data.type)
    context.populate_array(
        array, data=data, shape=[length], strides=[size], itemsize=size, meminfo=None
    )
    return array._getvalue()


@lower_getattr_generic(GroupType)
def _group_field(context: Any, builder: Any, group: GroupType, slots: Any, name: str) -> Any:
    if name in ("count", "room"):
        first = builder.gep(slots, [cgutils.intp_t(len(group.counts.fields) * (name == "room"))])
        return builder.bitcast(first, context.get_value_type(group.counts))
    kind, *places = group.layout[name]
    address, length = (builder.load(builder.gep(slots, [cgutils.intp_t(at)])) for at in places)
    # Only Python moves an array, so a loop need not load its address again after each store.
    address.set_metadata("invariant.load", builder.module.add_metadata([]))
    if isinstance(kind, types.Record):
        return builder.inttoptr(address, context.get_value_type(kind))
    if isinstance(kind, types.Array):
        return array_at(context, builder, kind, address, length)
    rows = cgutils.create_struct_proxy(kind)(context, builder)
    rows.heads = array_at(context, builder, _HEADS, address, length)
    rows.itemsize = cgutils.intp_t(context.get_abi_sizeof(context.get_data_type(kind.item)))
    return rows._getvalue()


@infer_global(operator.getitem)
class _RowOfRows(AbstractTemplate):
    def generic(self, args: Any, _keywords: Any) -> Any:
        if isinstance(args[0], RowsType) and isinstance(args[1], types.Integer):
            return types.Array(args[0].item, 1, "C")(args[0], types.intp)
        return None


@lower_builtin(operator.getitem, RowsType, types.intp)
def _row(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    rows = cgutils.create_struct_proxy(signature.args[0])(context, builder, args[0])
    heads = context.make_array(_HEADS)(context, builder, rows.heads)
    if context.enable_boundscheck:
        cgutils.do_boundscheck(context, builder, args[1], heads.nitems)
    head = builder.bitcast(builder.gep(heads.data, [args[1]]), _HEAD_POINTER)
    address, size = (builder.load(cgutils.gep_inbounds(builder, head, 0, at)) for at in (0, 1))
    return array_at(
        context, builder, signature.return_type, address, builder.zext(size, cgutils.intp_t)
    )
