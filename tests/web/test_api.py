import gzip
import json
import time

import pytest

from state.facts.batch import batch_of, pack
from streamer.web import limits as http_limits
from tests.support.broker import wait_until
from tests.support.http import call, connect, facts_of, plays, token_for, unique
from topics import limits
from topics.messages import Follow, Play


def test_an_answer_has_seen_the_play_before_it(either, user):
    first, second = unique("t"), unique("t")
    either.ok("/v1/plays", plays(unique("ben"), first, second))
    receipt = either.ok("/v1/plays", plays(user, first, start=int(time.time()))[0])
    for position in ({}, {"after": receipt["after"]}):
        reply = either.ok("/v1/recommendations", {"id": 7, "user": user, "n": 1, **position})
        assert (reply["id"], reply["tracks"][0]["track_id"]) == (7, second)


def test_a_resend_succeeds_and_adds_nothing(local, user):
    sent = plays(user, "a", "b")
    assert call(local, "/v1/plays", sent).json["applied"]["plays"] == 2
    again = call(local, "/v1/plays", sent).json["applied"]
    assert (again["plays"], again["duplicates"]) == (0, 2)
    assert call(local, "/v1/plays", []).status == 200


def test_an_array_with_bad_messages_stores_none_and_names_each(local, user):
    good = plays(user, "a", "b")
    sent = [good[0], good[0] | {"played_at": 1_700_000_000_000}, good[1], "a play"]
    before = local.metric("segue_rejected_total")
    answer = call(local, "/v1/plays", sent)
    assert answer.refusal == (400, "invalid_message")
    assert "milliseconds" in answer.json["error"]["message"]
    assert [bad["index"] for bad in answer.json["rejected"]] == [1, 3]
    assert facts_of(local, user) == []
    assert local.metric("segue_rejected_total") == before + 2


@pytest.mark.parametrize("path", ["/v1/plays", "/v1/recommendations", "/v1/import"])
@pytest.mark.parametrize(
    "body",
    [b"", b"{", b"[1,", b"\xff\xfe", b"null", b'{"id":"\xff"}', b"[" * 50_000, b'{"a":' * 50_000],
    ids=range(8),
)
def test_a_malformed_body_is_a_400(local, path, body):
    assert call(local, path, body).status == 400


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"n": 0}, "n must be between 1 and 1000"),
        ({"usr": "ana"}, "usr"),
        ({"model": "nope"}, "model must be one of"),
        ({"after": "soon"}, "after"),
        ({"recent": ["a"] * (limits.RECENT_TRACKS + 1)}, "recent"),
    ],
)
def test_an_error_reply_keeps_the_id_and_names_the_cause(local, fields, cause):
    answer = call(local, "/v1/recommendations", {"id": "r1", **fields})
    assert (answer.json["id"], *answer.refusal) == ("r1", 400, "invalid_request")
    assert cause in answer.json["error"]["message"]


def test_a_declared_excess_is_refused_before_the_body_is_sent(local):
    too_long = str(http_limits.ARRAY_BYTES + 1)
    assert call(local, "/v1/plays", b"[", Content_Length=too_long).refusal == (413, "too_large")


@pytest.mark.parametrize("count", [http_limits.ARRAY_MESSAGES + 1, http_limits.ARRAY_VALUES + 2])
def test_too_long_an_array_is_refused(local, count):
    assert call(local, "/v1/plays", [1] * count).refusal == (413, "too_large")


def test_the_limit_counts_chunked_and_decompressed_bytes(local):
    def ask(body, **headers):
        return call(local, "/v1/recommendations", body, **headers).status

    fits = b"{}".ljust(limits.MESSAGE_BYTES)
    assert ask(iter([fits[:9], fits[9:]])) == 200
    assert ask(gzip.compress(fits), Content_Encoding="gzip") == 200
    assert ask(fits) == 200
    assert ask(iter([fits, b" "])) == 413
    assert ask(gzip.compress(fits + b" "), Content_Encoding="gzip") == 413
    assert ask(b"not gzip at all", Content_Encoding="gzip") == 400


