"""From a table of plays to checked columns."""

import polars as pl

from replay.reading.checks import check_fields, check_flag, check_text
from replay.reading.errors import UnreadableFile
from replay.reading.play_order import START, start_of
from replay.reading.table import LINE, FileTable
from replay.reading.times import seconds_of
from replay.reading.whole_file import WholeFile
from state.facts.names import MBID
from topics import limits
from topics.rules import PLAY_RULES, latest_play_time


def checked_plays(table: FileTable) -> pl.DataFrame:
    """The plays that `topics.validation` would accept.

    Where the file says when they ended, `played_at` is that time, and START is beside it.
    """
    table.layout.leave_out_non_plays(table)
    _leave_out_private(table)
    _name_user(table)
    check_fields(table, PLAY_RULES)
    if table.layout.source and "source" not in table:
        table.set(source=pl.lit(table.layout.source))
    if "reasonend" in table and "ms_played" in table:
        _find_lengths(table)
    ended = "played_at" not in table
    _check_times(table, "ended_at" if ended else "played_at")
    if table.layout.joins_by_mbid and "uri" in table and "track_id" not in table:
        _note_recordings(table)
    numbers = (*PLAY_RULES.numbers, *PLAY_RULES.flags)
    return table.rows.select(
        LINE,
        pl.col("played_at").cast(pl.UInt32),
        *([start_of(table).alias(START)] if ended else []),
        *(field for field in PLAY_RULES.texts if field in table),
        *(pl.col(field).cast(pl.Int64) for field in numbers if field in table),
    )


def _find_lengths(table: FileTable) -> None:
    """A play that ran to its end shows the length, also for the plays that were left early."""
    whole = pl.when(table.text("reasonend") == "trackdone").then("ms_played")
    track = [it for it in ("track_id", "artist", "title") if it in table]
    left_early = pl.col("skipped") if "skipped" in table else pl.lit(False)
    table.set(duration_ms=pl.coalesce(whole, pl.when(left_early).then(whole.max().over(track))))


def _note_recordings(table: FileTable) -> None:
    """An MBID's track gets the spelling that is most used."""
    named = table.rows.filter(pl.col("uri").str.contains(f"^{MBID.pattern}$"))
    spellings = (
        named.group_by("uri", "artist", "title")
        .len()
        .sort("len", "title", "artist", descending=[True, False, False])
    )
    for mbid, artist, title, _ in spellings.iter_rows():
        table.context.recordings.setdefault(mbid, (artist, title))


def _leave_out_private(table: FileTable) -> None:
    if "incognitomode" in table:
        check_flag(table, "incognitomode")
        table.leave_out("played in a private session", pl.col("incognitomode"))


def _name_user(table: FileTable) -> None:
    user = table.context.options.user
    check_text(table, "user", PLAY_RULES.texts["user"])
    names = table.rows["user"].drop_nulls() if "user" in table else pl.Series(dtype=pl.String)
    whole = table.context.whole
    if user is None:
        if whole.decide(
            "nameless", lambda named, rows: rows > named == 0, len(names), len(table.rows)
        ):
            raise UnreadableFile(
                f"{table.name} names no user: say whose plays they are with --user"
            )
    elif table.layout.personal or not _has_several(names, whole):
        table.set(user=pl.lit(user))
    else:
        table.note("it holds several users, who keep their names in spite of --user")
    table.set(user=table.text("user"))
    table.leave_out("no user", pl.col("user").is_null())


def _has_several(names: pl.Series, whole: WholeFile) -> bool:
    others = len(names) > 0 and (names != whole.carried.setdefault("first user", names[0])).any()
    return whole.anywhere("several users", others)


def _check_times(table: FileTable, field: str) -> None:
    table.leave_out("no time", pl.col(field).is_null())
    table.set(played_at=seconds_of(table, field))
    at = pl.col("played_at")
    table.leave_out("the time is not a date with a time of day, or a Unix time", at.is_null())
    table.leave_out("the time is before 1970", at < 0)
    table.set(played_at=at.floor())
    latest = latest_play_time(table.context.now)
    table.leave_out(
        f"the time is over {limits.SECONDS_AHEAD // 60} minutes in the future", at > latest
    )
