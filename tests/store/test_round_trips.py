"""Whatever is accepted survives a crash, a backup, an export and any batching."""

import shutil
from random import Random

import pytest

from scoring.engine import Engine
from scoring.models import MODELS
from state.facts.batch import batch_of
from state.facts.stamps import OLDEST
from state.store.backup import restore_backup
from streamer import Recommender
from tests.support.engines import NOW, START, answers, ask, engine_of
from tests.support.odd_logs import odd_log
from tests.support.random_logs import cut
from topics.errors import InvalidMessage, InvalidRequest
from topics.validation import check_message

TOO_LONG = int("7" * 1100)
PLAY = {"user": "ana", "played_at": START, "track_id": "t1"}


def digest_of(folder):
    with Recommender(folder) as recommender:
        return recommender.stats(digest=True).digest


def digests_after_every_trip(batches, folder):
    with Recommender(folder / "live") as live:
        for batch in batches:
            live.add(batch)
        shutil.copytree(folder / "live", folder / "crashed")
        live.backup(folder / "backup.zip")
        live.export(folder / "export.jsonl")
    restore_backup(folder / "backup.zip", folder / "restored")
    with Recommender(folder / "imported") as imported:
        assert imported.import_files(folder / "export.jsonl").left_out == {}
    return {it: digest_of(folder / it) for it in ("live", "crashed", "restored", "imported")}


@pytest.mark.parametrize("seed", range(12))
def test_every_trip_gives_the_same_state(seed, tmp_path):
    log = odd_log(random := Random(seed), count=random.choice([12, 150]))
    digests = digests_after_every_trip(cut(random, log, 10), tmp_path)
    assert digests == dict.fromkeys(digests, engine_of(log).digest())


@pytest.mark.parametrize("seed", range(20))
def test_batches_and_steps_of_any_size_give_the_same_state(seed):
    log, engine, steps = odd_log(random := Random(seed)), Engine(), 0
    for messages in cut(random, log, random.choice([0.1, 5])):
        batch = batch_of([check_message(message, NOW) for message in messages])
        for _ in engine.applying(batch, OLDEST, step=random.choice([1, 3, 1000])):
            steps += 1
            # A request may come between any two steps, about what they are changing.
            about = messages[steps % len(messages)]
            seed = {it: about.get(it) for it in ("track_id", "artist", "title")}
            recent = [seed] if seed["artist"] or seed["track_id"] else None
            for model in ("hybrid", list(MODELS)[steps % len(MODELS)]):
                mode = ("next", "radio", "discover")[steps % 3]
                ask(engine, user=about.get("user"), recent=recent, model=model, mode=mode)
    assert steps > 0
    whole = engine_of(log)
    assert (engine.digest(), answers(engine)) == (whole.digest(), answers(whole))


@pytest.mark.parametrize(
    "log",
    [
        [
            {
                "type": "playlist",
                "id": "everything",
                "tracks": [{"artist": "Heron " * 9, "title": f"{n} " * 20} for n in range(10_000)],
            }
        ],
        [
            {"type": "track", "track_id": "t1", "artist": "Various Artists"},
            {"type": "tags", "artist": "Various Artists", "tags": ["folk"]},
        ],
        # An export of these looks like a file whose newest row comes first.
        [
            {"user": user, "played_at": START - user, "track_id": track}
            for user in range(8)
            for track in "ab"
        ],
    ],
    ids=["the longest playlist", "tags of no artist", "ever older listeners"],
)
def test_logs_that_are_easily_lost(log, tmp_path):
    digests = digests_after_every_trip(log, tmp_path)
    assert digests == dict.fromkeys(digests, engine_of(log).digest())


@pytest.mark.parametrize(
    "field, message",
    [
        ("user", PLAY),
        ("track_id", PLAY),
        ("session", PLAY),
        ("track_id", PLAY | {"type": "playing_now"}),
        ("user", {"type": "forget"}),
        ("friend", {"type": "follow", "user": "ana"}),
        ("id", {"type": "playlist", "tracks": []}),
        ("track_id", {"type": "track"}),
        ("track_id", {"type": "tags", "tags": []}),
    ],
)
def test_a_number_that_is_too_long_for_an_id_is_refused(field, message):
    with pytest.raises(InvalidMessage, match=f"{field} is over the limit of 1,024 characters"):
        Recommender().add(message | {field: TOO_LONG})


def test_the_limits_hold_inside_playlists_tags_and_requests():
    with pytest.raises(InvalidMessage, match="track_id is over"):
        Recommender().add({"type": "playlist", "id": 1, "tracks": [TOO_LONG]})
    with pytest.raises(InvalidMessage, match="over the limit of 1,000,000"):
        Recommender().add({"type": "tags", "artist": "Heron", "tags": ["x" * 1024] * 1000})
    with pytest.raises(InvalidRequest, match="user is over"):
        Recommender().recommend(user=TOO_LONG)
