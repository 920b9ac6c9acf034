"""A service's own events, republished as plays."""

import json
import signal
import struct
import subprocess
from contextlib import contextmanager

import msgspec
import pytest

from replay.reading import ReadOptions
from streamer.bridge.events import Translator
from tests.support.broker import wait_until
from tests.support.engines import NOW, START
from tests.support.foreign import consume, create_topic, produce, stored_values
from tests.support.worker import SEGUE, environment
from topics.errors import InvalidMessage

PLAY = {"user": "7", "played_at": START, "track_id": "t"}
EVENT = {"user_id": 7, "track": {"id": "t"}}


def translated(event, where=(), **options):
    translator = Translator(ReadOptions(**options), dict(where), None)
    return msgspec.to_builtins(translator.messages_in(json.dumps(event).encode(), NOW))


@pytest.mark.parametrize(
    "time",
    [
        {"ts": START},
        {"timestamp": START * 1000 + 999},
        {"timestamp": str(START * 10**6)},
        {"time": START * 10**9},
        {"playedAt": "2020-09-13T13:26:40+01:00"},
        {"played_at": "2020-09-13 12:26:40", "type": "forget", "listener_sent_us": 1},
    ],
)
def test_usual_names_and_any_unit_of_time_need_no_mapping(time):
    assert translated(EVENT | time) == [PLAY]


def test_fields_are_mapped_by_path_and_events_chosen_by_value():
    event = {"who": {"id": 7}, "user": "the app", "item": ["t"], "end": "2020-09-13 14:27:40"}
    event |= {"took": "60000", "skipped": 0, "kind": {"name": "played"}}
    columns = {"user": "who.id", "track_id": "item.0", "ended_at": "end", "ms_played": "took"}
    how = {"columns": columns, "timezone": "Europe/Paris", "where": {"kind.name": "played"}}
    events = [event, event | {"kind": "paused"}]
    assert translated(events, **how) == [PLAY | {"ms_played": 60_000, "skipped": False}]
    with pytest.raises(InvalidMessage, match="no user"):
        translated(event | {"who": None}, **how)


@pytest.mark.parametrize(
    ("event", "cause"),
    [
        (7, "an object"),
        (EVENT, "no time"),
        (EVENT | {"ts": "yesterday"}, "played_at cannot be read"),
        (EVENT | {"ts": 10**400}, "range|large"),
        (EVENT | {"ts": -1}, "before 1970"),
        (EVENT | {"ts": START, "ms_played": "long"}, "ms_played cannot be read"),
        ({"user": 7, "ts": START}, "a track needs"),
        (json.loads("[" * 40 + "]" * 40), "nested"),
    ],
)
def test_an_unreadable_event_says_why(event, cause):
    with pytest.raises(InvalidMessage, match=cause):
        translated(event)


@pytest.fixture
def bridging(broker, kafka):
    """Runs a bridge from the topic that is named after the group."""

    @contextmanager
    def run(*flags, **variables):
        command = [*SEGUE, "bridge", f"--from={kafka.group}", *flags]
        env = environment(kafka, broker=broker.address) | variables
        with subprocess.Popen(command, env=env, stderr=subprocess.PIPE, text=True) as process:
            try:
                yield process
            finally:
                process.kill()

    create_topic(broker, kafka.plays_topic)
    create_topic(broker, kafka.rejected_topic)
    return run


def test_kills_lose_nothing_and_what_is_unreadable_is_reported(bridging, broker, kafka):
    def times():
        return [json.loads(it)["played_at"] for it in stored_values(broker, kafka.plays_topic)]

    create_topic(broker, kafka.group, 2)
    events = [EVENT | {"ts": (START + at) * 1000} for at in range(60_000)]
    produce(broker, kafka.group, *events[::2], b"\xff", None, EVENT, partition=1)
    produce(broker, kafka.group, *events[1::2])
    with bridging():
        consume(broker, kafka.plays_topic, 1)
    with bridging() as bridge:
        wait_until(lambda: len(set(times())) == len(events), pause=0.5)
        notices = {it["offset"]: it for it in consume(broker, kafka.rejected_topic, 2)}
        bridge.send_signal(signal.SIGTERM)
        assert bridge.wait() == 0
    assert set(notices) == {30_000, 30_002} and notices[30_002]["topic"] == kafka.group
    assert "no time" in notices[30_002]["error"]["message"]
    with bridging() as bridge:
        produce(broker, kafka.group, EVENT | {"ts": START - 1})
        wait_until(lambda: START - 1 in times(), pause=0.5)
    assert len(times()) < 2 * len(events)


def test_a_users_function_decodes_and_its_outage_loses_nothing(bridging, broker, kafka):
    decode = "--decode=tests.support.plugins:decode"
    with bridging(decode) as bridge:
        assert bridge.wait() == 1 and "has no topic" in bridge.stderr.read()
    create_topic(broker, kafka.group)
    records = [struct.pack(">III", 7, track, START) for track in (1, 0)]
    produce(broker, kafka.group, records[0], b"short", records[1])
    with bridging(decode, REGISTRY_IS_DOWN="1") as bridge:
        assert bridge.wait() == 1 and "no registry" in bridge.stderr.read()
    with bridging(decode):
        expected = [PLAY | {"track_id": "1"}, {"type": "forget", "user": "7"}]
        assert consume(broker, kafka.plays_topic, 2) == expected
        assert "--decode raised" in consume(broker, kafka.rejected_topic, 1)[0]["error"]["message"]
