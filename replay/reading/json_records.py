"""JSON documents and JSON Lines: exports, tables, and Segue's own messages."""

import re
from contextlib import suppress
from io import BytesIO
from itertools import islice
from typing import Any, get_args

import msgspec
import polars as pl
from msgspec import Raw

from replay.reading import layouts
from replay.reading.errors import MalformedFile, first_line
from replay.reading.files import File
from replay.reading.table import LINE, Reading, Table, check_density
from topics import limits
from topics.errors import InvalidMessage
from topics.messages import Fact
from topics.rules import PLAY_RULES
from topics.validation import decode_fact, decode_message

_FACT_TYPES = [fact.__struct_config__.tag for fact in get_args(Fact)]
_WRAPPERS = ("scrobbles", "listens", "plays", "payload", "messages", "items", "data")
# Other programs' records may have an object called `uri` or `source`, and are plays all the same.
_TEXT = {*PLAY_RULES.texts, "friend", "playlist", "tag"} - {"uri", "source"}
_SAMPLE = 200
_RECORDS_AT_ONCE = 20_000
_DEEPEST = 200
_BROKEN = (msgspec.DecodeError, RecursionError, UnicodeError)
_decode_object = msgspec.json.Decoder(dict[str, Raw]).decode
_decode_array = msgspec.json.Decoder(list[Raw]).decode
_decode_document = msgspec.json.Decoder(list[Raw] | dict[str, Raw]).decode

_NAMES = dict.fromkeys(["artist_name", "track_name", "release_name"], pl.String)
_DETAILS = dict.fromkeys(["duration_ms", "duration", "recording_mbid", "spotify_id"], pl.String)
_LISTEN = pl.Struct({**_NAMES, "additional_info": pl.Struct(_DETAILS)})


def looks_like_json(file: File) -> bool:
    opening = re.search(rb'\A\s*\[\s*[][{]|(?m:^)[ \t]*\{\s*["}]', file.data[:4096])
    return opening is not None or file.name.lower().endswith(".json")


