"""CSV, TSV and their kin: finding the separator and the header, and reading the rows."""

import csv
import re
from collections.abc import Iterator
from io import BytesIO
from itertools import islice, product, takewhile

import polars as pl
from msgspec import Struct, structs

from replay.reading import layouts
from replay.reading.layouts import Layout
from replay.reading.table import LINE, Reading, Table, check_density

_SEPARATORS = "\t,;|"
_HEAD_LINES = 500
_RECORD_LINES = 20
_HEAD_BYTES = 2**16


class _Headerless(Struct):
    layout: Layout
    header: list[str]
    # What one of its rows looks like, with tabs between the fields.
    pattern: str
    # If not, between tabs a quote is an ordinary character.
    quoted: bool = False


_HEADERLESS = (
    _Headerless(
        layouts.LASTFM_1K,
        ["user", "played_at", "artist_mbid", "artist", "uri", "title"],
        r"[^\t]+\t\d{4}-\d\d-\d\d[T ]\d\d:[^\t]+\t([\da-f-]{36})?\t[^\t]+\t([\da-f-]{36})?\t[^\t]+",
    ),
    _Headerless(
        layouts.SCROBBLER_LOG,
        ["artist", "album", "title", "number", "duration_ms", "skipped", "played_at", "uri"],
        r"([^\t]*\t){5}[LS]\t\d[^\t]*(\t[^\t]*)?",
    ),
    _Headerless(
        layouts.LASTFM_TO_CSV,
        ["artist", "album", "title", "played_at"],
        r"([^\t]*\t){3}\d\d?[ -][A-Za-z]{3,9}[ -]\d{2,4},? \d\d?:\d\d[^\t]*",
        quoted=True,
    ),
)


class _Shape(Struct):
    separator: str
    header: list[str]
    layout: Layout
    lines_above: int
    quoted: bool = True
    # A space follows each separator.
    spaced: bool = False


def read_delimited(name: str, data: bytes, reading: Reading) -> Table:
    head = data[:_HEAD_BYTES].decode(errors="ignore").split("\n")[:_HEAD_LINES]
    shape = _shape_of(head, reading)
    if shape is None:
        raise reading.unknown_columns(name, [next(filter(None, map(str.strip, head)), "")])
    # One column more than the header has shows the rows that have too many.
    width = len(shape.header) + 1
    check_density(name, data, width)
    cells = _regular_cells(data, shape, width)
    if cells is None:
        cells = _irregular_cells(data, shape, width)
    cells = cells.with_columns(pl.col(pl.String).str.strip_chars(" \t\r\n\0\xa0").replace("", None))
    cells = cells.filter(pl.any_horizontal(pl.col(pl.String).is_not_null()))
    table = Table(name, cells, reading, shape.layout)
    table.leave_out("more fields than the table has columns", pl.nth(width - 1).is_not_null())
    columns = reading.columns(shape.header)
    table.rows = table.rows.select(
        LINE, **{field: pl.nth(shape.header.index(column)) for field, column in columns.items()}
    )
    _restore_ids(table)
    if shape.layout is layouts.SCROBBLER_LOG:
        _adapt_scrobbler_log(table, [line.strip() for line in head[: shape.lines_above]])
    return table


def _shape_of(head: list[str], reading: Reading) -> _Shape | None:
    columns = reading.options.columns.values()
    if columns and all(map(str.isdecimal, columns)):
        separator = max(_SEPARATORS, key=head[0].count)
        numbers = [str(number) for number, _ in enumerate(_fields(head[0], separator), 1)]
        return (
            _Shape(separator, numbers, layouts.TABLE, 0) if reading.understands(numbers) else None
        )
    for (number, line), separator in product(enumerate(head), _SEPARATORS):
        if separator not in line:
            continue
        if reading.understands(fields := _fields(line, separator)):
            layout, spaced = layouts.layout_of(fields), f"{separator} " in line
            return _Shape(separator, fields, layout, number + 1, spaced=spaced)
        for known in _HEADERLESS:
            quoted = known.quoted or separator != "\t" or line.count('"\t"') > 2
            fields = [field.replace("\t", " ") for field in _fields(line, separator, quoted)]
            if re.fullmatch(known.pattern, "\t".join(fields).rstrip()):
                above = len(list(takewhile(_is_remark, head)))
                spaced = line.count(f"{separator} ") >= len(fields) - 1
                return _Shape(separator, known.header, known.layout, above, quoted, spaced)
    return None


