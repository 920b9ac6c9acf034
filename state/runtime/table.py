"""Groups of named arrays that a kernel takes as one pointer.

A `structref` would do the same, but counts references atomically at each use of a field.

    class Example(Table):
        totals = Single(TOTALS)               # one record
        tracks = Column(TRACK, per="tracks")  # one record for each track
        index = Rows(POSTING, per="tracks")   # one growing row for each track

In a kernel, `example.index[track]` is an array and `example.count.tracks` the number of tracks.
"""

import operator
from typing import Any, ClassVar

import numba
import numpy as np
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
    unbox,
)

# A negative capacity marks a row that a snapshot shares.
HEAD = np.dtype([("address", "i8"), ("size", "i4"), ("capacity", "i4")], align=True)
_HEADS = types.Array(numba.from_dtype(HEAD), 1, "C")
_HEAD_POINTER = ir.LiteralStructType(
    [cgutils.intp_t, cgutils.int32_t, cgutils.int32_t]
).as_pointer()


def record(**fields: str) -> np.dtype:
    return np.dtype(list(fields.items()), align=True)


class Column:
    """One item for each thing of a kind. New items are zero."""

    def __init__(self, dtype: Any, per: str) -> None:
        self.dtype = self.item = np.dtype(dtype)
        self.per = per

    def __set_name__(self, _owner: type, name: str) -> None:
        self.name = name

    def __get__(self, table: Any, _owner: type) -> Any:
        return table.buffers[self.name][: table.length(self.per)]

    def kernel_type(self) -> types.Type:
        return types.Array(numba.from_dtype(self.item), 1, "C")


class Rows(Column):
    """One row of any length for each thing of a kind. `state.runtime.rows` changes them."""

    def __init__(self, dtype: Any, per: str) -> None:
        super().__init__(HEAD, per)
        self.item = np.dtype(dtype)

    def kernel_type(self) -> types.Type:
        return RowsType(numba.from_dtype(self.item))


class Single(Column):
    """One record."""

    def __init__(self, dtype: Any) -> None:
        super().__init__(dtype, per="one")

    def __get__(self, table: Any, _owner: type) -> Any:
        return table.buffers[self.name][0]

    def kernel_type(self) -> types.Type:
        return numba.from_dtype(self.item)


class Table:
    """Its memory is the number of things of each kind, and then each field's address."""

    fields: ClassVar[dict[str, Column]]
    kinds: ClassVar[dict[str, int]]
    _numba_type_: ClassVar[types.Type]

    def __init_subclass__(cls) -> None:
        cls.fields = {name: it for name, it in vars(cls).items() if isinstance(it, Column)}
        kinds = dict.fromkeys(["one", *(field.per for field in cls.fields.values())])
        cls.kinds = {kind: slot for slot, kind in enumerate(kinds)}
        layout = [(name, it.kernel_type(), cls.kinds[it.per]) for name, it in cls.fields.items()]
        counts = numba.from_dtype(record(**dict.fromkeys(kinds, "i8")))
        cls._numba_type_ = TableType(cls.__name__, counts, tuple(layout))

    def __init__(self) -> None:
        self._slots = np.zeros(len(self.kinds) + len(self.fields), np.int64)
        self._lengths = self._slots.data
        self.address = self._slots.ctypes.data
        self.buffers = {name: np.zeros(0, field.dtype) for name, field in self.fields.items()}
        self._capacity = dict.fromkeys(self.kinds, 0)
        self.extend("one", 1)

    @property
    def count(self) -> Any:
        """In a kernel, a record of the number of things of each kind."""
        raise AttributeError("in Python, call length()")

    def length(self, kind: str) -> int:
        return self._lengths[self.kinds[kind]]

    def lengths(self) -> list[int]:
        """In the order of `kinds`."""
        return self._lengths[: len(self.kinds)].tolist()

    def reserve(self, kind: str, capacity: int) -> None:
        """Make room, so that a kernel may raise the count. Untouched room takes no memory."""
        if capacity <= self._capacity[kind]:
            return
        self._capacity[kind] = capacity = max(capacity, 2 * self._capacity[kind])
        used = self.length(kind)
        for slot, (name, field) in enumerate(self.fields.items(), len(self.kinds)):
            if field.per == kind:
                buffer = np.zeros(capacity, field.dtype)
                size = used * field.dtype.itemsize
                buffer.view(np.uint8)[:size] = self.buffers[name].view(np.uint8)[:size]
                self.buffers[name] = buffer
                self._slots[slot] = buffer.ctypes.data

    def extend(self, kind: str, length: int) -> None:
        """Have at least this many things of a kind."""
        if length > self.length(kind):
            self.reserve(kind, length)
            self._lengths[self.kinds[kind]] = length


class TableType(types.Type):
    def __init__(self, name: str, counts: types.Type, layout: tuple[Any, ...]) -> None:
        self.counts = counts
        self.layout = {
            field: (kind, address_slot, length_slot)
            for address_slot, (field, kind, length_slot) in enumerate(layout, len(counts.fields))
        }
        super().__init__(f"segue.{name}")


class RowsType(types.Type):
    def __init__(self, item: types.Type) -> None:
        self.item = item
        super().__init__(f"rows({item})")


@register_model(TableType)
class _TableModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: TableType) -> None:
        super().__init__(manager, kind, cgutils.intp_t.as_pointer())


@register_model(RowsType)
class _RowsModel(models.StructModel):
    def __init__(self, manager: Any, kind: RowsType) -> None:
        super().__init__(manager, kind, [("heads", _HEADS), ("itemsize", types.intp)])


make_attribute_wrapper(RowsType, "heads", "heads")
make_attribute_wrapper(RowsType, "itemsize", "itemsize")


@unbox(TableType)
def _unbox_table(_kind: TableType, table: Any, c: Any) -> NativeValue:
    address = c.pyapi.object_getattr_string(table, "address")
    pointer = c.builder.bitcast(c.pyapi.long_as_voidptr(address), cgutils.intp_t.as_pointer())
    c.pyapi.decref(address)
    return NativeValue(pointer)


@infer_getattr
class _TableAttributes(AttributeTemplate):
    key = TableType

    def generic_resolve(self, table: TableType, name: str) -> types.Type | None:
        return table.counts if name == "count" else table.layout.get(name, [None])[0]


def array_at(context: Any, builder: Any, kind: types.Array, address: Any, length: Any) -> Any:
    """An array that owns nothing, so that no references are counted."""
    array = context.make_array(kind)(context, builder)
    size = cgutils.intp_t(context.get_abi_sizeof(context.get_data_type(kind.dtype)))
    data = builder.inttoptr(address, array.data.type)
    context.populate_array(
        array, data=data, shape=[length], strides=[size], itemsize=size, meminfo=None
    )
    return array._getvalue()


@lower_getattr_generic(TableType)
def _table_field(context: Any, builder: Any, table: TableType, slots: Any, name: str) -> Any:
    if name == "count":
        return builder.bitcast(slots, context.get_value_type(table.counts))
    kind, *places = table.layout[name]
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
