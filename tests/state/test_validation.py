"""Any input is either refused with a reason, or safe to store and to answer."""

import json
import sys
from collections import defaultdict
from contextlib import suppress

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from msgspec.structs import astuple

from scoring.engine import Engine
from scoring.models import MODELS
from state.facts.batch import batch_of, pack, unpack
from tests.support.engines import NOW, START, engine_of, session
from topics import limits
from topics.errors import InvalidMessage, InvalidRequest
from topics.requests import to_json
from topics.validation import (
    check_message,
    check_request,
    decode_message,
    decode_plays,
    decode_request,
)

fuzz = settings(
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=400,
    suppress_health_check=list(HealthCheck),
)

NAME = {"track_id": "a1", "artist": "a", "title": "One", "album": "First", "uri": "x"}
ENDING = {"ms_played": 1, "duration_ms": 2, "skipped": False, "autoplay": True}
MESSAGES = [
    {"user": "ana", "played_at": START, "session": "s", "source": "web", **NAME, **ENDING},
    {"type": "play", "user": 1, "played_at": "2020-01-01T00:00:00Z", "artist": "a", "title": "b"},
    {"type": "playing_now", "user": "ana", "at": START, **NAME},
    {"type": "playlist", "id": 1, "user": "ana", "tracks": ["a1", 2, NAME]},
    {"type": "track", "tags": {"folk": 2}, "available": True, "regions": ["SE"], **NAME},
    {"type": "tags", "artist": "a", "tags": ["folk"]},
    {"type": "follow", "user": "ana", "friend": "ben"},
    {"type": "forget", "user": "ana"},
]
REQUEST = {"id": 1, "user": "ana", "n": 3, "at": START, "region": "SE", "explain": True}
REQUEST |= {"recent": ["a1", NAME, {"artist": "b"}], "exclude": ["b1", NAME], "mode": "radio"}
REQUESTS = [REQUEST | {"model": it} for it in MODELS]
REQUESTS += [REQUEST | {"model": "paper", "mode": "next", "weights": {"knn": 1, "topics": 2}}]

# Values at the edges of JSON's types, by name.
WHOLE_NUMBERS = {"0": 0, "-1": -1, "2**31": 2**31, "2**32-1": 2**32 - 1, "2**63": 2**63}
WHOLE_NUMBERS |= {"2**64": 2**64, "-10**30": -(10**30)}
WORDS = {"space": " ", "unseen": "\u200b", "nul": "\x00", "hash": "#0000000000000000"}
WORDS |= {"prefixed": "name:0", "guest": "(ft. a)", "1970": "1970-01-01T00:00:00Z"}
WORDS |= {"year 1": "0001-01-01T00:00:00+23:59", "year 9999": "9999-12-31T23:59:59-23:59"}
EDGES = {"null": None, "true": True, "[]": [], "{}": {}, **WHOLE_NUMBERS, **WORDS}
EDGES |= {"0.5": 0.5, "tiny": 5e-324, "1e308": 1e308, "nan": float("nan"), "inf": float("inf")}
EDGES |= {"10**5000": 10**5000, "empty": "", "surrogate": "\ud800", "long": "x" * 1025}

# The edges that each kind of field takes. It refuses all others.
NULL = {"null"}
ID = {*WHOLE_NUMBERS, *WORDS}
TEXT = {*WORDS, "empty"}
FLAG = NULL | {"true"}
SMALL = {"0", "0.5", "tiny"}
PAST = SMALL | {"1970"}
WEIGHT = {"0.5", "tiny", "2**31", "2**32-1"}
VISIBLE = set(WORDS) - {"space"}


def of_a_name(prefix=""):
    """With both an id and an artist and title, a track can spare either."""
    texts = {prefix + field: TEXT | NULL for field in ("artist", "title", "album", "uri")}
    return texts | {prefix + "track_id": ID | NULL}


