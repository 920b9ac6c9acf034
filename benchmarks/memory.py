"""Resident memory: its peak on enlarged logs, and what a track and a listener add to it."""

import resource
import shutil
import time
from collections.abc import Iterator
from pathlib import Path

import polars as pl

from benchmarks.figures import Figure
from benchmarks.workbench import Workbench, disk_bytes, in_new_process, run_segue
from tests.support.broker import wait_until
from tests.support.worker import Worker
from topics.errors import SegueError

LISTENERS_ASKED = 60_000
NEW_PLAYS = 200_000
_PLAYS_AT_ONCE = 1000
_PATIENCE_SECONDS = 1800
_MOST_TRACKS_OR_LISTENERS = 500_000
GB = 10**9


def peak(bench: Workbench) -> Iterator[Figure]:
    if not bench.enlarged:
        raise SegueError("this row needs --enlarged files: see `python -m benchmarks.enlarging -h`")
    first: dict[str, tuple[str, float]] = {}
    for log in bench.enlarged:
        store = bench.new_path()
        plays = pl.scan_parquet(log).select(pl.len()).collect().item()
        name = f"{plays:,} enlarged plays"
        taken, importing = in_new_process(_import, log, store)
        yield Figure(f"Import of {name}", plays / taken, "plays/s")
        yield Figure("Disk", disk_bytes(store) / plays, "bytes/play")
        yield from _beside_first(first, "importing", name, importing)
        with bench.worker(store) as worker:
            start = time.perf_counter()
            wait_until(worker.wait_listening().is_ready, "readiness", _PATIENCE_SECONDS)
            yield Figure("Restart", time.perf_counter() - start, "s")
            _serve(worker, log)
            yield from _beside_first(first, "serving", name, _peak_bytes(worker))
        shutil.rmtree(store)


def _beside_first(
    first: dict[str, tuple[str, float]], doing: str, name: str, size: float
) -> Iterator[Figure]:
    yield Figure(f"Peak {doing} {name}", size / GB, "GB", at_most=4)
    if doing in first:
        yield Figure("The same", size / GB, "GB", *first[doing], at_most=1.15)
    first.setdefault(doing, (name, size / GB))


def _import(log: Path, store: Path) -> tuple[float, float]:
    """In a new process, since a child's peak starts from its parent's."""
    taken, _ = run_segue("import", log, f"--data={store}")
    return taken, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024


def _serve(worker: Worker, log: Path) -> None:
    """Fill the cache, take new plays, and write a checkpoint."""
    plays, at = pl.scan_parquet(log), pl.col("played_at")
    users = plays.select(pl.col("user").unique()).collect(engine="streaming")["user"].sort()
    newest = plays.top_k(NEW_PLAYS, by=at).sort(at).collect(engine="streaming")
    again = newest.with_columns(at + (at.max() - at.min() + 1))
    for user in users.sample(min(LISTENERS_ASKED, len(users)), seed=0):
        worker.ok("/v1/recommendations", {"user": user, "n": 20, "at": again["played_at"][0]})
    for some in again.iter_slices(_PLAYS_AT_ONCE):
        worker.ok("/v1/plays", some.to_dicts())
    # Any `forget` starts one, and this one changes nothing else.
    start = time.monotonic()
    worker.ok("/v1/plays", [{"type": "forget", "user": "nobody at all"}])
    wait_until(
        lambda: worker.metric("segue_checkpoint_age_seconds") < time.monotonic() - start,
        "the checkpoint",
        _PATIENCE_SECONDS,
    )


def _peak_bytes(worker: Worker) -> float:
    status = Path(f"/proc/{worker.process.pid}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) * 1024


def footprint(bench: Workbench) -> Iterator[Figure]:
    train, size = bench.split.train, bench.plays // 8
    count = min(bench.plays, _MOST_TRACKS_OR_LISTENERS)

    def memory(*more: Path) -> float:
        store = bench.store_of([bench.training_file], size)
        for file in more:
            run_segue("import", file, f"--data={store}")
        return bench.restart(store, size)[1]

    plain, number = memory(), pl.int_range(count).cast(pl.String)
    real = train.sample(count, seed=0)
    tracks = real.select(
        type=pl.lit("track"),
        track_id="declared-" + number,
        artist="artist",
        title=pl.col("title") + " " + number,
    )
    tracks.write_ndjson(library := bench.new_path("tracks.jsonl"))
    yield Figure("A declared track", (memory(library) - plain) / count, "bytes", at_most=300)
    # Before every other play, and so behind the horizon.
    idle = real.with_columns(user="idle-" + number, played_at=train["played_at"][0] - 1)
    extra = memory(bench.file_of(idle)) - plain
    yield Figure("A listener outside the cache and the window", extra / count, "bytes")
