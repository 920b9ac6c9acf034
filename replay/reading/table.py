"""A file's rows under Segue's field names, and what a layout may know about them."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any

import polars as pl
from msgspec import Raw, Struct

from replay.reading.columns import Kind, kind_of
from replay.reading.context import ImportContext
from replay.reading.errors import UnreadableFile
from replay.reading.report import PLACES_SHOWN
from topics.messages import Fact
from topics.rules import NOT_A_SPACE

LINE = "line"
JsonObject = dict[str, Raw]


class FileSample(Struct):
    """What a layout is recognised by."""

    # The header, or the keys of the records, as `plain_name` gives them.
    columns: set[str] = set()
    # The keys of the JSON object around the records.
    envelope: Collection[str] = ()
    # A line of a file that has no header, with tabs between its fields.
    row: str = ""


class Layout:
    """A plain table. Each module of `layouts` says how one program's export differs from it."""

    # Plays of two layouts are matched loosely, as two reports of one play.
    source: str | None = None
    # It is one person's, whatever names it holds.
    personal = False
    # Its times are UTC, though they may not say so.
    utc = False
    # Its times are to the second, even if all of a file's fall on a minute.
    to_the_second = False
    # For a field or a clue, the plain name of a column that others do not call so.
    own_names: Mapping[str, str] = {}
    # The fields that `adapt` adds.
    adds: tuple[str, ...] = ()
    # `adapt` must see all of a file's rows at once.
    is_read_whole = False
    # Plays with one MBID are of one track, however they spell it.
    joins_by_mbid = False

    # Of delimited text with no header: its columns, and how the lines above its rows start.
    header: Sequence[str] = ()
    remark_prefixes: tuple[str, ...] = ()
    # If not, between tabs a quote is an ordinary character.
    quoted = True

    # Of JSON: the objects within a record that `flatten` reads.
    nested: Mapping[str, Any] = {}

    def is_mine(self, sample: FileSample) -> bool:
        return True

    def unwrap(self, document: list[Raw] | JsonObject) -> tuple[list[Raw], JsonObject] | None:
        """If the records of this layout lie deep in a document: those, and the object around."""
        return None

    def flatten(self, records: pl.DataFrame) -> pl.DataFrame:
        """Add a column for each value that is wanted from `nested`."""
        return records

    def adapt(self, table: FileTable) -> None:
        """Put the values in Segue's units and words."""

    def leave_out_non_plays(self, table: FileTable) -> None:
        """Leave out the rows that look like plays of music and are not."""


PLAIN_TABLE = Layout()


def numbered_apart(names: Iterable[str]) -> Iterator[str]:
    """Players let two playlists have one name.

    >>> list(numbered_apart(["Rain", "Sun", "Rain"]))
    ['Rain', 'Sun', 'Rain (2)']
    """
    seen: Counter[str] = Counter()
    for name in names:
        seen[name] += 1
        yield name if seen[name] == 1 else f"{name} ({seen[name]})"


class FileTable(Struct):
    """A piece of a file. `rows` has a column for each field that the file has, and LINE."""

    name: str
    rows: pl.DataFrame
    context: ImportContext
    layout: Layout = PLAIN_TABLE
    # Parquet files and JSON arrays have rows, not lines.
    by_line: bool = True
    # The lines above the rows.
    remarks: list[str] = []
    # Its Unix times count from midnight on the player's own clock.
    local_epoch: bool = False
    # It may be Segue's own export, whose times are as they were stored.
    may_be_export: bool = False
    # The messages other than plays that stood among the rows, each with its line.
    facts: list[tuple[int, Fact]] = []

    def __contains__(self, field: str) -> bool:
        return field in self.rows.columns

    @property
    def kind(self) -> Kind | None:
        return kind_of(self.rows.columns, self.context.options.library)

    def place(self, line: int) -> str:
        return f"{self.name}:{line}" if self.by_line else f"{self.name} row {line}"

    def set(self, **columns: pl.Expr | pl.Series) -> None:
        self.rows = self.rows.with_columns(**columns)

    def leave_out(self, reason: str, condition: pl.Expr | pl.Series) -> None:
        bad = self.rows.with_columns(bad=condition)["bad"].fill_null(False)
        if count := int(bad.sum()):
            lines = self.rows[LINE].filter(bad).head(PLACES_SHOWN)
            self.context.report.leave_out(reason, count, map(self.place, lines))
            self.rows = self.rows.filter(~bad)

    def own_playlists(self) -> None:
        """Keep a listener's playlists from replacing another's of the same name."""
        if user := self.context.options.user:
            self.set(playlist=f"{user}/" + self.text("playlist"))

    def note(self, text: str) -> None:
        self.context.report.note(f"{self.name}: {text}")

    def text(self, field: str) -> pl.Expr:
        """A field as text, whatever its type in the file; null where the file lacks it."""
        if field not in self:
            return pl.lit(None, pl.String)
        column, dtype = pl.col(field), self.rows.schema[field]
        if dtype.is_nested():
            raise UnreadableFile(f"{self.name}: {field} holds lists or objects, not single values")
        if dtype.is_float():  # pandas turns ids into floats when one is missing
            return column.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
        return column.cast(pl.String)

    def filled(self, field: str) -> pl.Expr:
        """Whether a field has more than spaces."""
        return self.text(field).str.contains(NOT_A_SPACE).fill_null(False)
