"""Any input is either refused with a reason, or safe to store and to answer."""

import json
from contextlib import suppress

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from scoring.engine import Engine
from scoring.models import MODELS
from state.facts.batch import batch_of, pack, unpack
from tests.support.engines import NOW, START, engine_of, session
from topics import limits
from topics.errors import InvalidMessage, InvalidRequest
from topics.requests import to_json
from topics.validation import check_message, check_request, decode_message, decode_request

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

NUMBERS = [0, -1, 0.5, 5e-324, 1e308, 2**31, 2**32 - 1, 2**63, 2**64, -(10**30), 10**5000]
NUMBERS += [float("nan"), float("inf")]
TEXTS = ["", " ", "\u200b", "\x00", "\ud800", "x" * 1025, "#0000000000000000", "name:0", "(ft. a)"]
TEXTS += ["0001-01-01T00:00:00+23:59", "9999-12-31T23:59:59-23:59", "1970-01-01T00:00:00Z"]
EDGES = [None, True, [], {}, *NUMBERS, *TEXTS]
odd_values = st.recursive(
    st.integers(0, len(EDGES) - 1).map(lambda at: EDGES[at]) | st.text(max_size=5),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(st.sampled_from([*NAME, "folk", " "]), inner, max_size=3)
    ),
    max_leaves=3,
)


def variants(value, new):
    """The value with each of its parts in turn replaced."""
    yield new
    if isinstance(value, dict):
        for key, part in value.items():
            yield from (value | {key: it} for it in variants(part, new))
    elif isinstance(value, list):
        for at, part in enumerate(value):
            yield from ([*value[:at], it, *value[at + 1 :]] for it in variants(part, new))


def accepted(value, check, decode, error):
    """What is made of a value, as Python and as JSON."""
    with suppress(error):
        yield check(value, NOW)
    try:
        text = json.dumps(value).encode()
    except ValueError:  # a number too long to print
        return
    with suppress(error):
        yield decode(text, NOW)


def store(engine, value):
    for message in accepted(value, check_message, decode_message, InvalidMessage):
        engine.apply(unpack(pack(batch_of([message]))))
        assert decode_message(to_json(message), NOW) == message


def answer(engine, value):
    for request in accepted(value, check_request, decode_request, InvalidRequest):
        with suppress(InvalidRequest):
            reply = json.loads(to_json(engine.recommend(request)))
            assert all(isinstance(track["score"], float) for track in reply["tracks"])


def small_engine():
    return engine_of(session("ana", START, "a1 b1 a2") + session("ben", START, "a1 c1 b1"))


@pytest.mark.parametrize("message", MESSAGES, ids=lambda it: it.get("type", "default"))
def test_each_edge_in_each_field_of_a_message(message):
    engine = small_engine()
    for edge in EDGES:
        for value in variants(message, edge):
            store(engine, value)
        answer(engine, REQUESTS[-1])
    copy = Engine()
    for batch in engine.export():
        copy.apply(batch)
    assert copy.digest() == engine.digest()


@pytest.mark.parametrize("request_", [REQUESTS[0], REQUESTS[-1]], ids=["hybrid", "paper"])
def test_each_edge_in_each_field_of_a_request(request_):
    engine = small_engine()
    for edge in EDGES:
        for value in variants(request_, edge):
            answer(engine, value)


@fuzz
@given(st.sampled_from(MESSAGES), st.sampled_from(REQUESTS), odd_values, st.randoms())
def test_odd_values_in_messages_and_requests(message, request_, odd, random):
    engine = small_engine()
    store(engine, random.choice(list(variants(message, odd))))
    answer(engine, random.choice(list(variants(request_, odd))))


@fuzz
@given(st.sampled_from([*MESSAGES, REQUEST]), st.integers(0, 200), st.binary(max_size=4))
def test_damaged_bytes(value, place, noise):
    text = json.dumps(value).encode()
    text = text[:place] + noise + text[place + 1 :]
    for decode, error in (decode_message, InvalidMessage), (decode_request, InvalidRequest):
        try:
            assert to_json(decode(text, NOW))
        except error as refusal:
            assert 0 < len(str(refusal).encode()) < 2000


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
