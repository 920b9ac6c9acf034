import json
import socket
import time
from uuid import uuid4

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from liblistenbrainz import Listen, ListenBrainz, errors

from tests.support.http import call, facts_of, token_for, unique
from topics import Client

NOON = 1_700_000_000


def listen(title="Tide", at=NOON, artist="Ledger & Loop", **info):
    track = {"artist_name": artist, "track_name": title, "additional_info": info}
    return {"listened_at": at, "track_metadata": track}


def submit(worker, token, *listens, kind="single", scheme="Token", **headers):
    body = {"listen_type": kind, "payload": list(listens)}
    return call(worker, "/1/submit-listens", body, Authorization=f"{scheme} {token}", **headers)


def client_for(worker, user):
    client = ListenBrainz(api_base_url=f"{worker.url}/a/prefix/that/it/drops")
    client.set_auth_token(token_for(worker, user))
    return client


@pytest.fixture
def token(home, user):
    return token_for(home, user)


def test_liblistenbrainz_submits_and_resends(either, user):
    client = client_for(either, user)
    listens = [Listen(f"Song {n}", "Marlo, The Baker", NOON + 200 * n, "Oven") for n in range(3)]
    assert client.submit_single_listen(listens[0]) == {"status": "ok"}
    assert client.submit_multiple_listens(listens) == {"status": "ok"}
    stored = [(p["played_at"], p["artist"], p["title"], p["album"]) for p in facts_of(either, user)]
    assert stored == [(NOON + 200 * n, "Marlo, The Baker", f"Song {n}", "Oven") for n in range(3)]
    with pytest.raises(errors.InvalidAuthTokenException):
        client.set_auth_token("wrong")


def teach(worker, artist):
    """Each question is followed by its answer."""
    for n in range(5):
        pair = [Listen(f"Question {n}", artist, NOON), Listen(f"Answer {n}", artist, NOON + 200)]
        client_for(worker, unique("ben")).submit_multiple_listens(pair)


def test_playing_now_steers_the_very_next_answer_and_is_no_play(either, user):
    artist, client = unique("Heron"), client_for(either, user)
    teach(either, artist)
    before = either.stats()["plays"]
    for n in range(5):
        client.submit_playing_now(Listen(f"Question {n}", artist))
        (best,) = either.ok("/v1/recommendations", {"user": user, "n": 1})["tracks"]
        assert best["title"] == f"Answer {n}"
    assert either.stats()["plays"] == before


async def test_playing_now_steers_a_request_over_kafka(guarded, broker, user):
    artist = unique("Heron")
    teach(guarded, artist)
    async with Client(broker.address, guarded.kafka) as asker:
        client_for(guarded, user).submit_playing_now(Listen("Question 3", artist))
        reply = await asker.recommend(user=user, n=1, timeout=60)
    assert reply.tracks[0].title == "Answer 3"


def test_validate_token(home, user, token):
    valid = {"code": 200, "message": "Token valid.", "valid": True, "user_name": user}
    assert call(home, "/1/validate-token", Authorization=f"Token {token}").json == valid
    # Navidrome sends a body with this GET.
    assert call(home, "/1/validate-token", b"{}", token, method="GET").json == valid
    for other in ("wrong", None, token_for(home, None)):
        answer = call(home, "/1/validate-token", token=other)
        assert (answer.status, answer.json["valid"]) == (200, False)


def test_submitting_takes_a_listeners_token_even_on_loopback(home):
    for token in ("wrong", None, token_for(home, None)):
        body = {"listen_type": "single", "payload": [listen()]}
        answer = call(home, "/1/submit-listens", body, token)
        assert (answer.status, answer.json["code"]) == (401, 401)


def test_pano_scrobbler_writes_token_in_lower_case(home, token):
    assert submit(home, token, listen(), scheme="token").json == {"status": "ok"}


