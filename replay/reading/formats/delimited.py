"""CSV, TSV and their kin: finding the separator and the header, and reading the rows.

Polars reads the cells: with `csv` alone, an import takes 1.4 times as long. But either one lets a
stray quote swallow the rows after it, and polars refuses a whole file for `"Tin" Roof`. Such files
go to `_records`, which loses no row. The separator and the header are those that give known
columns: neither library finds a header that has a title above it.
"""

import csv
from collections.abc import Iterator, Sequence
from io import BytesIO
from itertools import islice, product, takewhile
from operator import methodcaller

import polars as pl
from msgspec import Struct

from replay.reading.context import ImportContext
from replay.reading.files import marking_last
from replay.reading.formats.text import GUARD_LINE, Text, count_of
from replay.reading.layouts import LAYOUTS, layout_of
from replay.reading.table import LINE, PLAIN_TABLE, FileSample, FileTable, Layout

_SEPARATORS = "\t,;|"
_HEAD_LINES = 500
_RECORD_LINES = 20
_LONGEST_CELL_LINES = 10_000
_HEADERLESS = [layout for layout in LAYOUTS if layout.header]
_REMARKS = tuple(prefix for layout in _HEADERLESS for prefix in layout.remark_prefixes)


class _Shape(Struct):
    separator: str
    header: Sequence[str]
    layout: Layout
    lines_above: int
    quoted: bool = True
    # A space follows each separator.
    spaced: bool = False


def is_mine(text: Text) -> bool:
    """Any text may be, so this format is asked last."""
    return True


def read(text: Text, context: ImportContext) -> Iterator[FileTable]:
    head = text.head.decode(errors="ignore").split("\n")[:_HEAD_LINES]
    shape = _shape_of(head, context)
    if shape is None:
        raise context.unknown_columns(text.name, [next(filter(None, map(str.strip, head)), "")])
    # One column more than the header has shows the rows that have too many.
    width = len(shape.header) + 1
    text.check_density(width)
    remarks = [line.strip() for line in head[: shape.lines_above]]
    columns = context.columns(shape.header, shape.layout.own_names)
    for cells in _cells(text, shape, width):
        cells = cells.with_columns(
            pl.col(pl.String).str.strip_chars(" \t\n\0\xa0").replace("", None)
        )
        cells = cells.filter(pl.any_horizontal(pl.col(pl.String).is_not_null()))
        table = FileTable(text.name, cells, context, shape.layout, remarks=remarks)
        table.leave_out("more fields than the table has columns", pl.nth(width - 1).is_not_null())
        table.rows = table.rows.select(
            LINE, **{field: pl.nth(shape.header.index(column)) for field, column in columns.items()}
        )
        _restore_ids(table)
        yield table


def _shape_of(head: list[str], context: ImportContext) -> _Shape | None:
    columns = context.options.columns.values()
    if columns and all(map(str.isdecimal, columns)):
        separator = max(_SEPARATORS, key=head[0].count)
        numbers = [str(number) for number, _ in enumerate(_fields(head[0], separator), 1)]
        is_known = context.understands(numbers, PLAIN_TABLE)
        return _Shape(separator, numbers, PLAIN_TABLE, 0) if is_known else None
    # A remark may look like a header, so it is tried last.
    lines = sorted(enumerate(head), key=lambda it: it[1].startswith(_REMARKS))
    for (number, line), separator in product(lines, _SEPARATORS):
        if separator not in line:
            continue
        fields = _fields(line, separator)
        if context.understands(fields, layout := layout_of(fields)):
            return _Shape(separator, fields, layout, number + 1, spaced=f"{separator} " in line)
        if shape := _headerless_shape(head, line, separator):
            return shape
    return None


def _headerless_shape(head: list[str], line: str, separator: str) -> _Shape | None:
    """The shape of the layout that `line` is a row of."""
    for layout in _HEADERLESS:
        quoted = layout.quoted or separator != "\t" or line.count('"\t"') > 2
        fields = [field.replace("\t", " ") for field in _fields(line, separator, quoted)]
        if layout.is_mine(FileSample(row="\t".join(fields).rstrip())):
            is_remark = methodcaller("startswith", ("sep=", *layout.remark_prefixes))
            above = len(list(takewhile(is_remark, head)))
            spaced = line.count(f"{separator} ") >= len(fields) - 1
            return _Shape(separator, layout.header, layout, above, quoted, spaced)
    return None


def _fields(line: str, separator: str, quoted: bool = True) -> list[str]:
    fields = next(csv.reader([line], **_dialect(separator, quoted)))
    return [field.strip() for field in fields]


def _dialect(separator: str, quoted: bool = True) -> dict:
    quoting = csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE
    return {"delimiter": separator, "skipinitialspace": True, "quoting": quoting}


