"""A play is accepted or refused alike as a message, as a file's row and in a packed batch."""

import random
import sys
from contextlib import suppress

import polars as pl
import pytest

from state.facts.batch import Plays, pack
from streamer.web.imports import checked_batch
from tests.support.files import NOON, NOW, counts, jsonl, read, write
from topics.errors import InvalidMessage
from topics.messages import Play
from topics.rules import NOT_A_SPACE, PLAY_RULES
from topics.validation import check_message, decode_message

LONGEST, TOO_LONG = "é" * 1024, "x" * 1025
TEXT = [None, "", " ", "a", " é\n", LONGEST], [TOO_LONG]
NAME = ["a", "a", " é\n", LONGEST, None, "", " ", "\x1c\u2003"], [TOO_LONG]
MILLISECONDS = [None, 0, 30_000, 2**31 - 1], [-2, 2**31]
FLAG = [None, True, False], []
# For each field, values that are allowed and values that are not.
VALUES = {
    "user": (["ana", " ", LONGEST], ["", TOO_LONG]),
    "played_at": ([0, NOON, NOW + 3600], [-1, NOW + 3601, 2**32 - 1]),
    "track_id": ([None, None, "t", " ", LONGEST], [TOO_LONG]),
    "artist": NAME,
    "title": NAME,
    "album": TEXT,
    "uri": TEXT,
    "session": ([None, "s", " ", LONGEST], [TOO_LONG]),
    "source": TEXT,
    "list_id": TEXT,
    "ms_played": MILLISECONDS,
    "duration_ms": MILLISECONDS,
    "listener_sent_us": ([None, 0, 2**53], [-2, 2**53 + 2]),
    "skipped": FLAG,
    "shuffle": FLAG,
    # A false one is stored as none.
    "autoplay": ([None, True], []),
}


def random_play(dice):
    """Half of them have one value that is not allowed."""
    play = {field: dice.choice(allowed) for field, (allowed, _) in VALUES.items()}
    faults = [(field, value) for field, (_, refused) in VALUES.items() for value in refused]
    return play | dict([dice.choice(faults)] if dice.random() < 0.5 else [])


def is_valid(play):
    in_range = all(play[field] in allowed for field, (allowed, _) in VALUES.items())
    named = all((play[field] or "").strip() for field in ("artist", "title"))
    return in_range and (play["track_id"] is not None or named)


def as_message(play):
    return check_message(play, NOW)


def as_json(play):
    return decode_message(jsonl(play).encode(), NOW)


def as_batch(play):
    # A number that its column cannot hold wraps round, as it would in a careless client.
    numbers = {field: value for field, value in play.items() if type(value) is int}
    plays = Plays.of([Play(**play | dict.fromkeys(numbers, 0))])
    for field, value in numbers.items():
        plays.rows[field] = pl.Series([value]).to_numpy()
    (checked,) = checked_batch(pack([plays]), NOW)
    return next(checked.messages())


def write_jsonl(plays, folder):
    return write(folder, "a.jsonl", jsonl(*plays))


def write_parquet(plays, folder):
    pl.DataFrame(plays, infer_schema_length=None).write_parquet(folder / "a.parquet")
    return folder / "a.parquet"


@pytest.fixture(scope="module")
def plays():
    dice = random.Random(0)
    return [random_play(dice) for _ in range(1500)]


@pytest.fixture(scope="module")
def valid(plays):
    valid = [Play(**play) for play in plays if is_valid(play)]
    assert len(plays) / 4 < len(valid) < len(plays) / 2
    return valid


@pytest.mark.parametrize("check", [as_message, as_json, as_batch])
def test_just_the_valid_plays_are_accepted(plays, valid, check):
    accepted = []
    for play in plays:
        with suppress(InvalidMessage):
            accepted.append(check(play))
    assert accepted == valid


@pytest.mark.parametrize("write_file", [write_jsonl, write_parquet])
def test_just_the_valid_rows_are_kept(plays, valid, write_file, tmp_path):
    history = read(write_file(plays, tmp_path))
    assert list(history.plays.messages()) == sorted(valid, key=lambda play: play.played_at)
    assert sum(counts(history).values()) == len(plays) - len(valid)


def test_a_row_takes_an_empty_id_for_none(tmp_path):
    play = {"user": "ana", "played_at": NOON, "artist": "Oda", "title": "A"}
    history = read(write_jsonl([play | {"track_id": "", "session": ""}], tmp_path))
    assert list(history.plays.messages()) == [Play(**play)]


def test_every_field_of_a_play_has_a_rule_and_is_tried_here():
    ruled = {"played_at", *PLAY_RULES.texts, *PLAY_RULES.numbers, *PLAY_RULES.flags}
    assert ruled == set(VALUES) == set(Play.__struct_fields__) - {"type"}


def test_columns_and_messages_agree_on_what_a_space_is():
    characters = [chr(code) for code in range(sys.maxunicode) if not 0xD800 <= code < 0xE000]
    column = pl.Series(characters)
    spaces = column.filter(~column.str.contains(NOT_A_SPACE))
    assert spaces.to_list() == list(filter(str.isspace, characters))
