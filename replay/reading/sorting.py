"""Holding a history in bounded memory: its plays to be sorted by time, and its facts in order."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple, cast

import polars as pl

from replay.reading.spill import Extent, Spill
from state.facts.batch import BATCH_ROWS, pack, unpack
from topics.messages import Fact

# Up to these sizes, nothing goes to disk.
HELD_BYTES = 512 * 2**20
HELD_FACT_ROWS = 100_000
BLOCK_PLAYS = 8192
STRETCH_PLAYS = BATCH_ROWS
# What polars' own estimate leaves out of each text.
_VIEW_BYTES = 16


class _Block(NamedTuple):
    first_time: int
    extent: Extent


# Plays on disk, stably sorted by time.
_Run = list[_Block]


class PlaySorter:
    """An external merge sort. With no `spill`, everything stays in memory.

    It shares its allowance of memory with the sorter `beside` it, which gives way first.
    """

    def __init__(self, spill: Spill | None, beside: PlaySorter | None = None) -> None:
        self._spill = spill
        self._beside = beside
        # In the order that decides between plays of one second.
        self.parts: list[pl.DataFrame | _Run] = []
        self._held = 0.0
        self._spilled = False

    def add(self, part: pl.DataFrame | _Run, at_front: bool = False) -> None:
        if not len(part):
            return
        self.parts.insert(0 if at_front else len(self.parts), part)
        if isinstance(part, list):
            self._spilled = True
            return
        texts = part.dtypes.count(pl.String())
        self._held += part.estimated_size() + _VIEW_BYTES * texts * len(part)
        if self._beside is not None:
            self._beside.hold_at_most(HELD_BYTES - self._held)
        self.hold_at_most(HELD_BYTES)

    def hold_at_most(self, size: float) -> None:
        if self._spill is None or self._held <= max(0, size):
            return
        parts: list[pl.DataFrame | _Run] = []
        for is_run, group in groupby(self.parts, lambda part: isinstance(part, list)):
            alike: list = list(group)
            parts += alike if is_run else [self._run_of(alike)]
        self.parts, self._held, self._spilled = parts, 0, True

    def _run_of(self, frames: list[pl.DataFrame]) -> _Run:
        assert self._spill is not None
        plays = pl.concat(frames, how="diagonal").sort("played_at", maintain_order=True)
        return [
            _Block(block["played_at"][0], self._spill.write(_packed(block)))
            for block in plays.iter_slices(BLOCK_PLAYS)
        ]

    def _read(self, block: _Block, columns: list[str] | None = None) -> pl.DataFrame:
        assert self._spill is not None
        return pl.read_ipc_stream(self._spill.read(block.extent), columns=columns)

    def scan(self, columns: list[str]) -> Iterator[pl.DataFrame]:
        """Some columns of all the plays, in no order."""
        for part in self.parts:
            if isinstance(part, list):
                yield pl.concat(self._read(block, columns) for block in part)
        if held := [part.select(columns) for part in self.parts if not isinstance(part, list)]:
            yield pl.concat(held)

    def drain(self) -> Iterator[pl.DataFrame]:
        """Take the plays out, in stretches that need only a stable sort of their own."""
        if not self._spilled:
            return self._all_at_once()
        self.hold_at_most(0)
        return self._merged(self._taken())

    def _all_at_once(self) -> Iterator[pl.DataFrame]:
        if self.parts:
            yield pl.concat(self._taken(), how="diagonal")

    def _taken(self) -> list:
        parts, self.parts = self.parts, []
        return parts

    def _merged(self, runs: Sequence[_Run]) -> Iterator[pl.DataFrame]:
        """Blocks are read in order of their first plays, so only the last one read of each run
        can hold plays that are later than an unread one."""
        waiting = sorted(
            ((block.first_time, number, block) for number, run in enumerate(runs) for block in run),
            reverse=True,
        )
        # Packed, as a slice would keep the text of every block that it ever shared a frame with.
        rest, left = _packed(pl.DataFrame()), 0
        while waiting or left:
            frames = [pl.read_ipc_stream(rest)]
            wanted = STRETCH_PLAYS + len(runs) * BLOCK_PLAYS - left
            while waiting and wanted > 0:
                _, number, block = waiting.pop()
                frames.append(self._read(block).with_columns(run=pl.lit(number, pl.UInt32)))
                wanted -= len(frames[-1])
            pool = pl.concat(frames, how="diagonal").sort("played_at", "run", maintain_order=True)
            rest, left = _packed(pool.slice(STRETCH_PLAYS)), max(0, len(pool) - STRETCH_PLAYS)
            frames = [pool.head(STRETCH_PLAYS).drop("run")]
            del pool  # so that the stretch is freed as soon as its taker is done
            yield frames.pop()


def _packed(plays: pl.DataFrame) -> bytes:
    return plays.write_ipc_stream(None, compression="lz4").getvalue()


def rows_of(fact: Fact) -> int:
    return 1 + len(getattr(fact, "tracks", None) or getattr(fact, "tags", None) or ())


class FactQueue:
    """The messages other than plays, in the order added."""

    def __init__(self, spill: Spill | None) -> None:
        self._spill = spill
        self._stored: list[Extent] = []
        self._held: list[Fact] = []
        self._rows = 0
        self.count = 0

    def add(self, fact: Fact) -> None:
        self._held.append(fact)
        self._rows += rows_of(fact)
        self.count += 1
        if self._spill is not None and self._rows >= HELD_FACT_ROWS:
            self._stored.append(self._spill.write(pack(list(self._held))))
            self._held, self._rows = [], 0

    def __iter__(self) -> Iterator[Fact]:
        for extent in self._stored:
            assert self._spill is not None
            yield from cast(list[Fact], unpack(self._spill.read(extent)))
        yield from self._held
