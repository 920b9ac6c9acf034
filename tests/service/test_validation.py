"""Whatever arrives, validation either refuses it clearly or gives what the engine can take."""

import json

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from state.facts.batch import batch_of, pack, unpack
from tests.support.traffic import START, engine_after, plays
from topics import limits
from topics.errors import InvalidMessage, InvalidRequest
from topics.positions import offsets_of, token_of
from topics.requests import to_json
from topics.validation import check_message, decode_message, decode_plays, decode_request

NOW = START + 10**6
TRACK = {"track_id": "t1", "artist": "Artist 0", "title": "One", "album": "A", "uri": "u"}
PLAY = TRACK | {"user": "user1", "played_at": START, "ms_played": 1, "duration_ms": 2}
MESSAGES = [
    PLAY | {"skipped": False, "autoplay": True, "session": 1, "source": "phone"},
    PLAY | {"type": "playing_now", "at": START},
    TRACK | {"type": "track", "tags": ["a"], "available": True, "regions": [], "location": "x"},
    TRACK | {"type": "tags", "tags": {"a": 2}},
    {"type": "playlist", "id": 1, "user": "user1", "tracks": [TRACK, "t2"]},
    {"type": "follow", "user": "user1", "friend": "user2"},
    {"type": "forget", "user": "user3"},
]
REQUEST = {"id": 1, "user": "user1", "recent": [TRACK, "t2"], "n": 5, "model": "paper"}
REQUEST |= {"mode": "radio", "weights": {"knn": 1}, "exclude": [TRACK], "region": "GB", "at": NOW}

fuzz = settings(max_examples=300, derandomize=True, deadline=None, database=None)
edges = [0, -1, 2**31, 2**32 - 1, 2**63, 10**30, "", " ", "\0", "\ud800", "0001-01-01T00:00+23:00"]
values = st.recursive(
    st.sampled_from(edges) | st.none() | st.booleans() | st.floats() | st.text(max_size=6),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from([*TRACK]), inner),
    max_leaves=5,
)


@st.composite
def damaged(draw, originals):
    """Valid JSON objects with some fields replaced, and now and then a few bytes too."""
    original = draw(st.sampled_from(originals))
    changes = draw(st.dictionaries(st.sampled_from([*original]), values, max_size=2))
    data = json.dumps(original | changes).encode()
    if draw(st.integers(0, 4)) == 0:
        at = draw(st.integers(0, len(data)))
        data = data[:at] + draw(st.binary(max_size=3)) + data[at + draw(st.integers(0, 3)) :]
    return data


@pytest.fixture(scope="module")
def engine():
    return engine_after(plays(500))


def test_what_the_fuzzing_starts_from_is_accepted(engine):
    """Otherwise the next two tests could pass on refusals alone."""
    kinds = [type(decode_message(json.dumps(it).encode(), NOW)).__name__ for it in MESSAGES]
    assert kinds == ["Play", "PlayingNow", "Track", "Tagging", "Playlist", "Follow", "Forget"]
    assert len(engine.recommend(decode_request(json.dumps(REQUEST).encode(), NOW)).tracks) == 5


@fuzz
@given(data=damaged(MESSAGES) | st.binary(max_size=40))
def test_a_message_is_refused_or_can_be_stored_and_applied(engine, data):
    try:
        message = decode_message(data, NOW)
    except InvalidMessage as refusal:
        assert str(refusal) and to_json(str(refusal))
        return
    # HTTP publishes a checked message to Kafka, where it is checked again.
    assert decode_message(msgspec.json.encode(message), NOW) == message
    engine.apply(unpack(pack(batch_of([message]))))


@fuzz
@given(data=damaged([REQUEST, {"user": "user2", "recent": [], "explain": True}]))
def test_a_request_is_refused_or_answered(engine, data):
    try:
        request = decode_request(data, NOW)
        reply = engine.recommend(request)
    except InvalidRequest as refusal:
        assert str(refusal) and to_json(str(refusal))
        return
    assert len(json.loads(to_json(reply))["tracks"]) <= (request.n or 20)


def nested(depth):
    return json.loads("[" * (depth - 1) + "]" * (depth - 1))


@pytest.mark.parametrize(
    ("decode", "limit", "make"),
    [
        (decode_message, limits.NESTING, lambda n: PLAY | {"own": nested(n)}),
        (decode_message, limits.TEXT_LENGTH, lambda n: PLAY | {"title": "é" * n}),
        (decode_message, limits.SECONDS_AHEAD, lambda n: PLAY | {"played_at": NOW + n}),
        (decode_message, limits.PLAYLIST_TRACKS, lambda n: MESSAGES[4] | {"tracks": [1] * n}),
        (decode_message, limits.TAGS, lambda n: MESSAGES[3] | {"tags": ["a"] * n}),
        (decode_request, limits.LIST_LENGTH, lambda n: {"n": n}),
        (decode_request, limits.RECENT_TRACKS, lambda n: {"recent": [1] * n}),
        (decode_request, limits.EXCLUDED, lambda n: {"exclude": [1] * n}),
    ],
)
def test_a_limit_is_exact(decode, limit, make):
    assert decode(json.dumps(make(limit)).encode(), NOW)
    with pytest.raises((InvalidMessage, InvalidRequest)):
        decode(json.dumps(make(limit + 1)).encode(), NOW)


@pytest.mark.parametrize(
    "other",
    [
        json.dumps(PLAY).encode().ljust(limits.MESSAGE_BYTES + 1),
        json.dumps(PLAY | {"own": nested(limits.NESTING + 1)}).encode(),
        json.dumps(PLAY | {"played_at": NOW + limits.SECONDS_AHEAD + 1}).encode(),
        json.dumps(PLAY | {"type": "playing_now"}).encode(),
        b"",
    ],
    ids=["large", "deep", "early", "a fact", "empty"],
)
def test_plays_pass_together_only_if_each_would_alone(other):
    play = json.dumps(PLAY).encode()
    assert len(decode_plays([play, play], NOW)) == 2
    assert decode_plays([play, other, play], NOW) is None


def test_the_size_limit_is_exact():
    data = json.dumps(PLAY).encode()
    assert decode_message(data.ljust(limits.MESSAGE_BYTES), NOW) == check_message(PLAY, NOW)
    with pytest.raises(InvalidMessage, match="over the limit"):
        decode_message(data.ljust(limits.MESSAGE_BYTES + 1), NOW)


@given(st.dictionaries(st.integers(0, 255), st.integers(0, 2**63 - 1)))
@settings(fuzz, max_examples=30)
def test_a_token_names_its_offsets(offsets):
    assert offsets_of(token_of(offsets)) == offsets
