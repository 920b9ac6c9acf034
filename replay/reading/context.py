"""What the readers of one import share: the options, the clock and the report."""

import difflib
from collections.abc import Collection, Mapping
from typing import TYPE_CHECKING

import msgspec
from msgspec import Struct

from replay.reading.columns import columns_of, is_guessed_tags, kind_of, plain_name
from replay.reading.errors import UnknownLayout, UnreadableFile
from replay.reading.options import ReadOptions
from replay.reading.report import Report
from replay.reading.whole_file import WholeFile

if TYPE_CHECKING:
    from replay.reading.table import Layout


class ImportContext(Struct):
    options: ReadOptions
    now: float
    report: Report
    # The fields of the user's mapping whose column some file had.
    mapped: set[str] = set()
    # For each MBID, the artist and the title that its track is known by.
    recordings: dict[str, tuple[str, str]] = {}
    # By the start of their names, whose files some are.
    owners: dict[str, str] = {}
    # The file that is being read.
    whole: WholeFile = msgspec.field(default_factory=WholeFile)

    def columns(self, header: Collection[str], own_names: Mapping[str, str]) -> dict[str, str]:
        """The column of `header` that holds each field."""
        wanted = self.options.columns
        columns = columns_of(header, wanted, own_names)
        if self.options.library:
            _refuse_misspelled_rights(set(header) - set(columns.values()), columns)
        elif "tags" not in wanted and is_guessed_tags(columns, header):
            del columns["tags"]
        found = {field: plain_name(column) for field, column in columns.items()}
        self.mapped |= {field for field in wanted if found.get(field) == plain_name(wanted[field])}
        return columns

    def understands(self, header: Collection[str], layout: Layout) -> bool:
        fields = [*self.columns(header, layout.own_names), *layout.adds]
        return kind_of(fields, self.options.library) is not None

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
