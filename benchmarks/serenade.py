"""The exchange with Serenade, which runs outside the project: its input, and its timings."""

import hashlib
from pathlib import Path

import msgspec
import polars as pl
from msgspec import Struct

from benchmarks.split import Split, with_sessions
from topics.errors import SegueError


class Timings(Struct):
    # As in the exported split.txt, so that timings of another split are not compared.
    split: str
    p50_us: float
    p90_us: float
    hit_rate: float = msgspec.field(name="hr@20")
    requests_a_second: float | None = None


def fingerprint(split: Split) -> str:
    queries = hashlib.sha256(msgspec.json.encode(split.queries)).hexdigest()[:12]
    return f"{len(split.train)}-{queries}"


def export(split: Split, folder: Path) -> None:
    """Write sessions.tsv in Serenade's training format, queries.tsv and split.txt."""
    folder.mkdir(parents=True, exist_ok=True)
    with_sessions(split.train).select(
        SessionId="session", ItemId=pl.col("track_id").str.slice(1), Time="played_at"
    ).write_csv(folder / "sessions.tsv", separator="\t")
    pl.DataFrame(
        {"answer": q.answer[1:], "recent": ",".join(str(t["track_id"])[1:] for t in q.recent)}
        for q in split.queries
    ).write_csv(folder / "queries.tsv", separator="\t")
    (folder / "split.txt").write_text(fingerprint(split))


def read_timings(path: Path, split: Split) -> Timings:
    try:
        timings = msgspec.json.decode(path.read_bytes(), type=Timings)
    except (OSError, msgspec.DecodeError) as problem:
        raise SegueError(f"cannot read Serenade's timings in {path}: {problem}") from None
    if timings.split != fingerprint(split):
        raise SegueError(f"{path} is for another log or another --plays: export and time it again")
    return timings