def test_under_overload_callers_are_told_to_retry(home, user):
    token = token_for(home, user)
    uploads = [connect(home) for _ in range(8)]
    share = http_limits.OPEN_BYTES // len(uploads) - http_limits.REQUEST_BYTES
    try:
        for upload in uploads:
            headers = {"Content-Length": share + 1, "Authorization": f"Bearer {token}"}
            upload.request("POST", "/v1/plays", b" " * share, headers)
        wait_until(lambda: call(home, "/v1/me", token=token).status == 503)
        answer = call(home, "/v1/plays", plays(user, "a"), token)
        assert (*answer.refusal, answer.headers["Retry-After"]) == (503, "overloaded", "1")
        # Navidrome reads the code in the body, and drops the play unless it is 500 or 503.
        scrobble = call(home, "/1/submit-listens", {}, token)
        assert (scrobble.status, scrobble.json["code"]) == (503, 503)
        assert call(home, "/health").status == 200
    finally:
        for upload in uploads:
            upload.close()
    wait_until(lambda: call(home, "/v1/plays", plays(user, "a"), token).status == 200)


def test_unknown_routes_and_methods_get_error_replies(local):
    for path in ("/v1/nope", "/page/../site.py", "/page/%2e%2e/site.py", "/a%0Ab"):
        assert call(local, path).refusal == (404, "not_found")
    wrong = call(local, "/v1/plays")
    assert (*wrong.refusal, wrong.headers["Allow"]) == (405, "method_not_allowed", "POST")


def test_looking_up_tracks_and_listeners(local, user):
    artist = unique("Heron")
    names = [{"artist": artist, "title": title} for title in ("Salt Letters", "Tide")]
    local.ok("/v1/plays", [a | b for a, b in zip(plays(user, None, None), names, strict=True)])

    def titles(query):
        return sorted(track["title"] for track in local.ok(f"/v1/search?{query}")["tracks"])

    assert titles(f"q={artist}+salt") == ["Salt Letters"]
    assert titles(f"artist={artist.upper()}") == ["Salt Letters", "Tide"]
    assert titles(f"artist={artist}&title=TIDE") == ["Tide"]
    assert local.ok(f"/v1/listeners?prefix={user}") == {"listeners": [user]}
    assert local.ok(f"/v1/profile?user={user}")["top_artists"] == [[artist, 2]]
    assert call(local, "/v1/profile?user=nobody").refusal == (404, "not_found")
    for query in ("", "q=a&n=0", "q=a&n=many", "q=a&artist=b", "query=a", "q=" + "a" * 1025):
        assert call(local, f"/v1/search?{query}").refusal == (400, "invalid_request")


def batch_for(user):
    listen = Play(user=user, played_at=1_700_000_000, track_id="a")
    return batch_of([listen, Follow(user=user, friend="ben")])


def test_an_import_comes_back_in_the_export(either, user):
    assert call(either, "/v1/import", pack(batch_for(user)), either.token).status == 200
    assert sorted(fact.get("type", "play") for fact in facts_of(either, user)) == ["follow", "play"]


@pytest.mark.parametrize(
    "damage",
    [
        lambda batch: batch[0].rows["user"].fill(1),
        lambda batch: batch[0].rows["mention"].fill(-1),
        lambda batch: batch[0].rows["session"].fill(0),
        lambda batch: batch[0].rows["skipped"].fill(2),
        lambda batch: batch[0].rows["played_at"].fill(limits.LATEST_TIME),
        lambda batch: batch[0].users.append("a" * 2000),
        lambda batch: batch[0].mentions.insert(0, (None, "Only an artist", " ", None, None)),
        lambda batch: setattr(batch[1], "friend", batch[1].user),
    ],
)
def test_an_import_is_checked_again(local, user, damage):
    batch = batch_for(user)
    damage(batch)
    assert call(local, "/v1/import", pack(batch)).refusal == (400, "invalid_message")
    assert facts_of(local, user) == []


def test_a_backup_takes_the_owners_token_and_an_absolute_path(home, tmp_path):
    wanted = {"path": str(tmp_path / "backup")}
    for token in (token_for(home, "ana"), token_for(home, None)):
        assert call(home, "/v1/backup", wanted, token).refusal == (403, "forbidden")
    assert call(home, "/v1/backup", {"path": "here"}, home.token).status == 400
    assert not (tmp_path / "backup").exists()
    assert json.loads(call(home, "/v1/backup", wanted, home.token).body) == wanted
    assert (tmp_path / "backup").exists()
