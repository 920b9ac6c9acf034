"""Feeding and asking an engine with plain dicts."""

import msgspec

from scoring.engine import Engine
from scoring.models import MODELS
from scoring.settings import EngineSettings
from state.facts.batch import batch_of
from state.facts.names import NO_ARTIST, fold
from state.tables import NONE
from topics.requests import to_json
from topics.validation import check_message, check_request

START = 1_600_000_000
NOW = 1_700_000_000


def settings_of(**tables):
    return msgspec.convert(tables, EngineSettings)


def feed(engine, messages):
    return engine.apply(batch_of([check_message(message, NOW) for message in messages]))


def engine_of(messages, settings=None):
    engine = Engine(settings or EngineSettings())
    feed(engine, messages)
    return engine


def ask(engine, **request):
    return engine.recommend(check_request(request, NOW)).tracks


def ids(engine, **request):
    return [track.track_id for track in ask(engine, **request)]


def scores(engine, **request):
    """Every track that the model scores."""
    return {it.track_id: it.score for it in ask(engine, n=1000, **request) if it.score}


def session(user, start, tracks, **fields):
    """Plays 200 seconds apart. The artist of the track "a1" is "a"."""
    return [
        {"user": user, "played_at": start + 200 * at, "track_id": it, "artist": it[0], **fields}
        for at, it in enumerate(tracks.split())
    ]


def answers(engine):
    """What every model says to a few requests about a log of `random_logs`, byte for byte."""
    requests = [
        {"user": "ana", "at": engine.state.newest_time()},
        {"user": "ben", "recent": ["t1", "t5", "t2"], "mode": "discover"},
        {"user": "cleo", "mode": "radio"},
        {"recent": ["t3", {"artist": "Artist 1"}]},
    ]
    return {
        (model, number): to_json(ask(engine, model=model, explain=True, n=12, **request))
        for model in MODELS
        for number, request in enumerate(requests)
    }


def ids_of_tracks(engine):
    details = engine.state.catalogue.details_of(range(engine.state.tables.length("tracks")))
    return {it[0]: track for track, it in enumerate(details) if it}


def ids_of_artists(engine):
    catalogue = engine.state.catalogue
    details = catalogue.details_of([*ids_of_tracks(engine).values()])
    names = {fold(it[1] or "") for it in details} - NO_ARTIST
    ids = {name: catalogue.artists.named(name) for name in names}
    assert len(set(ids.values()) - {NONE}) == len(names) == engine.stats().artists
    return ids
