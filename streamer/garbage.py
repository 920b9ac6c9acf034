"""Python's collector, as Segue's own processes run it."""

import atexit
import gc

# Loading kernels makes many objects that last, and a batch of plays many that are in no cycle.
_ALLOCATIONS_PER_COLLECTION = 20_000


def collect_rarely() -> None:
    gc.set_threshold(_ALLOCATIONS_PER_COLLECTION)
    atexit.register(gc.freeze)  # the last collection would take a third of a second