def _schema(width: int) -> dict[str, type[pl.String]]:
    return {str(column): pl.String for column in range(width)}


def _cells(text: Text, shape: _Shape, width: int) -> Iterator[pl.DataFrame]:
    """The cells and LINE of each piece. A record that may go on is left for the next."""
    rest, lines_before = b"", 0
    for piece, is_last in marking_last(text.pieces()):
        stream = BytesIO(rest + piece)
        lines_before += len(list(islice(stream, max(0, shape.lines_above - lines_before))))
        data = stream.read()
        end = len(data) if is_last or not shape.quoted else _end_outside_quotes(data)
        cells = _regular_cells(data[:end], shape, width)
        if cells is None:
            stream = BytesIO(data)
            sure, *unsure = data.rsplit(b"\n", _RECORD_LINES)
            stop = len(data) if is_last else len(sure) * (len(unsure) == _RECORD_LINES)
            cells = _irregular_cells(stream, stop, shape, width)
            end = stream.tell()
        yield cells.with_columns(pl.col(LINE) + lines_before)
        rest, lines_before = data[end:], lines_before + count_of(b"\n", data[:end])


def _end_outside_quotes(data: bytes) -> int:
    end, quotes = len(data), count_of(b'"', data)
    for _ in range(_LONGEST_CELL_LINES):
        if quotes % 2 == 0:
            return end
        start = data.rfind(b"\n", 0, end - 1) + 1
        end, quotes = start, quotes - data.count(b'"', start, end)
    return len(data)


def _regular_cells(data: bytes, shape: _Shape, width: int) -> pl.DataFrame | None:
    """None if the quotes break the rules."""
    if shape.spaced and shape.quoted:
        return None
    try:
        cells = pl.read_csv(
            GUARD_LINE + data,
            skip_lines=1,
            has_header=False,
            separator=shape.separator,
            quote_char='"' if shape.quoted else None,
            schema=_schema(width),
            extra_columns="ignore",
            missing_columns="insert",
            truncate_ragged_lines=True,
            raise_if_empty=False,
        )
    except pl.exceptions.PolarsError:
        return None
    line = pl.int_range(pl.len(), dtype=pl.get_index_type()) + 1
    if len(cells) < count_of(b"\n", data) + (not data.endswith(b"\n")):
        breaks = pl.sum_horizontal(pl.all().str.count_matches("\n", literal=True))
        separators = pl.sum_horizontal(pl.all().str.count_matches(shape.separator, literal=True))
        if cells.select(((breaks > 0) & (separators >= width - 2)).any()).item():
            return None
        line += breaks.cum_sum() - breaks
    return cells.with_columns(line.alias(LINE))


def _irregular_cells(stream: BytesIO, stop: int, shape: _Shape, width: int) -> pl.DataFrame:
    padding = [""] * width
    records = (
        (*(fields + padding)[:width], line) for line, fields in _records(stream, stop, shape)
    )
    schema = pl.Schema([*_schema(width).items(), (LINE, pl.get_index_type())])
    chunks = iter(lambda: list(islice(records, 50_000)), [])
    return pl.concat(
        [pl.DataFrame(schema=schema), *(pl.DataFrame(c, schema, orient="row") for c in chunks)]
    )


def _records(stream: BytesIO, stop: int, shape: _Shape) -> Iterator[tuple[int, list[str]]]:
    """Each record that starts before `stop`, and its line.

    A stray quote is an ordinary character, and swallows no row.
    """
    line = 1
    dialect = csv.reader([], strict=True, **_dialect(shape.separator)).dialect
    while (start := stream.tell()) < stop:
        # Without a bound, each stray quote could send the reader to the end of the file.
        reader = csv.reader(map(bytes.decode, islice(stream, _RECORD_LINES)), dialect)
        try:
            fields = next(reader)
        except csv.Error:
            fields = None
        length = reader.line_num
        if fields is None or (
            length > 1 and "".join(fields).count(shape.separator) >= len(shape.header) - 1
        ):
            stream.seek(start)
            fields, length = stream.readline().decode().split(shape.separator), 1
        yield line, fields
        line += length


def _restore_ids(table: FileTable) -> None:
    """Undo what other programs do to ids: 7.0 for 7, and accents as separate characters."""
    for field in filter(table.__contains__, ("user", "friend", "track_id", "playlist", "session")):
        ids = table.rows[field]
        floats = ids.str.ends_with(".0").all() and ids.str.contains(r"^\d+\.0$").all()
        if not table.context.whole.anywhere(f"a {field} that is no float", not floats):
            table.set(**{field: ids.str.strip_suffix(".0")})
        elif field in ("user", "friend") and (ids.str.len_bytes() > ids.str.len_chars()).any():
            table.set(**{field: ids.str.normalize("NFC")})
