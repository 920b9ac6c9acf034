"""JSON documents and JSON Lines: exports, tables, and Segue's own messages.

msgspec cuts a document into records, and polars reads their fields. Given a whole file, polars
refuses it for one broken line or one record that is no object, and cannot say where. Decoding each
record with msgspec instead makes an import take 1.3 times as long.
"""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from io import BytesIO
from itertools import islice
from typing import Any, get_args

import msgspec
import polars as pl
from msgspec import Raw

from replay.reading.columns import FIELDS
from replay.reading.context import ImportContext
from replay.reading.errors import MalformedFile, first_line
from replay.reading.formats.text import GUARD_LINE, Text
from replay.reading.layouts import LAYOUTS, layout_of
from replay.reading.table import LINE, PLAIN_TABLE, FileTable, JsonObject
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
_BROKEN = (msgspec.DecodeError, RecursionError, UnicodeError)
_decode_object = msgspec.json.Decoder(dict[str, Raw]).decode
_decode_array = msgspec.json.Decoder(list[Raw]).decode
_decode_document = msgspec.json.Decoder(list[Raw] | dict[str, Raw]).decode


def is_mine(text: Text) -> bool:
    opening = re.search(rb'\A\s*\[\s*[][{]|(?m:^)[ \t]*\{\s*["}]', text.head[:4096])
    return opening is not None or text.name.lower().endswith(".json")


