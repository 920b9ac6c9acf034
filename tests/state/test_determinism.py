"""The digest and every model's answers depend on the surviving facts, and on nothing else."""

import os
import subprocess
import sys
from collections import defaultdict, deque
from pathlib import Path
from random import Random

import orjson
import pytest

from scoring.engine import Engine
from state.errors import SettingsChanged
from state.facts.batch import messages_of, pack, unpack
from state.store import snapshot
from tests.support.engines import START, answers, engine_of, feed, session, settings_of
from tests.support.random_logs import USERS, cut, messy_log
from topics.requests import to_json


def outcome(engine):
    return {"digest": engine.digest(), "stats": engine.stats(), **answers(engine)}


@pytest.fixture(params=range(8))
def random(request):
    return Random(request.param)


@pytest.fixture
def settings(random):
    """Bounds that a small log meets, so that ties at their edges have to be broken."""
    tight = dict.fromkeys(["seed_artists", "related_artists", "leading_tags", "friends"], 2)
    return settings_of(
        tables={"longest_session": random.choice([4, 2500])},
        bounds=random.choice([{}, tight | {"tagged_per_tag": 2, "tracks_per_artist": 2}]),
        knn={"neighbours": 6},
    )


@pytest.mark.parametrize("mean", [0.1, 12])
def test_how_the_log_is_cut_does_not_matter(random, settings, mean):
    log, engine = messy_log(random), Engine(settings)
    for batch in cut(random, log, mean):
        feed(engine, batch)
    assert outcome(engine) == outcome(engine_of(log, settings))


def test_restarts_do_not_matter(random, settings):
    log, engine = messy_log(random), Engine(settings)
    for batch in cut(random, log, 40):
        feed(engine, batch)
        with engine.snapshot() as blocks:
            engine = Engine.restore(settings, blocks)
    assert outcome(engine) == outcome(engine_of(log, settings))


def test_a_snapshot_holds_its_moment_while_the_log_goes_on(random, settings, monkeypatch):
    monkeypatch.setattr(snapshot, "BLOCK_BYTES", 1000)  # so that rows span blocks
    log = messy_log(random)
    moment = random.randrange(len(log))
    before, after = log[:moment], [*log[moment:], {"type": "forget", "user": "ben"}]
    engine, batches, taken = engine_of(before, settings), cut(random, after, 4), []
    with engine.snapshot() as blocks:
        for block in blocks:
            taken.append(block)
            feed(engine, next(batches, []))
    assert next(batches, None) is None
    restored = Engine.restore(settings, taken)
    assert outcome(restored) == outcome(engine_of(before, settings))
    feed(restored, after)
    assert outcome(restored) == outcome(engine) == outcome(engine_of(before + after, settings))


def test_the_order_of_arrival_does_not_matter(random, settings):
    """But for a user's plays of one second, and facts that replace each other."""

    def kept_in_order(message):
        return message.get("type", "").removeprefix("un") or (message["user"], message["played_at"])

    log, queues = messy_log(random, forgets=False), defaultdict(deque)
    for message in log:
        queues[kept_in_order(message)].append(message)
    shuffled = [queues[kept_in_order(it)].popleft() for it in random.sample(log, len(log))]
    engine = Engine(settings)
    for batch in cut(random, shuffled, 5):
        feed(engine, batch)
    assert outcome(engine) == outcome(engine_of(log, settings))


def test_sending_everything_but_old_playlists_again_changes_nothing(random, settings):
    log = messy_log(random, forgets=False)
    again = [it for it in log if it.get("type") != "playlist"]
    assert outcome(engine_of(log + again, settings)) == outcome(engine_of(log, settings))


def test_a_forgotten_user_was_never_there(random, settings):
    user, log = random.choice(USERS), messy_log(random)
    # A playlist replaces another's of the same id, and forgetting does not bring that back.
    log = [it | {"id": f"{it['id']} of {it['user']}"} if "id" in it else it for it in log]
    others = [it for it in log if user not in (it.get("user"), it.get("friend"))]
    engine = engine_of(log, settings)
    assert feed(engine, [{"type": "forget", "user": user}]).forgotten == 1
    assert outcome(engine) == outcome(engine_of(others, settings))


def test_forgetting_leaves_no_name_in_a_snapshot(random):
    user = "secret user"
    own = {"track_id": "secret id", "artist": "secret artist", "title": "secret title"}
    traces = [
        *session(user, START, "t1 t2", session="secret session", source="secret's phone"),
        {"user": user, "played_at": START + 500, "album": "secret album", **own},
        {"user": user, "played_at": 1, "track_id": "t0", "title": "secret spelling"},
        {"type": "playlist", "id": "secret list", "user": user, "tracks": ["t1", own]},
        {"type": "playing_now", "user": user, **own},
        {"type": "follow", "user": user, "friend": "ana"},
        {"type": "follow", "user": "ben", "friend": user},
    ]
    engine = engine_of(traces + messy_log(random, 30))

    def names():
        with engine.snapshot() as blocks:
            return [key for key, value in blocks if b"secret" in value]

    assert names()
    feed(engine, [{"type": "forget", "user": user}])
    assert names() == []


def test_an_export_gives_the_same_state(random, settings):
    playing = {"type": "playing_now", "user": "ana", "track_id": "t3", "played_at": START}
    engine, from_blocks = engine_of([*messy_log(random), playing], settings), Engine(settings)
    for batch in engine.export():
        from_blocks.apply(unpack(pack(batch)))
    lines = [to_json(message) for batch in engine.export() for message in messages_of(batch)]
    from_lines = engine_of(map(orjson.loads, lines), settings)
    assert outcome(from_blocks) == outcome(from_lines) == outcome(engine)


def test_other_table_settings_take_a_rebuild(random):
    log, changed = messy_log(random), settings_of(tables={"session_gap": 300, "pair_window": 1})
    with engine_of(log).snapshot() as snapshot:
        blocks = list(snapshot)
    with pytest.raises(SettingsChanged, match="session_gap = 1800, not 300"):
        Engine.restore(changed, blocks)
    assert outcome(Engine.rebuild(changed, blocks)) == outcome(engine_of(log, changed))


@pytest.mark.parametrize(
    "change",
    [
        {"user": "ana", "played_at": START - 5000, "track_id": "t0"},
        {"user": "ana", "played_at": START, "track_id": "a1", "ms_played": 100_000},
        {"type": "track", "track_id": "a1", "artist": "a"},
        {"type": "tags", "artist": "a", "tags": ["folk"]},
        {"type": "follow", "user": "ana", "friend": "ben"},
        {"type": "playing_now", "user": "ana", "track_id": "a1"},
        {"type": "playlist", "id": "mix", "tracks": ["a1"]},
    ],
)
def test_the_digest_notices_each_kind_of_fact(change):
    log = session("ana", START, "a1 b1")
    assert engine_of([*log, change]).digest() != engine_of(log).digest()


def some_outcome():
    return ascii(outcome(engine_of(messy_log(Random(3)))))


def test_the_hash_seed_does_not_matter():
    expected, other = some_outcome(), "2" if os.environ.get("PYTHONHASHSEED") == "1" else "1"
    program = "from tests.state.test_determinism import some_outcome; print(some_outcome())"
    printed = subprocess.check_output(
        [sys.executable, "-c", program],
        cwd=Path(__file__).parents[2],
        env=os.environ | {"PYTHONHASHSEED": other},
        text=True,
    )
    assert printed.strip() == expected
