"""All that a kernel is written with, and forking. It is the one door to `state.runtime`."""

from state.runtime.arrays import Column, KernelArrays, RowColumn, Single
from state.runtime.compiling import kernel, routine
from state.runtime.forking import Copies, cores
from state.runtime.freezing import Frozen, frozen_bytes, thaw
from state.runtime.lanes import add_to, dot, floats_of, write_logs, zero
from state.runtime.memory import copy_bytes, zero_all
from state.runtime.prefetching import prefetch, prefetch_all, prefetch_head
from state.runtime.records import (
    Array,
    Record,
    empty,
    f4,
    f8,
    fields_of,
    float32,
    i1,
    i4,
    i8,
    int32,
    int64,
    u1,
    u2,
    u4,
    unsigned,
    zeros,
)
from state.runtime.rows import (
    Rows,
    edit,
    fit,
    grow,
    is_full,
    push,
    reserve,
    resize,
    splice,
    truncate,
)
from state.runtime.sixteens import (
    ROWS_AT_ONCE,
    affine,
    last_places_of,
    rectified_layer,
    weighted_sums,
)