def read_json(name: str, data: bytes, reading: Reading) -> tuple[Table, list[tuple[int, Fact]]]:
    """The rows, and the messages other than plays, each with its line."""
    table, envelope = _records(name, data, reading)
    table.rows = table.rows.filter(pl.col("record").str.strip_chars() != "")
    sample = table.rows["record"].gather_every(len(table.rows) // _SAMPLE + 1)
    keys = list({key: None for record in sample for key in _keys(record)})
    # A rare field of a message may be missing from the sample.
    rare = [field for field in (*layouts.FIELDS, "type") if field not in keys]
    schema: dict[str, Any] = dict.fromkeys(reading.columns(keys).values(), pl.String)
    schema |= dict.fromkeys(rare, pl.String)
    if "track_metadata" in keys:
        schema["track_metadata"] = _LISTEN
    values = _values(table, schema, rare)
    if "track_metadata" in keys:
        values = _flat_listens(values)
    header = list(dict.fromkeys([*keys, *values.columns]))
    columns = {f: c for f, c in reading.columns(header).items() if c in values.columns}
    table.set(**{field: values[column] for field, column in columns.items()})
    table.layout = layouts.LASTFMSTATS if "scrobbles" in envelope else layouts.layout_of(header)
    if "username" in envelope and "user" not in table:
        with suppress(*_BROKEN):
            table.set(user=pl.lit(msgspec.json.decode(envelope["username"], type=str)))
    facts = _facts(table) if "type" in table and table.layout is layouts.TABLE else []
    for field in filter(_TEXT.__contains__, columns):
        _leave_out_nested(table, field, columns[field])
    table.rows = table.rows.drop("record")
    if not table.rows.is_empty() and not reading.understands(header):
        if not facts:
            raise reading.unknown_columns(name, header)
        table.leave_out("no type, and not a play", pl.lit(True))
    return table, facts


def _records(name: str, data: bytes, reading: Reading) -> tuple[Table, dict[str, Raw]]:
    """The text of each record, and the object around them if there is one."""
    envelope: dict[str, Raw] = {}
    try:
        document = _decode_document(data)
        if isinstance(document, dict):
            arrays = (document[key] for key in _WRAPPERS if key in document)
            if array := next((raw for raw in arrays if memoryview(raw)[:1] == b"["), None):
                envelope = document
            document = _decode_array(array) if array else [Raw(data)]
        items = document
    except _BROKEN as problem:
        keys = {key for line in islice(BytesIO(data), _SAMPLE) for key in _keys(line)}
        if data[:4096].lstrip().startswith(b"[") or not keys or "scrobbles" in keys:
            raise MalformedFile(f"{name} is not valid JSON: {first_line(problem)}") from None
        check_density(name, data, width=len(layouts.FIELDS))
        lines = pl.read_lines(data, name="record", row_index_name=LINE, row_index_offset=1)
        return Table(name, lines, reading), envelope
    records = pl.Series("record", [str(raw, "utf-8") for raw in items], pl.String)
    rows = records.to_frame().with_row_index(LINE, offset=1)
    return Table(name, rows, reading, by_line=False), envelope


def _keys(record: str | bytes) -> list[str]:
    try:
        return list(_decode_object(record))
    except _BROKEN:
        return []


def _values(table: Table, schema: dict[str, Any], rare: list[str]) -> pl.DataFrame:
    """The records' fields as text. Broken records leave the table."""
    record = pl.col("record")
    # A playlist is bounded by its tracks, and goes in parts wherever its size matters.
    is_playlist = record.str.contains(r'^\s*\{\s*"type"\s*:\s*"playlist"')
    too_long = (record.str.len_bytes() > limits.MESSAGE_BYTES) & ~is_playlist
    table.leave_out(f"over {limits.MESSAGE_BYTES:,} bytes", too_long)
    # The parser recurses, so it must not meet deep nesting.
    busy = table.rows.filter(record.str.len_bytes() > 2 * _DEEPEST).filter(
        record.str.count_matches("[", literal=True) + record.str.count_matches("{", literal=True)
        > _DEEPEST
    )
    deep = [line for line, text in busy.select(LINE, "record").iter_rows() if not _keys(text)]
    table.leave_out("not a JSON object", pl.col(LINE).is_in(deep))
    table.leave_out("not a JSON object", ~record.str.contains(r"^\s*\{"))
    parts = [pl.DataFrame(schema=schema).drop(rare)]
    broken: list[int] = []
    for rows in table.rows.iter_slices(_RECORDS_AT_ONCE):
        try:
            part = _parse(rows["record"], schema)
        except pl.exceptions.PolarsError:
            is_json = rows["record"].str.json_path_match("$").is_not_null()
            broken.extend(rows[LINE].filter(~is_json))
            part = _parse(rows["record"].filter(is_json), schema)
        parts.append(part.drop(key for key in rare if part[key].null_count() == len(part)))
    table.leave_out("not a JSON object", pl.col(LINE).is_in(broken))
    return pl.concat(parts, how="diagonal")


def _parse(records: pl.Series, schema: dict[str, Any]) -> pl.DataFrame:
    if records.is_empty():
        return pl.DataFrame(schema=schema)
    lines = records.str.replace_all("\n", " ", literal=True).str.join("\n")
    return pl.read_ndjson(lines.cast(pl.Binary).item(), schema=schema, ignore_errors=True)


def _leave_out_nested(table: Table, field: str, key: str) -> None:
    """The parser gives lists and objects as text, which would pass for a name."""
    bracketed = table.text(field).str.starts_with("[") | table.text(field).str.starts_with("{")
    suspects = table.rows.select(pl.when(bracketed).then("record")).to_series()
    nested = suspects.str.contains(rf'"{pl.escape_regex(key)}"\s*:\s*[\[{{]')
    table.leave_out(f"{field} is a list or an object, not text", nested)


def _flat_listens(values: pl.DataFrame) -> pl.DataFrame:
    field = pl.col("track_metadata").struct.field
    detail = field("additional_info").struct.field
    seconds = detail("duration").cast(pl.Float64, strict=False)
    duration = pl.coalesce(detail("duration_ms").cast(pl.Float64, strict=False), seconds * 1000)
    return values.with_columns(
        *map(field, _NAMES),
        # Clients put anything in here, and a listen is worth keeping without it.
        duration_ms=pl.when(duration.is_between(0, limits.LONGEST_MS)).then(duration),
        uri=pl.coalesce(detail("recording_mbid"), detail("spotify_id")),
    )


def _facts(table: Table) -> list[tuple[int, Fact]]:
    """Take the messages other than plays out of the table."""
    is_fact = pl.col("type").fill_null("play") != "play"
    if (
        not table.rows["type"].is_in(["play", *_FACT_TYPES]).any()
        and not table.rows["type"].has_nulls()
    ):
        return []  # the column means something else here
    facts: list[tuple[int, Any]] = []
    for line, record in table.rows.filter(is_fact).select(LINE, "record").iter_rows():
        try:
            data = record.encode()
            decode = decode_fact if len(data) > limits.MESSAGE_BYTES else decode_message
            facts.append((line, decode(data, table.reading.now)))
        except InvalidMessage as problem:
            table.reading.report.leave_out(str(problem), 1, [table.place(line)])
    table.rows = table.rows.filter(~is_fact)
    return facts
