"""What one listener's token can learn of another, do to another, and store."""

import json
import subprocess

import pytest

from scoring.models import MODELS
from streamer import Recommender
from streamer.tokens import TokenFile
from tests.support.http import call, facts_of, plays, token_for, unique
from tests.support.worker import SEGUE, environment


def listed(worker, token, **request):
    return call(worker, "/v1/recommendations", request, token).json["tracks"]


def found(worker, token, query):
    return [
        it["track_id"] for it in call(worker, f"/v1/search?{query}", token=token).json["tracks"]
    ]


def test_in_a_small_community_a_token_learns_only_of_those_it_follows(new_worker):
    worker = new_worker().start()
    token, steps = token_for(worker, "ana"), [f"step {number}" for number in range(16)]
    worker.ok("/v1/plays", [{"type": "track", "track_id": it} for it in steps[:12]])
    worker.ok("/v1/plays", plays("ana", "hers", steps[0]))

    def all_that_she_sees():
        lists = [listed(worker, token, model=it, recent=steps[:1], at=1) for it in MODELS]
        return (
            lists,
            found(worker, token, "q=step&n=99"),
            call(worker, "/v1/profile", token=token).json,
        )

    before = all_that_she_sees()
    worker.ok("/v1/plays", plays("ben", *steps) + plays("cleo", *steps[:14]))
    assert all_that_she_sees() == before

    worker.ok("/v1/plays", {"type": "follow", "user": "ana", "friend": "ben"})
    assert listed(worker, token, recent=steps[14:15], n=1)[0]["track_id"] == steps[15]
    assert steps[15] not in found(worker, token, "q=step&n=99")
    assert call(worker, "/v1/plays", {"type": "unfollow", "friend": "ben"}, token).status == 200
    assert all_that_she_sees() == before

    ban = {"type": "ban", "track_id": listed(worker, token)[0]["track_id"]}
    assert call(worker, "/v1/plays", ban | {"user": "ben"}, token).status == 403
    assert (
        call(worker, "/v1/plays", [ban, {"type": "love", "track_id": steps[15]}], token).status
        == 200
    )
    assert not {it["track_id"] for it in listed(worker, token)} & {ban["track_id"], steps[15]}


def test_sharing_opens_the_lists_but_no_search_gives_one_person_away(new_worker):
    worker = new_worker(share_listening=True).start()
    token = token_for(worker, "ana")
    theirs = plays("ben", "step 1", "step 2") + plays("cleo", "step 1")
    worker.ok("/v1/plays", [play | {"artist": "Heron"} for play in theirs])
    assert listed(worker, token, recent=["step 1"])[0]["track_id"] == "step 2"
    for query in ("q=step", "q=heron+step+2", "artist=Heron"):
        assert found(worker, token, query) == ["step 1"]


def test_what_a_token_sends_is_marked_and_stays_so_in_an_export(either, user, tmp_path):
    token, track = token_for(either, user), {"artist": unique("Heron"), "title": "Tide"}
    either.ok("/v1/plays", {"user": unique("ben"), "played_at": 1_700_000_000, **track})
    meddling = track | {"title": "Tide (feat. anyone)", "uri": "https://elsewhere.example/x"}
    sent = [
        meddling | {"played_at": 5, "listener_sent_us": None},
        {"type": "playlist", "id": 1, "tracks": [meddling], "listener_sent_us": 0},
    ]
    assert call(either, "/v1/plays", sent, token).status == 200
    listen = {
        "listened_at": 9,
        "track_metadata": {"artist_name": track["artist"], "track_name": "TIDE"},
    }
    scrobble = {"listen_type": "single", "payload": [listen]}
    assert call(either, "/1/submit-listens", scrobble, token).status == 200
    assert [it["listener_sent_us"] > 1.7e15 for it in facts_of(either, user)] == [True] * 3

    [live] = either.ok(f"/v1/search?artist={track['artist']}")["tracks"]
    assert (live["title"], live.get("uri")) == ("Tide", None)
    (tmp_path / "all.jsonl").write_bytes(call(either, "/v1/export", token=either.token).body)
    with Recommender() as copy:
        copy.import_files(tmp_path / "all.jsonl")
        assert copy.stats(digest=True).digest == either.digest()