# For each of MESSAGES, the edges that each place in it takes.
IN_MESSAGES = [
    {"user": ID, "played_at": PAST, "session": ID | TEXT | NULL, "source": TEXT | NULL}
    | {"ms_played": SMALL | NULL, "duration_ms": SMALL | NULL, "skipped": FLAG, "autoplay": FLAG}
    | of_a_name(),
    {"type": NULL, "user": ID, "played_at": PAST, "artist": VISIBLE, "title": VISIBLE},
    {"user": ID, "at": PAST | NULL} | of_a_name(),
    {"id": ID, "user": ID | NULL, "tracks": {"[]"}, "tracks.0": ID, "tracks.1": ID, "tracks.2": ID}
    | of_a_name("tracks.2."),
    {"tags": {"null", "[]", "{}"}, "tags.folk": WEIGHT, "available": FLAG}
    | {"regions": {"null", "[]"}, "regions.0": TEXT}
    | of_a_name(),
    {"artist": set(WORDS), "tags": {"[]", "{}"}, "tags.0": TEXT},
    {"user": ID, "friend": ID},
    {"user": ID},
]
IN_A_REQUEST = {
    # The whole request.
    "": {"{}"},
    "id": (ID | TEXT | NULL) - {"2**64", "-10**30"},
    "user": ID | NULL,
    "n": NULL,
    "at": PAST | NULL | {"2**31", "2**32-1"},
    "region": TEXT | NULL,
    "explain": FLAG,
    "mode": NULL,
    **dict.fromkeys(["recent", "exclude"], NULL | {"[]"}),
    **dict.fromkeys(["recent.0", "recent.1", "recent.2", "exclude.0", "exclude.1"], ID),
    "recent.2.artist": set(WORDS),
    **of_a_name("recent.1."),
    **of_a_name("exclude.1."),
}
# Weights need the paper model, so with them the model cannot be left to the default.
WITHOUT_WEIGHTS = {"model": NULL | {"empty"}}
WITH_WEIGHTS = {"weights": NULL | {"{}"}, "weights.knn": SMALL, "weights.topics": SMALL}

odd_values = st.recursive(
    st.sampled_from(list(EDGES)).map(lambda name: EDGES[name]) | st.text(max_size=5),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(st.sampled_from([*NAME, "folk", " "]), inner, max_size=3)
    ),
    max_leaves=3,
)


def variants(value, new, path=()):
    """Each place in a value, such as "recent.0", and the value with `new` in that place."""
    yield ".".join(map(str, path)), new
    if isinstance(value, dict):
        for key, part in value.items():
            for place, changed in variants(part, new, (*path, key)):
                yield place, value | {key: changed}
    elif isinstance(value, list):
        for at, part in enumerate(value):
            for place, changed in variants(part, new, (*path, at)):
                yield place, [*value[:at], changed, *value[at + 1 :]]


def as_json(value):
    """Python prints no number of over 4,300 digits unless it is told to."""
    usual = sys.get_int_max_str_digits()
    sys.set_int_max_str_digits(0)
    try:
        return json.dumps(value).encode()
    finally:
        sys.set_int_max_str_digits(usual)


def message_or_none(check, value):
    with suppress(InvalidMessage):
        return check(value, NOW)


def reply_or_none(engine, check, value):
    with suppress(InvalidRequest):
        return json.loads(to_json(engine.recommend(check(value, NOW))))


def store(engine, message):
    engine.apply(unpack(pack(batch_of([message]))))


def has_only_scores(reply):
    """JSON has null for a score that is not a number."""
    return all(isinstance(track["score"], float) for track in reply["tracks"])


def small_engine():
    return engine_of(session("ana", START, "a1 b1 a2") + session("ben", START, "a1 c1 b1"))


