"""What the readers of one import share: the options, the clock and the report."""

import difflib
from collections.abc import Collection, Mapping

import msgspec
from msgspec import Struct

from replay.reading.columns import columns_of, kind_of, plain_name
from replay.reading.errors import UnknownLayout, UnreadableFile
from replay.reading.options import ReadOptions
from replay.reading.report import Report
from replay.reading.whole_file import WholeFile


class ImportContext(Struct):
    options: ReadOptions
    now: float
    report: Report
    # The fields of the user's mapping whose column some file had.
    mapped: set[str] = set()
    # The file that is being read.
    whole: WholeFile = msgspec.field(default_factory=WholeFile)

    def columns(self, header: Collection[str], own_names: Mapping[str, str]) -> dict[str, str]:
        """The column of `header` that holds each field."""
        wanted = self.options.columns
        columns = columns_of(header, wanted, own_names)
        if self.options.library:
            _refuse_misspelled_rights(set(header) - set(columns.values()), columns)
        found = {field: plain_name(column) for field, column in columns.items()}
        self.mapped |= {field for field in wanted if found.get(field) == plain_name(wanted[field])}
        return columns

    def understands(self, header: Collection[str]) -> bool:
        return kind_of(self.columns(header, {}), self.options.library) is not None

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