def _fields(line: str, separator: str, quoted: bool = True) -> list[str]:
    fields = next(csv.reader([line.replace("\r", "")], **_dialect(separator, quoted)))
    return [field.strip() for field in fields]


def _is_remark(line: str) -> bool:
    return line.startswith(("#AUDIOSCROBBLER/", "#TZ/", "#CLIENT/", "sep="))


def _dialect(separator: str, quoted: bool = True) -> dict:
    quoting = csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE
    return {"delimiter": separator, "skipinitialspace": True, "quoting": quoting}


def _schema(width: int) -> dict[str, type[pl.String]]:
    return {str(column): pl.String for column in range(width)}


def _regular_cells(data: bytes, shape: _Shape, width: int) -> pl.DataFrame | None:
    """The cells and LINE, or None if the file's quotes break the rules."""
    if shape.spaced and shape.quoted:
        return None
    try:
        cells = pl.read_csv(
            data,
            has_header=False,
            separator=shape.separator,
            quote_char='"' if shape.quoted else None,
            skip_lines=shape.lines_above,
            schema=_schema(width),
            extra_columns="ignore",
            missing_columns="insert",
            truncate_ragged_lines=True,
            raise_if_empty=False,
        )
    except pl.exceptions.PolarsError:
        return None
    line = pl.int_range(pl.len(), dtype=pl.get_index_type()) + shape.lines_above + 1
    if len(cells) + shape.lines_above < data.count(b"\n") + (not data.endswith(b"\n")):
        breaks = pl.sum_horizontal(pl.all().str.count_matches("\n", literal=True))
        separators = pl.sum_horizontal(pl.all().str.count_matches(shape.separator, literal=True))
        if cells.select(((breaks > 0) & (separators >= width - 2)).any()).item():
            return None
        line += breaks.cum_sum() - breaks
    return cells.with_columns(line.alias(LINE))


def _irregular_cells(data: bytes, shape: _Shape, width: int) -> pl.DataFrame:
    padding = [""] * width
    records = ((*(fields + padding)[:width], line) for line, fields in _records(data, shape))
    schema = pl.Schema([*_schema(width).items(), (LINE, pl.get_index_type())])
    chunks = iter(lambda: list(islice(records, 50_000)), [])
    return pl.concat(
        [pl.DataFrame(schema=schema), *(pl.DataFrame(c, schema, orient="row") for c in chunks)]
    )


def _records(data: bytes, shape: _Shape) -> Iterator[tuple[int, list[str]]]:
    """Each record and its line. A stray quote is an ordinary character, and swallows no row."""
    stream = BytesIO(data)
    line = 1 + len(list(islice(stream, shape.lines_above)))
    dialect = csv.reader([], strict=True, **_dialect(shape.separator)).dialect
    while (start := stream.tell()) < len(data):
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


def _restore_ids(table: Table) -> None:
    """Undo what other programs do to ids: 7.0 for 7, and accents as separate characters."""
    for field in filter(table.__contains__, ("user", "friend", "track_id", "playlist", "session")):
        ids = table.rows[field]
        if ids.str.ends_with(".0").all() and ids.str.contains(r"^\d+\.0$").all():
            table.set(**{field: ids.str.strip_suffix(".0")})
        elif field in ("user", "friend"):
            table.set(**{field: ids.str.normalize("NFC")})


def _adapt_scrobbler_log(table: Table, remarks: list[str]) -> None:
    table.set(
        duration_ms=pl.col("duration_ms").cast(pl.Float64, strict=False) * 1000,
        skipped=pl.col("skipped").str.to_uppercase().replace({"S": "true", "L": "false"}),
    )
    table.layout = structs.replace(table.layout, local_epoch="#TZ/UTC" not in remarks)
    if "#TZ/UNKNOWN" in remarks:
        zone = table.reading.options.timezone
        advice = "UTC: give the player's zone with --timezone"
        table.note(f"its times are in local time (#TZ/UNKNOWN), and were read as {zone or advice}")
