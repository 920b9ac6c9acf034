"""`topics.rules` for whole columns: a row that would be refused as a message is left out."""

import polars as pl

from replay.reading.table import FileTable
from topics.messages import TrackName
from topics.rules import PLAY_RULES, FieldRules, TextRule

TRACK_FIELDS = TrackName.__struct_fields__
_TRUE = ["true", "t", "yes", "y", "1", "1.0"]
_FALSE = ["false", "f", "no", "n", "0", "0.0"]
_MISSING = ["", "null", "none", "nan", "na", "n/a", "\\n"]


def check_fields(table: FileTable, rules: FieldRules) -> None:
    """Check a track and each other field of a message type, and give each column its type."""
    check_track(table)
    for field, rule in rules.texts.items():
        if field not in TRACK_FIELDS:
            check_text(table, field, rule)
    for field, most in rules.numbers.items():
        if "ms" in field.split("_"):
            _check_ungrouped(table, field)
        check_number(table, field, most)
    for field in rules.flags:
        check_flag(table, field)


def check_track(table: FileTable) -> None:
    for field in TRACK_FIELDS:
        check_text(table, field, PLAY_RULES.texts[field])
    if "track_id" not in table or table.rows["track_id"].has_nulls():
        named = table.filled("artist") & table.filled("title")
        unnamed = table.text("track_id").is_null() & ~named
        table.leave_out("no track_id, or artist and title", unnamed)


def check_text(table: FileTable, field: str, rule: TextRule) -> None:
    if field not in table:
        return
    table.set(**{field: table.text(field)})
    # Bytes are quicker to count than characters.
    sizes = table.rows[field].str.len_bytes()
    if (sizes > rule.longest).any():
        too_long = pl.col(field).str.len_chars() > rule.longest
        table.leave_out(f"{field} is over {rule.longest:,} characters", too_long)
    if rule.is_id and (sizes == 0).any():
        table.set(**{field: pl.col(field).replace("", None)})


def check_number(table: FileTable, field: str, most: float) -> None:
    if field in table:
        number = table.text(field).str.strip_chars().cast(pl.Float64, strict=False)
        in_range = pl.when(number.is_between(0, most)).then(number)
        _convert(table, field, in_range, f"a number from 0 to {most:,.0f}")


def check_flag(table: FileTable, field: str) -> None:
    if field in table:
        word = table.text(field).str.strip_chars().str.to_lowercase()
        flag = pl.when(word.is_in(_TRUE)).then(True).when(word.is_in(_FALSE)).then(False)
        _convert(table, field, flag, "true or false")


def _check_ungrouped(table: FileTable, field: str) -> None:
    """Read as 180 ms, 180.000 would turn a listen into a skip."""
    if table.rows.schema.get(field) == pl.String:
        grouped = pl.col(field).str.contains(r"^[1-9]\d{0,2}[.,]\d{3}$")
        table.leave_out(f"{field} may have a thousands separator: write 180000", grouped)


def _convert(table: FileTable, field: str, value: pl.Expr, expected: str) -> None:
    table.set(converted=value)
    if table.rows["converted"].null_count() > table.rows[field].null_count():
        given = ~table.text(field).str.strip_chars().str.to_lowercase().is_in(_MISSING)
        table.leave_out(f"{field} is not {expected}", given & pl.col("converted").is_null())
    table.rows = table.rows.drop(field).rename({"converted": field})
