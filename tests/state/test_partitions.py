"""The order in which a log's partitions are read changes nothing."""

from random import Random

import pytest

from scoring.engine import Engine
from scoring.settings import EngineSettings
from state.facts.batch import batch_of
from state.facts.stamps import Arrival
from tests.support.engines import NOW, START, engine_of, ids, session
from tests.support.odd_logs import odd_log
from tests.support.random_logs import messy_log
from topics.parts import parts_of
from topics.validation import check_message

FORGET = {"type": "forget", "user": "ana"}
PLAY = {"user": "ana", "played_at": START, "track_id": "t1"}
FOLLOW = {"type": "follow", "user": "ben", "friend": "ana"}
LOVE = {"type": "love", "user": "ana", "artist": "Oda"}
TRACK = {"type": "track", "track_id": "t1"}


def read(engine, partition, records):
    """Apply (append time, message) records of one partition."""
    times, messages = zip(*records, strict=True)
    checked = [check_message(it, NOW) if isinstance(it, dict) else it for it in messages]
    engine.apply(batch_of(checked), Arrival(list(times), partition, in_order=False))


def reloaded(engine, load):
    with engine.snapshot() as blocks:
        return load(EngineSettings(), blocks)


def read_in_any_order(random, partitions):
    engine, unread = Engine(), {number: list(it) for number, it in enumerate(partitions) if it}
    while unread:
        number, count = random.choice(list(unread)), random.choice([1, 1, 4, 30, 500])
        read(engine, number, unread[number][:count])
        del unread[number][:count]
        unread = {number: records for number, records in unread.items() if records}
        if random.random() < 0.1:
            engine = reloaded(engine, random.choice([Engine.restore, Engine.rebuild]))
    return engine


def spread(random, log, steps):
    partitions, time = [[], [], []], 1000
    for message in log:
        time += random.choice(steps)
        random.choice(partitions).append((time, message))
    return partitions


@pytest.mark.parametrize("make_log", [odd_log, messy_log])
@pytest.mark.parametrize("seed", range(12))
def test_any_order_of_reading_gives_the_state_of_the_order_of_appending(seed, make_log):
    log = make_log(random := Random(seed))
    engine = read_in_any_order(random, spread(random, log, steps=[1, 50]))
    assert engine.digest() == engine_of(log).digest()


@pytest.mark.parametrize("seed", range(12))
def test_workers_agree_on_ties_and_on_a_clock_that_goes_back(seed):
    partitions = spread(random := Random(seed), odd_log(random), steps=[0, 0, 0, 0, 1, 2, -1])
    assert len({read_in_any_order(random, partitions).digest() for _ in range(3)}) == 1


@pytest.mark.parametrize("first", [0, 1])
@pytest.mark.parametrize(
    "fact, undoing",
    [
        (PLAY, FORGET),
        (PLAY | {"type": "playing_now"}, FORGET),
        ({"type": "playlist", "id": "mix", "user": "ana", "tracks": ["t1"]}, FORGET),
        (FOLLOW, FORGET),
        (FOLLOW, FOLLOW | {"type": "unfollow"}),
        (LOVE, FORGET),
        (LOVE, LOVE | {"type": "unmark"}),
        (LOVE | {"type": "unmark"}, LOVE | {"type": "ban"}),
        (TRACK | {"available": True}, TRACK | {"available": False}),
        (TRACK | {"regions": ["*"]}, TRACK | {"regions": []}),
    ],
)
def test_an_erasure_or_a_takedown_wins_a_tie(fact, undoing, first):
    for places in ((0, 1), (1, 0)):
        engine = Engine()
        for which in (first, 1 - first):
            read(engine, places[which], [(5, (fact, undoing)[which])])
        assert engine.digest() == engine_of([fact, undoing]).digest()


def test_within_a_partition_and_a_millisecond_the_order_decides():
    crowd = session("ana", START, "t2 " * 5000)
    log = [*crowd, FORGET, PLAY, TRACK | {"available": False}, TRACK | {"available": True}]
    read(engine := Engine(), 3, [(5, message) for message in log])
    assert (engine.stats().plays, ids(engine)) == (1, ["t1"])


def test_a_crowded_millisecond_does_not_outlast_the_next():
    read(engine := Engine(), 0, [(5, play) for play in session("ana", START, "t2 " * 5000)])
    read(engine, 1, [(6, FORGET)])
    assert engine.stats().plays == 0


def test_facts_with_no_append_time_are_the_oldest():
    engine = engine_of([PLAY, TRACK | {"available": True}])
    read(engine, 1, [(1, FORGET), (1, TRACK | {"available": False})])
    assert (engine.stats().plays, ids(engine)) == (0, [])


def test_what_is_kept_of_an_erasure_holds_no_name():
    name, engine = "secret", Engine()
    theirs = [
        PLAY | {"user": name, "album": name},
        PLAY | {"user": name, "source": name, "uri": name},
        PLAY | {"type": "playing_now", "user": name},
        {"type": "playlist", "id": name, "user": name, "tracks": [name]},
        {
            "type": "playlist",
            "id": 1,
            "user": name,
            "tracks": [name],
            "playlist_part": {"version": 1, "index": 0, "count": 2},
        },
        {"type": "follow", "user": name, "friend": "ben"},
        {"type": "unfollow", "user": "ben", "friend": name},
        {"type": "love", "user": name, "track_id": name},
        {"type": "unmark", "user": name, "artist": name},
    ]
    read(engine, 0, [(1, message) for message in theirs])
    read(engine, 1, [(3, FORGET | {"user": name})])
    read(engine, 2, [(2, message) for message in theirs])
    with engine.snapshot() as blocks:
        assert [key for key, value in blocks if name.encode() in value] == []


def test_a_playlist_in_parts_counts_once_it_is_whole():
    tracks = [{"track_id": f"{number} {'long ' * 100}"} for number in range(3000)]
    playlist = {"type": "playlist", "id": "mix", "user": "ana", "tracks": tracks}
    first, second, *others = parts_of(check_message(playlist, NOW))
    read(engine := Engine(), 0, [(1, first), (2, second), (3, second)])
    assert engine.stats().playlists == 0
    read(engine := reloaded(engine, Engine.restore), 0, [(4, part) for part in [*others, second]])
    assert engine.digest() == engine_of([playlist]).digest()
