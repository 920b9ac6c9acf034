"""What the rows share. Each part is made when a row first needs it."""

import multiprocessing
import os
import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

import polars as pl

from benchmarks.figures import seconds
from benchmarks.serenade import Timings
from benchmarks.split import Split, enlarged
from scoring.engine import Engine
from streamer import Recommender
from tests.support.broker import Broker
from tests.support.worker import SEGUE, Worker, environment
from topics.errors import SegueError
from topics.settings import KafkaSettings


class Workbench(ExitStack):
    def __init__(
        self,
        split: Split,
        serenade: Timings | None,
        load_seconds: float,
        others: list[Path],
        enlarged: list[Path],
    ) -> None:
        super().__init__()
        self.split = split
        self.serenade = serenade
        self.load_seconds = load_seconds
        self.others = others
        self.enlarged = enlarged
        # A store in format 1, and the log that it was made of.
        self.old_store: tuple[Path, Path] | None = None
        self.plays = len(split.train)
        self.folder = Path(self.enter_context(tempfile.TemporaryDirectory(prefix="segue-bench-")))
        self._made: dict[Callable[..., Any], Any] = {}

    def once[T](self, make: Callable[[Workbench], T]) -> T:
        if make not in self._made:
            self._made[make] = make(self)
        return self._made[make]

    def new_path(self, name: str = "store") -> Path:
        return Path(tempfile.mkdtemp(dir=self.folder), name)

    def file_of(self, plays: pl.DataFrame) -> Path:
        """A Parquet file in order of user, which an import must sort by time."""
        plays.sort("user", maintain_order=True).write_parquet(path := self.new_path("log.parquet"))
        return path

    def new_plays(self, count: int) -> pl.DataFrame:
        """Plays that the store has not seen: those after the cut-off, and then copies of them."""
        later = self.split.later
        return pl.concat(enlarged(later, count // len(later) + 1)).head(count).collect()

    @cached_property
    def training_file(self) -> Path:
        return self.file_of(self.split.train)

    @cached_property
    def imported(self) -> tuple[Path, float]:
        """A store of the training plays, and the seconds that their import took."""
        store = self.new_path()
        return store, in_new_process(import_seconds, [self.training_file], store)

    def store_of(self, files: list[Path], window: int) -> Path:
        in_new_process(import_seconds, files, store := self.new_path(), window)
        return store

    def copy_of_store(self) -> Path:
        return shutil.copytree(self.imported[0], self.new_path())

    @contextmanager
    def recommender(self) -> Iterator[Recommender]:
        """The imported store's state, to ask and to change."""
        copy = self.copy_of_store()
        with Recommender(copy) as recommender:
            yield recommender
        shutil.rmtree(copy)

    @cached_property
    def kafka(self) -> Broker:
        # The tests' broker forgoes Java's optimising compiler.
        os.environ.setdefault("JDK_JAVA_OPTIONS", "")
        return self.enter_context(Broker(self.new_path("kafka")))

    @property
    def broker(self) -> str:
        return self.kafka.address

    @contextmanager
    def worker(
        self,
        store: Path,
        broker: str | None = None,
        cache: Path | None = None,
        window: int | None = None,
        kafka: KafkaSettings | None = None,
    ) -> Iterator[Worker]:
        """A worker that was just launched. `cache` is a folder for its kernels."""
        worker = Worker(store, broker=broker, kafka=kafka, engine_tables_window_plays=window)
        worker.environment |= {"NUMBA_CACHE_DIR": str(cache)} if cache else {}
        worker.launch()
        try:
            yield worker
        finally:
            worker.kill()

    @cached_property
    def empty_worker(self) -> tuple[float, float]:
        return self.restart(self.new_path())

    def restart(self, store: Path, window: int | None = None) -> tuple[float, float]:
        """The best of two starts: seconds to ready, and bytes of memory after some answers."""
        times = []
        for _ in range(2):
            with self.worker(store, window=window) as worker:
                times.append(seconds(worker.wait_ready))
                for query in self.split.queries[:200]:
                    worker.ok("/v1/recommendations", query.request())
                memory = resident_bytes(worker)
        return min(times), memory


def resident_bytes(worker: Worker) -> float:
    return worker.metric("process_resident_memory_bytes")


def disk_bytes(folder: Path) -> int:
    return sum(file.stat().st_size for file in folder.rglob("*") if file.is_file())


def in_new_process[T](function: Callable[..., T], *arguments: Any) -> T:
    """Run a function clear of this process's heap and threads."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def import_seconds(files: list[Path], store: Path, window: int | None = None) -> float:
    """From the files to a closed store, with its last checkpoint."""
    Engine().warm()
    start = time.perf_counter()
    with Recommender(
        store, {"tables": {"window_plays": window}} if window else None
    ) as recommender:
        recommender.import_files(files)
    return time.perf_counter() - start


def run_segue(*arguments: object) -> tuple[float, str]:
    """The seconds that a command takes, and its output."""
    command, start = [*SEGUE, *map(str, arguments)], time.perf_counter()
    done = subprocess.run(command, capture_output=True, text=True, env=environment())
    if done.returncode:
        raise SegueError(f"segue {arguments[0]} failed: {done.stderr.strip()[-500:]}")
    return time.perf_counter() - start, done.stdout
