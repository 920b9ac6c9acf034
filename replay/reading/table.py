"""A file's rows under Segue's field names, and the checks that every kind of table shares."""

import difflib
from collections.abc import Collection

import polars as pl
from msgspec import Struct

from replay.reading.errors import UnknownLayout, UnreadableFile
from replay.reading.layouts import TABLE, Layout, columns_of, kind_of, plain_name
from replay.reading.options import ReadOptions
from replay.reading.report import PLACES_SHOWN, Report
from topics.rules import NOT_A_SPACE

LINE = "line"
_FREE_CELLS = 20_000_000


class Reading(Struct):
    """What the readers of one import share."""

    options: ReadOptions
    now: float
    report: Report
    # The fields of the user's mapping whose column some file had.
    mapped: set[str] = set()

    def columns(self, header: Collection[str]) -> dict[str, str]:
        """The column of `header` that holds each field."""
        wanted, columns = self.options.columns, columns_of(header, self.options.columns)
        if self.options.library:
            _refuse_misspelled_rights(set(header) - set(columns.values()), columns)
        found = {field: plain_name(column) for field, column in columns.items()}
        self.mapped |= {field for field in wanted if found.get(field) == plain_name(wanted[field])}
        return columns

    def understands(self, header: Collection[str]) -> bool:
        return kind_of(self.columns(header), self.options.library) is not None

    def unknown_columns(self, name: str, header: Collection[str]) -> UnknownLayout:
        timed = "" if self.options.library else "played_at, and "
        return UnknownLayout(
            f"{name} is in no known layout. It starts with {', '.join(header)[:200]!r}, and needs"
            f" {timed}track_id or artist and title: name its columns with --columns FIELD=COLUMN"
            + ("" if self.options.library else ", or use --library for a list of tracks")
        )


def _refuse_misspelled_rights(unread: set[str], columns: dict[str, str]) -> None:
    """Passing over such a column would offer tracks that it takes down."""
    missing = [field for field in ("available", "regions") if field not in columns]
    for column in sorted(unread):
        for field in difflib.get_close_matches(plain_name(column), missing, n=1, cutoff=0.85):
            raise UnreadableFile(
                f"the column {column!r} looks like {field}: rename it, remove it,"
                f" or add --columns {field}={column}"
            )


def check_density(name: str, data: bytes, width: int) -> None:
    """Refuse text whose lines are so empty that its table would dwarf it."""
    if data.count(b"\n") * width > _FREE_CELLS + 2 * len(data):
        raise UnreadableFile(f"{name} is past the limit of {_FREE_CELLS:,} empty cells")


class Table(Struct):
    """`rows` has a column for each field that the file has, and LINE."""

    name: str
    rows: pl.DataFrame
    reading: Reading
    layout: Layout = TABLE
    # Parquet files and JSON arrays have rows, not lines.
    by_line: bool = True

    def __contains__(self, field: str) -> bool:
        return field in self.rows.columns

    def place(self, line: int) -> str:
        return f"{self.name}:{line}" if self.by_line else f"{self.name} row {line}"

    def set(self, **columns: pl.Expr | pl.Series) -> None:
        self.rows = self.rows.with_columns(**columns)

    def leave_out(self, reason: str, condition: pl.Expr | pl.Series) -> None:
        bad = self.rows.with_columns(bad=condition)["bad"].fill_null(False)
        if count := int(bad.sum()):
            lines = self.rows[LINE].filter(bad).head(PLACES_SHOWN)
            self.reading.report.leave_out(reason, count, map(self.place, lines))
            self.rows = self.rows.filter(~bad)

    def note(self, text: str) -> None:
        self.reading.report.note(f"{self.name}: {text}")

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