def test_navidrome_sends_empty_mbids(home, user, token):
    sent = listen(artist_mbids=[""], recording_mbid="", duration_ms=181000, tracknumber=3)
    assert submit(home, token, sent).status == 200
    (play,) = facts_of(home, user)
    assert (play["artist"], play["duration_ms"], play.get("uri")) == ("Ledger & Loop", 181000, None)


@pytest.mark.parametrize("origin", ["chrome-extension://abc", "moz-extension://abc"])
def test_web_scrobbler_calls_from_an_extension(home, user, token, origin):
    asked = call(home, "/1/submit-listens", method="OPTIONS", Origin=origin)
    assert "Authorization" in asked.headers["Access-Control-Allow-Headers"]
    sent = listen(duration=181.5, origin_url="https://music.example/private")
    answer = submit(home, token, sent, Origin=origin)
    assert (answer.status, answer.headers["Access-Control-Allow-Origin"]) == (200, "*")
    (play,) = facts_of(home, user)
    assert play["duration_ms"] == 181500
    assert "private" not in json.dumps(play)
    assert submit(home, token, sent, Origin="https://music.example").json["code"] == 403


def test_an_odd_optional_value_does_not_lose_the_play(home, user, token):
    odd = listen(at=str(NOON), duration_ms=-1, duration="long", submission_client=7)
    bare = listen("Orbit", NOON + 200)
    bare["track_metadata"] |= {"additional_info": None, "release_name": "a" * 2000}
    assert submit(home, token, odd, bare, kind="import").status == 200
    assert len(facts_of(home, user)) == 2


NUMBERS = st.integers() | st.floats(allow_nan=False, allow_infinity=False)
ANY_JSON = st.recursive(
    st.none() | st.booleans() | NUMBERS | st.text() | st.just("inf"),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(), inner, max_size=2),
    max_leaves=3,
)
fuzz = settings(
    derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)


@fuzz
@given(field=st.sampled_from(["duration", "recording_mbid", "submission_client"]), value=ANY_JSON)
def test_any_value_of_an_optional_field_is_accepted(home, token, field, value):
    assert submit(home, token, listen(**{field: value})).status == 200


@fuzz
@given(field=st.sampled_from(["at", "title"]), value=ANY_JSON | st.floats())
def test_no_value_is_a_server_error_that_navidrome_would_retry(home, token, field, value):
    assert submit(home, token, listen(**{field: value})).status in (200, 400)


def test_one_play_from_two_programs_counts_once(home, user, token):
    submit(home, token, listen(submission_client="Navidrome", recording_mbid="an-mbid"))
    submit(home, token, listen("TIDE", NOON + 40, submission_client="Pano Scrobbler"))
    assert home.ok(f"/v1/profile?user={user}")["plays"] == 1


def test_the_largest_import_is_taken(home, user, token):
    listens = [listen(f"Song {n % 9}", NOON + 200 * n, note="") for n in range(1000)]
    for each in listens:
        each["track_metadata"]["additional_info"]["note"] = "a" * (10_240 - len(json.dumps(each)))
    assert submit(home, token, *listens, kind="import").status == 200
    assert home.ok(f"/v1/profile?user={user}")["plays"] == 1000


@pytest.mark.parametrize(
    ("kind", "listens", "cause"),
    [
        ("import", [listen()] * 1001, "1000"),
        ("import", [listen(), listen(note="a" * 10_240)], "10,240"),
        ("import", [listen(), listen(at=NOON * 1000)], "milliseconds"),
        ("import", [], "payload"),
        ("single", [listen(at=int(time.time()) + 86400)], "future"),
        ("single", [listen(at=None)], "listened_at"),
        ("single", [listen(title=" ")], "title"),
        ("single", [{"listened_at": NOON}], "track_metadata"),
        ("single", [listen(), listen("Orbit")], "one listen"),
        ("playing_now", [listen()], "listened_at"),
        ("loved", [listen()], "listen_type"),
    ],
)
def test_a_bad_submission_is_refused_whole(home, user, token, kind, listens, cause):
    answer = submit(home, token, *listens, kind=kind)
    assert (answer.status, answer.json["code"]) == (400, 400)
    assert cause in answer.json["error"]
    assert call(home, "/v1/profile", token=token).status == 404