def read(text: Text, context: ImportContext) -> Iterator[FileTable]:
    document = _document(text)
    if document is None:
        text.check_density(width=len(FIELDS))
    items, envelope = document or ([], {})
    # A document's records are in memory already. Lines are cut twice, unless they are few.
    pieces: Callable[[], Iterator[pl.DataFrame]] = partial(_lines, text)
    if document is not None:
        records = pl.Series("record", [str(raw, "utf-8") for raw in items], pl.String)
        pieces = [records.to_frame().with_row_index(LINE, offset=1)].__iter__
    elif text.is_one_piece:
        pieces = list(pieces()).__iter__
    samples = (rows["record"].gather_every(len(rows) // _SAMPLE + 1) for rows in pieces())
    keys = list({key: None for sample in samples for record in sample for key in _keys(record)})
    for rows in pieces():
        table = FileTable(text.name, rows, context, by_line=document is None)
        _read_fields(table, keys, envelope)
        yield table


def _read_fields(table: FileTable, keys: list[str], envelope: JsonObject) -> None:
    context, table.layout = table.context, layout_of(keys, envelope)
    table.may_be_export = table.by_line and table.layout is PLAIN_TABLE
    header, values = _keys_and_values(table, keys)
    columns = context.columns(header, table.layout.own_names)
    columns = {field: key for field, key in columns.items() if key in values.columns}
    table.set(**{field: values[key] for field, key in columns.items()})
    if (owner := envelope.get("username", envelope.get("user"))) and "user" not in table:
        with suppress(*_BROKEN):
            table.set(user=pl.lit(msgspec.json.decode(owner, type=str)))
    if "type" in table and table.layout is PLAIN_TABLE:
        table.facts = _facts(table)
    for field in filter(_TEXT.__contains__, columns):
        _leave_out_nested(table, field, columns[field])
    table.rows = table.rows.drop("record")
    if not context.understands(header, table.layout):
        if not context.whole.anywhere("a message", bool(table.facts)) and len(table.rows):
            context.whole.refuse(context.unknown_columns(table.name, header))
            table.rows = table.rows.clear()
        table.leave_out("no type, and not a play", pl.lit(True))


def _keys_and_values(table: FileTable, keys: list[str]) -> tuple[list[str], pl.DataFrame]:
    """The keys that the records have, and a column for each that may be wanted."""
    layout = table.layout
    nested = layout.nested if layout.nested.keys() & keys else {}
    # A rare field of a message may be missing from the sample.
    rare = [field for field in (*FIELDS, "type") if field not in keys and field not in nested]
    keys = [key for key in keys if key not in nested]
    wanted = table.context.columns(keys, layout.own_names).values()
    values = _values(table, {**dict.fromkeys([*wanted, *rare], pl.String), **nested}, rare)
    if nested:
        values = layout.flatten(values).drop(*nested)
    return list(dict.fromkeys([*keys, *values.columns])), values


def _document(text: Text) -> tuple[list[Raw], JsonObject] | None:
    """The records, and the object around them if there is one. None for JSON Lines."""
    envelope: JsonObject = {}
    data = next(text.pieces())
    try:
        if not text.is_one_piece:
            _check_opening(data)
            data = text.whole()
        document = _decode_document(data)
        for layout in LAYOUTS:
            with suppress(msgspec.ValidationError):
                if unwrapped := layout.unwrap(document):
                    return unwrapped
        if isinstance(document, dict):
            arrays = (document[key] for key in _WRAPPERS if key in document)
            if array := next((raw for raw in arrays if memoryview(raw)[:1] == b"["), None):
                envelope = document
            document = _decode_array(array) if array else [Raw(data)]
    except _BROKEN as problem:
        keys = {key for line in islice(BytesIO(data), _SAMPLE) for key in _keys(line)}
        if text.head[:4096].lstrip().startswith(b"[") or not keys or "scrobbles" in keys:
            raise MalformedFile(f"{text.name} is not valid JSON: {first_line(problem)}") from None
        return None
    return document, envelope


def _check_opening(piece: bytes) -> None:
    """Fail as the whole would, so that JSON Lines are told without reading them all."""
    try:
        _decode_document(piece)
    except msgspec.DecodeError as problem:
        if "truncated" not in str(problem):
            raise


def _lines(text: Text) -> Iterator[pl.DataFrame]:
    before = 0
    for piece in text.pieces():
        lines = pl.read_lines(GUARD_LINE + piece, name="record").with_row_index(LINE, before)
        before += len(lines) - 1
        yield lines.filter(pl.col("record").str.contains(r"\S"))


def _keys(record: str | bytes) -> list[str]:
    try:
        return list(_decode_object(record))
    except _BROKEN:
        return []


def _values(table: FileTable, schema: dict[str, Any], rare: list[str]) -> pl.DataFrame:
    """The records' fields as text. Broken records leave the table."""
    record = pl.col("record")
    # A playlist is bounded by its tracks, and goes in parts wherever its size matters.
    is_playlist = record.str.contains(r'^\s*\{\s*"type"\s*:\s*"playlist"')
    too_long = (record.str.len_bytes() > limits.MESSAGE_BYTES) & ~is_playlist
    table.leave_out(f"over {limits.MESSAGE_BYTES:,} bytes", too_long)
    table.leave_out("not a JSON object", ~record.str.contains(r"^\s*\{"))
    parts = [pl.DataFrame(schema=schema).drop(rare)]
    broken: list[int] = []
    for rows in table.rows.iter_slices(_RECORDS_AT_ONCE):
        try:
            part = _parse(rows["record"], schema, are_json=not table.by_line)
        except pl.exceptions.PolarsError:
            is_json = rows["record"].str.json_path_match("$").is_not_null()
            broken.extend(rows[LINE].filter(~is_json))
            part = _parse(rows["record"].filter(is_json), schema, are_json=True)
        parts.append(part.drop(key for key in rare if part[key].null_count() == len(part)))
    table.leave_out("not a JSON object", pl.col(LINE).is_in(broken))
    values = pl.concat(parts, how="diagonal")
    # Every piece of a file has the same columns.
    found = [key for key in rare if table.context.whole.anywhere(f"key {key}", key in values)]
    blanks = (
        pl.Series(key, dtype=pl.String).extend_constant(None, len(table.rows))
        for key in found
        if key not in values
    )
    return values.with_columns(blanks)


def _parse(records: pl.Series, schema: dict[str, Any], are_json: bool) -> pl.DataFrame:
    """A value of the wrong type is null."""
    if records.is_empty():
        return pl.DataFrame(schema=schema)
    if are_json and any(isinstance(it, pl.List) for it in schema.values()):
        # Eight times as fast on lists of objects. But it fails all records for one wrong type,
        # and may join broken ones.
        with suppress(pl.exceptions.PolarsError):
            return records.str.json_decode(pl.Struct(schema)).struct.unnest()
    lines = records.str.replace_all("\n", " ", literal=True).str.join("\n")
    return pl.read_ndjson(lines.cast(pl.Binary).item(), schema=schema, ignore_errors=True)


def _leave_out_nested(table: FileTable, field: str, key: str) -> None:
    """The parser gives lists and objects as text, which would pass for a name."""
    bracketed = table.text(field).str.starts_with("[") | table.text(field).str.starts_with("{")
    suspects = table.rows.select(pl.when(bracketed).then("record")).to_series()
    nested = suspects.str.contains(rf'"{pl.escape_regex(key)}"\s*:\s*[\[{{]')
    table.leave_out(f"{field} is a list or an object, not text", nested)


def _facts(table: FileTable) -> list[tuple[int, Fact]]:
    """Take the messages other than plays out of the table."""
    is_fact = pl.col("type").fill_null("play") != "play"
    types = table.rows["type"]
    is_known = types.is_in(["play", *_FACT_TYPES]).any() or types.has_nulls()
    if not table.context.whole.anywhere("a known type", is_known):
        return []  # the column means something else here
    facts: list[tuple[int, Any]] = []
    for line, record in table.rows.filter(is_fact).select(LINE, "record").iter_rows():
        try:
            data = record.encode()
            decode = decode_fact if len(data) > limits.MESSAGE_BYTES else decode_message
            facts.append((line, decode(data, table.context.now)))
        except InvalidMessage as problem:
            table.context.report.leave_out(str(problem), 1, [table.place(line)])
    table.rows = table.rows.filter(~is_fact)
    return facts
