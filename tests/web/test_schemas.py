import json
import re
from pathlib import Path

import pytest
from jsonschema import Draft202012Validator

from tests.support.http import call, plays, token_for
from topics.errors import InvalidMessage
from topics.validation import check_message

DOCS = Path(__file__).parents[2] / "docs"
PLAY = {"user": 7, "played_at": "2024-01-01T00:00:00Z", "track_id": "a"}


def validator(worker, topic):
    schema = worker.ok(f"/schemas/{topic}.json")
    Draft202012Validator.check_schema(schema)
    return Draft202012Validator(schema)


@pytest.mark.parametrize(
    ("message", "good"),
    [
        (PLAY, True),
        (PLAY | {"type": "play", "album": None, "their_own": [1]}, True),
        ({"type": "playlist", "id": 1, "tracks": [1, {"artist": "A", "title": "B"}]}, True),
        ({"type": "tags", "artist": "A", "tags": {"folk": 2}}, True),
        ({"type": "forget", "user": "ana"}, True),
        ({"type": "love", "user": "ana", "artist": "A"}, True),
        (PLAY | {"type": "unmark"}, True),
        ({"type": "ban", "user": "ana", "artist": "A", "album": "B"}, False),
        ({"type": "track", "track_id": 1, "disc": 1, "number": 2, "released": "1999"}, True),
        ({"user": "ana"}, False),
        ({"user": "ana", "played_at": 1}, False),
        ({"user": "ana", "played_at": 1, "track_id": None, "artist": "A"}, False),
        (PLAY | {"ms_played": -1}, False),
        (PLAY | {"type": "follow"}, False),
        (PLAY | {"user": "a" * 1025}, False),
    ],
)
def test_the_schema_of_plays_agrees_with_the_check(local, message, good):
    assert validator(local, "plays").is_valid(message) == good
    try:
        check_message(message, now=2e9)
    except InvalidMessage:
        assert not good
    else:
        assert good


def test_the_documented_examples_fit_the_schemas(local):
    blocks = re.findall(r"```json\n(.*?)```", (DOCS / "messages.md").read_text(), re.DOTALL)
    play, facts, request, *replies = map(json.loads, blocks)
    for message in (play, *facts):
        validator(local, "plays").validate(message)
    validator(local, "requests").validate(request)
    assert not validator(local, "requests").is_valid({"usr": "ana"})
    for reply in replies:
        validator(local, "replies").validate(reply)


def test_openapi_describes_the_real_answers(home, user):
    document = home.ok("/openapi.json")
    referred = set(re.findall(r"#/components/schemas/(\w+)", json.dumps(document)))
    assert referred == set(document["components"]["schemas"])
    assert all(f" {path}`" in (DOCS / "http.md").read_text() for path in document["paths"])
    token = token_for(home, user)
    for path, body, caller, status in [
        ("/v1/plays", plays(user, "a", "b"), None, 200),
        ("/v1/plays", [{}], None, 400),
        ("/v1/recommendations", {"explain": True}, None, 200),
        ("/v1/recommendations", {"n": 0}, None, 400),
        ("/v1/stats", None, None, 200),
        ("/v1/profile", None, token, 200),
        ("/1/validate-token", None, token, 200),
        ("/1/submit-listens", {}, token, 400),
    ]:
        answer = call(home, path, body, caller or home.token)
        assert answer.status == status, path
        (operation,) = document["paths"][path].values()
        described = operation["responses"]["200" if status == 200 else "default"]
        schema = described["content"]["application/json"]["schema"]
        Draft202012Validator(schema | {"components": document["components"]}).validate(answer.json)
