"""The first opening of a store in format 1, which only release 0.1.0 can make."""

import shutil
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks.figures import Figure
from benchmarks.workbench import Workbench, import_seconds, in_new_process
from scoring.engine import Engine
from streamer import Recommender
from topics.errors import SegueError


def _migration_seconds(store: Path) -> float:
    Engine().warm()
    start = time.perf_counter()
    Recommender(store).close()
    return time.perf_counter() - start


def migration(bench: Workbench) -> Iterator[Figure]:
    if bench.old_store is None:
        raise SegueError("this row needs --old-store")
    store, log = bench.old_store
    taken = in_new_process(_migration_seconds, shutil.copytree(store, bench.new_path()))
    fresh = in_new_process(import_seconds, [log], bench.new_path())
    yield Figure("Migrating a store", taken, "s", "importing its log", fresh)
