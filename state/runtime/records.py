"""The types of what kernels read and write: records of numbers, and arrays of those.

    class Posting(Record):
        start: u4
        session: i4

To mypy, `start` is an int. To numpy and numba, the class is a structured dtype.
"""

import inspect
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, Protocol, Self, SupportsIndex, overload

import numpy as np
from numba import from_dtype, types
from numba.extending import typeof_impl

if TYPE_CHECKING:
    i1 = int
    u1 = int
    u2 = int
    i4 = int
    u4 = int
    i8 = int
    f4 = float
    f8 = float
else:
    i1, u1, u2, i4, u4, i8 = np.int8, np.uint8, np.uint16, np.int32, np.uint32, np.int64
    f4, f8 = np.float32, np.float64


class RecordClass(type):
    dtype: np.dtype

    def __init__(cls, *definition: Any, packed: bool = False) -> None:
        super().__init__(*definition)
        classes = (it for it in reversed(cls.__mro__) if isinstance(it, RecordClass))
        fields = [field for it in classes for field in inspect.get_annotations(it).items()]
        cls.dtype = np.dtype(fields, align=not packed)


class Record(metaclass=RecordClass):
    """Its fields are attributes in a kernel, and keys in Python. `packed` leaves no padding."""

    def __init_subclass__(cls, packed: bool = False) -> None:
        pass

    if TYPE_CHECKING:

        def __getitem__(self, field: str) -> Any: ...
        def __setitem__(self, field: str, value: Any) -> None: ...


@typeof_impl.register(RecordClass)
def _typeof_record_class(record: RecordClass, _context: Any) -> types.Type:
    return types.DType(from_dtype(record.dtype))


def fields_of(record: type[Record]) -> tuple[str, ...]:
    return record.dtype.names or ()


class Array[Item](Protocol):
    """A numpy array of one dimension, whose items mypy knows."""

    def __len__(self) -> int: ...
    def __iter__(self) -> Iterator[Item]: ...
    def __array__(self) -> np.ndarray: ...
    @overload
    def __getitem__(self, places: np.ndarray, /) -> Any: ...
    @overload
    def __getitem__(self, place: SupportsIndex, /) -> Item: ...
    @overload
    def __getitem__(self, places: slice, /) -> Array[Item]: ...
    @overload
    def __getitem__(self, field: str, /) -> Any: ...
    def __setitem__(self, where: Any, items: Any, /) -> None: ...
    @property
    def data(self) -> memoryview: ...
    @property
    def itemsize(self) -> int: ...
    def copy(self) -> Self: ...
    def item(self, place: int, /) -> Any: ...
    def sort(self) -> None: ...
    def tolist(self) -> Any: ...
    def view(self, dtype: Any, /) -> np.ndarray: ...


class _Allocator(Protocol):
    def __call__[Item](self, length: int, item: type[Item], /) -> Array[Item]: ...


# numpy's own, with types that mypy can follow.
empty: _Allocator = np.empty
zeros: _Allocator = np.zeros
# Numba keeps a field's own width and sign in arithmetic. These say which is meant.
int64: Callable[[Any], int] = np.int64  # type: ignore[assignment]
int32: Callable[[Any], int] = np.int32  # type: ignore[assignment]
float32: Callable[[Any], float] = np.float32  # type: ignore[assignment]
# An index of this type is not checked for counting from the end.
unsigned: Callable[[Any], int] = np.uint32  # type: ignore[assignment]
