"""A file's rows under Segue's field names, and the checks that every kind of table shares."""

import difflib
from collections.abc import Collection

import polars as pl
from msgspec import Struct

from replay.reading.errors import UnknownLayout, UnreadableFile
from replay.reading.layouts import TABLE, Layout, columns_of, kind_of, plain_name
from replay.reading.options import ReadOptions
from replay.reading.report import PLACES_SHOWN, Report
from topics import limits

LINE = "line"
NO_TRACK = "no track_id, or artist and title"
_TRUE = ["true", "t", "yes", "y", "1", "1.0"]
_FALSE = ["false", "f", "no", "n", "0", "0.0"]
_MISSING = ["", "null", "none", "nan", "na", "n/a", "\\n"]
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

    def check_text(self, *fields: str, limit: int = limits.TEXT_LENGTH) -> None:
        for field in filter(self.__contains__, fields):
            self.rows = self.rows.with_columns(self.text(field))
            sizes = self.rows[field].str.len_bytes()
            if (sizes > limit).any():
                too_long = pl.col(field).str.len_chars() > limit
                self.leave_out(f"{field} is over {limit:,} characters", too_long)
            if field not in ("artist", "title", "album", "uri", "source") and (sizes == 0).any():
                self.rows = self.rows.with_columns(pl.col(field).replace("", None))

    def check_track(self) -> None:
        self.check_text("track_id", "artist", "title", "album", "uri")
        if "track_id" not in self or self.rows["track_id"].has_nulls():
            named = self.filled("artist") & self.filled("title")
            self.leave_out(NO_TRACK, self.text("track_id").is_null() & ~named)

    def filled(self, field: str) -> pl.Expr:
        return (self.text(field).str.strip_chars() != "").fill_null(False)

    def check_number(self, field: str, most: float) -> None:
        if field in self:
            number = self.text(field).str.strip_chars().cast(pl.Float64, strict=False)
            in_range = pl.when(number.is_between(0, most)).then(number)
            self._convert(field, in_range, f"a number from 0 to {most:,.0f}")

    def check_milliseconds(self, field: str) -> None:
        if self.rows.schema.get(field) == pl.String:
            grouped = pl.col(field).str.contains(r"^[1-9]\d{0,2}[.,]\d{3}$")
            self.leave_out(f"{field} may have a thousands separator: write 180000", grouped)
        self.check_number(field, limits.LONGEST_MS)

    def check_flag(self, field: str) -> None:
        if field in self:
            word = self.text(field).str.strip_chars().str.to_lowercase()
            flag = pl.when(word.is_in(_TRUE)).then(True).when(word.is_in(_FALSE)).then(False)
            self._convert(field, flag, "true or false")

    def _convert(self, field: str, value: pl.Expr, expected: str) -> None:
        self.set(converted=value)
        if self.rows["converted"].null_count() > self.rows[field].null_count():
            given = ~self.text(field).str.strip_chars().str.to_lowercase().is_in(_MISSING)
            self.leave_out(f"{field} is not {expected}", given & pl.col("converted").is_null())
        self.rows = self.rows.drop(field).rename({"converted": field})