@pytest.mark.parametrize(
    ("original", "expected"),
    list(zip(MESSAGES, IN_MESSAGES, strict=True)),
    ids=[it.get("type", "default") for it in MESSAGES],
)
def test_each_edge_in_each_field_of_a_message(original, expected):
    engine, taken = small_engine(), defaultdict(set)
    for name, edge in EDGES.items():
        for place, value in variants(original, edge):
            message = message_or_none(check_message, value)
            assert message_or_none(decode_message, as_json(value)) == message, (place, name)
            plays = decode_plays([as_json(value)], NOW)
            assert plays is None or astuple(plays[0]) == astuple(message), (place, name)
            if message is not None:
                taken[place].add(name)
                assert decode_message(to_json(message), NOW) == message, (place, name)
                store(engine, message)
        assert has_only_scores(reply_or_none(engine, check_request, REQUESTS[-1])), name
    assert taken == expected
    copy = Engine()
    for batch in engine.export():
        copy.apply(batch)
    assert copy.digest() == engine.digest()


@pytest.mark.parametrize(
    ("original", "expected"),
    [
        (REQUEST | {"model": "hybrid"}, IN_A_REQUEST | WITHOUT_WEIGHTS),
        (REQUESTS[-1], IN_A_REQUEST | WITH_WEIGHTS),
    ],
    ids=["hybrid", "paper"],
)
def test_each_edge_in_each_field_of_a_request(original, expected):
    engine, taken = small_engine(), defaultdict(set)
    for name, edge in EDGES.items():
        for place, value in variants(original, edge):
            reply = reply_or_none(engine, check_request, value)
            assert reply_or_none(engine, decode_request, as_json(value)) == reply, (place, name)
            if reply is not None:
                taken[place].add(name)
                assert reply["id"] == value.get("id") and has_only_scores(reply), (place, name)
    assert taken == expected


@fuzz
@given(st.sampled_from(MESSAGES), st.sampled_from(REQUESTS), odd_values, st.randoms())
def test_odd_values_fare_alike_as_python_and_as_json(original, request_, odd, random):
    engine = small_engine()
    _, value = random.choice(list(variants(original, odd)))
    message = message_or_none(check_message, value)
    assert message_or_none(decode_message, as_json(value)) == message
    if message is not None:
        assert decode_message(to_json(message), NOW) == message
        store(engine, message)
    _, value = random.choice(list(variants(request_, odd)))
    reply = reply_or_none(engine, check_request, value)
    assert reply_or_none(engine, decode_request, as_json(value)) == reply
    assert reply is None or has_only_scores(reply)


@fuzz
@given(st.sampled_from([*MESSAGES, REQUEST]), st.integers(0, 200), st.binary(max_size=4))
def test_damaged_bytes_are_refused_briefly_or_can_be_sent_on(value, place, noise):
    text = json.dumps(value).encode()
    text = text[:place] + noise + text[place + 1 :]
    for decode, error in (decode_message, InvalidMessage), (decode_request, InvalidRequest):
        try:
            decoded = decode(text, NOW)
        except error as refusal:
            assert 0 < len(str(refusal).encode()) < 2000
        else:
            assert decode(to_json(decoded), NOW) == decoded


@pytest.mark.parametrize(
    ("extra", "words"),
    [
        ("[" * 100_000 + "]" * 100_000, "nested deeper"),
        ('"' + "x" * limits.MESSAGE_BYTES + '"', "over the limit"),
    ],
    ids=["nesting", "size"],
)
def test_limits_hold_in_unknown_fields_too(extra, words):
    text = f'{{"user": "ana", "played_at": 1, "track_id": "a", "extra": {extra}}}'.encode()
    with pytest.raises(InvalidMessage, match=words):
        decode_message(text, NOW)


def test_brackets_in_text_are_not_nesting():
    title = '\\"[{' * 100
    play = {"user": "ana", "played_at": 1, "artist": "a", "title": title, "mine": [[1]]}
    assert decode_message(json.dumps(play).encode(), NOW).title == title
