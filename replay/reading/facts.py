"""From tables to the messages other than plays: playlists, tags, follows and libraries."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from datetime import date, timedelta
from typing import Any

import msgspec
import polars as pl

from replay.reading.checks import TRACK_FIELDS, check_fields, check_number, check_text, check_track
from replay.reading.table import LINE, FileTable
from state.facts.names import fold, fold_artist
from topics import limits
from topics.messages import Fact, Follow, Playlist, Tagging, Track, TrackName
from topics.rules import PLAY_RULES, TextRule, release_day, rules_of

_TRACK_RULES = rules_of(Track)
_ID = PLAY_RULES.texts["user"]
_LARGEST_COUNT = 10**9


def _rows(table: FileTable, *fields: str) -> Iterator[tuple[Any, ...]]:
    columns = (pl.col(f) if f in table else pl.lit(None).alias(f) for f in fields)
    return table.rows.with_columns(columns).select(fields).iter_rows()


def _as_lists(table: FileTable, field: str) -> None:
    """Split a column such as `rock; folk` into lists."""
    if field in table and table.rows.schema[field] != pl.List:
        parts = table.text(field).str.extract_all(r'[^;,|\[\]"]+')
        # A blank cell says nothing, while `[]` is an empty list.
        table.set(**{field: pl.when(table.filled(field)).then(parts)})
    if field in table:
        word = pl.element().cast(pl.String).str.strip_chars()
        usable = word.str.len_chars().is_between(1, limits.TEXT_LENGTH)
        table.set(**{field: pl.col(field).list.eval(word.filter(usable))})


def _within_size_limit(table: FileTable, facts: Iterable[tuple[int, Fact]]) -> list[Fact]:
    """Those that fit in a message, each given with its line."""
    kept = []
    for line, fact in facts:
        if len(msgspec.json.encode(fact)) <= limits.MESSAGE_BYTES:
            kept.append(fact)
        else:
            reason = f"over {limits.MESSAGE_BYTES:,} bytes"
            table.context.report.leave_out(reason, 1, [table.place(line)])
    return kept


def playlists(table: FileTable) -> list[Fact]:
    check_text(table, "playlist", _ID)
    check_text(table, "user", _ID)
    table.leave_out("no playlist", pl.col("playlist").is_null())
    check_track(table)
    check_number(table, "position", _LARGEST_COUNT)
    if "position" in table:
        table.rows = table.rows.sort("position", nulls_last=True, maintain_order=True)
    owners = table.rows["user"].drop_nulls().n_unique() if "user" in table else 0
    if table.context.options.user is not None and owners <= 1:
        table.set(user=pl.lit(table.context.options.user))
    table.set(user=table.text("user"))
    # Two people may each have a playlist called "Favourites".
    shared = pl.col("user").drop_nulls().n_unique().over("playlist") > 1
    owned = pl.concat_str("user", "playlist", separator="/", ignore_nulls=True)
    table.set(
        playlist=pl.when(shared).then(owned.str.head(limits.TEXT_LENGTH)).otherwise("playlist")
    )
    table.leave_out(
        f"past a playlist's limit of {limits.PLAYLIST_TRACKS:,} tracks",
        pl.int_range(pl.len()).over("playlist") >= limits.PLAYLIST_TRACKS,
    )
    found: dict[str, Playlist] = {}
    for key, user, track_id, artist, title, album, uri in _rows(
        table, "playlist", "user", *TRACK_FIELDS
    ):
        if key not in found:
            found[key] = Playlist(id=key, user=user, tracks=[])
        name = TrackName(track_id=track_id, artist=artist, title=title, album=album, uri=uri)
        found[key].tracks.append(name)
    return list(found.values())


def tags(table: FileTable) -> list[Fact]:
    if "tag" not in table:
        _as_lists(table, "tags")
        table.rows = table.rows.rename({"tags": "tag"}).explode("tag")
    check_text(table, "tag", TextRule(limits.TEXT_LENGTH))
    for field in ("track_id", "artist", "title"):
        check_text(table, field, _TRACK_RULES.texts[field])
    table.leave_out("no tag", ~table.filled("tag"))
    table.leave_out("no track_id or artist", ~table.filled("track_id") & ~table.filled("artist"))
    table.set(title=pl.when(table.filled("title")).then(table.text("title")))
    check_number(table, "count", _LARGEST_COUNT)
    table.set(count=pl.col("count").fill_null(1) if "count" in table else pl.lit(1.0))
    table.leave_out("a tag with a count of 0", pl.col("count") == 0)
    table.set(track_id=table.text("track_id"), artist=table.text("artist"))
    spellings = table.rows.group_by("track_id", "artist", "title", maintain_order=True)
    # A message replaces the earlier tags of its subject, so all spellings must go into one.
    subjects: dict[object, tuple[Any, ...]] = {}
    weights: dict[object, Counter[str]] = defaultdict(Counter)
    for track_id, artist, title, line, words, counts in spellings.agg(
        pl.first(LINE), "tag", "count"
    ).iter_rows():
        key = track_id or (fold_artist(artist or ""), fold(title or ""))
        subjects.setdefault(key, (track_id, artist, title, line))
        for word, count in zip(words, counts, strict=True):
            weights[key][word] += count
    found: list[tuple[int, Fact]] = []
    for key, (track_id, artist, title, line) in subjects.items():
        if (excess := len(weights[key]) - limits.TAGS) > 0:
            reason = f"past the limit of {limits.TAGS:,} tags, of which the most used are kept"
            table.context.report.leave_out(reason, excess, [table.place(line)])
        kept = {
            word: min(n, limits.TAG_WEIGHT) for word, n in weights[key].most_common(limits.TAGS)
        }
        found.append((line, Tagging(track_id=track_id, artist=artist, title=title, tags=kept)))
    return _within_size_limit(table, found)


def follows(table: FileTable) -> list[Fact]:
    check_text(table, "user", _ID)
    check_text(table, "friend", _ID)
    table.leave_out("no user or no friend", ~table.filled("user") | ~table.filled("friend"))
    table.leave_out("friend must be another user", pl.col("user") == pl.col("friend"))
    return [Follow(user=user, friend=friend) for user, friend in _rows(table, "user", "friend")]


def _keep_readable(table: FileTable, field: str, value: pl.Expr, expected: str) -> None:
    """Taggers write all sorts in these fields, and the track is worth having without them."""
    is_odd = table.rows.select((table.filled(field) & value.is_null()).any()).item()
    if is_odd:
        table.note(f"{field} is left blank where it is not {expected}")
    table.set(**{field: value})


def _read_albums(table: FileTable) -> None:
    for field in filter(table.__contains__, ("disc", "number")):
        number = table.text(field).str.extract(r"^\s*0*([0-9]{1,4})(?:\.0)?\s*(?:/|of |$)")
        _keep_readable(table, field, number, "a number such as 3 or 3/12")
    if "released" in table:
        texts = table.rows.select(table.text("released").drop_nulls().unique()).to_series()
        dates = {it: _release_of(it.strip()) for it in texts}
        released = table.text("released").replace_strict(
            dates, default=None, return_dtype=pl.String
        )
        _keep_readable(table, "released", released, "a year or a date such as 2024-03-01")


def _release_of(text: str) -> str | None:
    if len(text) <= limits.TEXT_LENGTH and release_day(text) is not None:
        return text
    day = release_day(int(text)) if re.fullmatch(r"-?[0-9]{9,10}", text) else None
    return None if day is None else str(date(1970, 1, 1) + timedelta(day))


def library(table: FileTable) -> list[Fact]:
    _read_albums(table)
    check_fields(table, _TRACK_RULES)
    table.set(**{it: pl.col(it).cast(pl.Int64) for it in ("disc", "number") if it in table})
    table.set(location=table.text("location").replace("", None))
    if "tag" in table and "tags" not in table:
        table.set(tags=pl.col("tag"))
    for field, most in (("tags", limits.TAGS), ("regions", limits.REGIONS)):
        if field in table:
            _as_lists(table, field)
            table.leave_out(f"over {most:,} {field}", pl.col(field).list.len() > most)
    fields = (*_TRACK_RULES.texts, *_TRACK_RULES.numbers, *_TRACK_RULES.flags)
    fields += ("tags", "regions", "released")
    rows = _rows(table, LINE, *fields)
    return _within_size_limit(
        table, ((line, Track(**dict(zip(fields, row, strict=True)))) for line, *row in rows)
    )


FACT_READERS: dict[str, Callable[[FileTable], list[Fact]]] = {
    "playlists": playlists,
    "tags": tags,
    "follows": follows,
    "library": library,
}
# One message is made of rows from anywhere in the file, so these readers need all of it.
GROUPED_KINDS = ("playlists", "tags")
