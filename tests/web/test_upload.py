import json
import subprocess
from uuid import uuid4

import pytest

from streamer.web import limits
from tests.support.files import HEADER, NOON, jsonl, zipped
from tests.support.http import call, facts_of, token_for, unique
from tests.support.subsonic import song_file
from tests.support.worker import SEGUE, environment


def rows(*users):
    return HEADER + "".join(
        f"{it},{NOON + 200 * n},Oda,Song {n % 9}\n" for n, it in enumerate(users)
    )


def test_a_listeners_file_is_theirs_and_tells_of_progress(either, user):
    export = zipped({"history.csv": rows(*["old name"] * 6000)})
    answer = call(either, "/v1/files?name=export.zip", export, token_for(either, user))
    *progress, summary = map(json.loads, answer.body.splitlines())
    assert [it["done"] for it in progress] == [5000, 6000]
    stored = facts_of(either, user)
    assert summary["read"] == len(stored) == 6000
    assert all("listener_sent_us" in it for it in stored)


@pytest.mark.parametrize(
    ("content", "refusal"),
    [
        (rows("ana", "ben"), (403, "forbidden")),
        (jsonl({"type": "track", "track_id": "t"}), (403, "forbidden")),
        ("nothing known", (400, "unreadable_file")),
    ],
)
def test_a_refused_file_stores_nothing(home, user, content, refusal):
    before = home.digest()
    assert call(home, "/v1/files", content.encode(), token_for(home, user)).refusal == refusal
    assert home.digest() == before


def test_a_large_file_is_refused_at_once(local):
    too_large = {"Content_Length": str(limits.UPLOAD_BYTES + 1)}
    assert call(local, "/v1/files", b"x", **too_large).refusal == (413, "too_large")


def test_a_folder_is_kept_in_step_through_a_worker(either, tmp_path):
    artist, mbid = unique("Oda"), str(uuid4())
    either.ok(
        "/v1/plays",
        {"user": "ana", "played_at": NOON, "artist": artist, "title": "Old", "uri": mbid},
    )
    song_file(tmp_path / "1.mp3", artist=artist, title="New", mb_trackid=mbid)
    leaving = song_file(tmp_path / "2.mp3", artist=artist, title="Leaving")
    command = [*SEGUE, "import", "--library", tmp_path, f"--data={either.data}", "--json"]
    for gone in (0, 1):
        assert json.loads(subprocess.check_output(command, env=environment()))["gone"] == gone
        leaving.unlink(missing_ok=True)
    [track] = either.ok("/v1/recommendations", {"candidates": [{"artist": artist}]})["tracks"]
    assert track["location"] == str(tmp_path / "1.mp3")