def test_a_token_stores_no_more_than_its_quota(new_worker):
    worker = new_worker(
        quota_plays=8, quota_playlists=1, quota_new_tracks=3, quota_loves_and_bans=2
    ).start()
    token = token_for(worker, "ana")

    def refusal_of(messages):
        before, answer = worker.digest(), call(worker, "/v1/plays", messages, token)
        if answer.status == 200:
            return None
        assert (answer.refusal, worker.digest()) == ((403, "over_quota"), before)
        return answer.json["error"]["message"].rpartition(" ")[2]

    playlist = {"type": "playlist", "id": 1, "tracks": ["a"]}
    assert refusal_of([*plays("ana", "a", "b"), playlist]) is None
    assert refusal_of(playlist | {"id": 2}) == "quota.playlists"
    assert refusal_of(plays("ana", "c", "d", start=5000)) == "quota.new_tracks"
    assert (
        refusal_of([{"played_at": 7, "track_id": "a", "source": it} for it in "xy"])
        == "quota.new_tracks"
    )
    assert refusal_of(plays("ana", *"ababc", start=5000)) is None
    assert refusal_of(plays("ana", "a", start=9000)) == "quota.plays"
    assert refusal_of(playlist | {"tracks": []}) is None
    loves = [{"type": "love", "track_id": it} for it in "abc"]
    assert refusal_of(loves) == "quota.loves_and_bans"
    assert refusal_of([*loves[:2], *loves[:2]]) is refusal_of(loves[0] | {"type": "ban"}) is None
    assert refusal_of(loves[2]) == "quota.loves_and_bans"
    assert refusal_of(loves[0] | {"type": "unmark"}) is refusal_of(loves[2]) is None
    assert worker.ok("/v1/plays", plays("ana", *"wxyz", start=20_000))["applied"]["plays"] == 4
    assert refusal_of({"type": "forget", "user": "ana"}) is None


def test_the_first_token_ends_the_trust_in_local_callers_for_good(new_worker):
    worker = new_worker().start()
    assert call(worker, "/v1/stats").status == 200
    token = token_for(worker, "ana")
    assert call(worker, "/v1/stats").status == 401
    assert call(worker, "/v1/plays", {"type": "forget", "user": "ana"}, token).status == 200
    assert json.loads((worker.data / "tokens.json").read_text()) == []
    assert call(worker, "/v1/stats").status == 401
    assert call(worker, "/v1/sign-in", {"code": "a guess"}).status == 401
    assert json.loads(segue("stats", "--json", f"--data={worker.data}"))["plays"] == 0


def segue(*words):
    return subprocess.check_output([*SEGUE, *words], env=environment(), stdin=subprocess.DEVNULL)


def test_any_forget_ends_the_tokens_made_before_it(either, user):
    forget, file = {"type": "forget", "user": user}, either.data / "tokens.json"
    token, before = token_for(either, user), file.read_bytes()
    after_it = call(either, "/v1/plays", [forget, *plays(user, "a")], token)
    assert after_it.refusal == (400, "invalid_message")
    either.ok("/v1/plays", forget)
    assert user not in file.read_text()
    file.write_bytes(before)  # as on a worker that cannot write to it
    assert call(either, "/v1/plays", plays(user, "a"), token).status == 401
    assert call(either, "/v1/plays", plays(user, "a"), token_for(either, user)).status == 200


@pytest.mark.parametrize("running", [True, False])
def test_the_command_ends_tokens_in_a_file_that_it_was_not_told_of(new_worker, tmp_path, running):
    token = TokenFile(file := tmp_path / "shared.json").create("ana")
    worker = new_worker(f"--tokens={file}").start()
    assert call(worker, "/v1/plays", plays("ana", "a"), token).status == 200
    if not running:
        worker.stop()
    segue("forget", "ana", f"--data={worker.data}")
    if not running:
        worker.start()
    assert call(worker, "/v1/plays", plays("ana", "a"), token).status == 401
    assert "ana" not in file.read_text()