def test_without_its_broker_a_worker_makes_navidrome_retry(new_worker):
    with socket.socket() as absent:
        absent.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{absent.getsockname()[1]}"
        worker = new_worker("--require-tokens", broker=address).launch().wait_listening()
        answer = submit(worker, token_for(worker, "ana"), listen())
        assert (answer.status, answer.json["code"]) == (503, 503)
        assert call(worker, "/ready").json["error"]["message"] == "not ready"
        assert call(worker, "/v1/export", token=worker.token).status == 503


def test_listens_are_read_back_by_their_listener_alone(either, user):
    token, client = token_for(either, user), client_for(either, user)
    assert len(token) <= 36
    submit(either, token, *(listen(f"Song {n}", NOON + 200 * n) for n in range(5)), kind="import")
    submit(either, token, listen("Song 3", NOON + 610, submission_client="Another"))

    def titles(**bounds):
        return [it.track_name[-1] for it in client.get_listens(user, **bounds)]

    assert titles() == list("43210")
    assert titles(count=2) == list("43")
    assert titles(count=2, max_ts=NOON + 600) == list("21")
    assert titles(count=2, min_ts=NOON) == list("21")
    assert call(either, f"/1/user/{user}/listens").status == 401
    assert call(either, "/1/user/someone/listens", token=token).json["code"] == 403


def test_a_doubled_slash_a_fast_clock_and_an_unset_one(home, user, token):
    assert call(home, "//1/validate-token", token=token).json["valid"]
    now = int(time.time())
    for at, status in ((now + 3500, 200), (now + 3700, 400), (0, 400)):
        body = {"listen_type": "single", "payload": [listen(at=at)]}
        answer = call(home, "//1/submit-listens", body, token)
        assert (answer.status, answer.json.get("code", 200)) == (status, status)
    assert len(facts_of(home, user)) == 1


def test_feedback_loves_and_bans(home, user, token):
    mbid, other = str(uuid4()), str(uuid4())

    def verdicts_after(score, **ids):
        body = {"score": score, **ids}
        assert call(home, "/1/feedback/recording-feedback", body, token).json == {"status": "ok"}
        return [
            (it["type"], it.get("title")) for it in call(home, "/v1/verdicts", token=token).json
        ]

    submit(home, token, listen("Own", recording_mbid=mbid))
    assert verdicts_after(1, recording_mbid=mbid) == [("love", "Own")]
    [read] = call(home, f"/1/user/{user}/listens", token=token).json["payload"]["listens"]
    assert verdicts_after(-1, recording_msid=read["recording_msid"]) == [("ban", "Own")]
    assert verdicts_after(0, recording_mbid=mbid) == []
    playing = {"listen_type": "playing_now", "payload": [listen("Now", at=None)]}
    msid = call(home, "/1/submit-listens?return_msid=true", playing, token).json["recording_msid"]
    assert verdicts_after(1, recording_msid=msid) == [("love", "Now")]
    unknown = {"score": 1, "recording_mbid": other}
    assert call(home, "/1/feedback/recording-feedback", unknown, token).status == 400


def test_a_scrobble_joins_the_track_that_has_its_mbid(home, user, token):
    mbid, artist = str(uuid4()), unique("Oda")
    home.ok("/v1/plays", {"type": "track", "artist": artist, "title": "Brief", "uri": mbid})
    submit(home, token, listen("手紙", artist="オダ", recording_mbid=mbid))
    submit(
        home,
        token,
        listen("Brief", NOON + 500, f"{artist} & Heron", artist_names=[artist, "Heron"]),
    )
    assert call(home, "/v1/profile", token=token).json["top_artists"] == [[artist, 2]]
