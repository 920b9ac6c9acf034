"""Invented histories for evaluation, and a run of a plan on one."""

import random
from io import BytesIO

import orjson

from replay.evaluation.contenders import Contender
from replay.evaluation.protocols import Plan
from replay.evaluation.query_loop import Asker
from replay.evaluation.scores import score_lists
from replay.evaluation.summary import summarise
from replay.reading import History
from scoring.settings import EngineSettings
from state.facts.batch import Plays
from tests.support.logs import NOW, START
from topics.messages import Play
from topics.validation import check_message


def named(track):
    return {"track_id": f"t{track}", "artist": f"Artist {track // 5}"}


def session(user, number, tracks, **fields):
    """A user's session. Those with different numbers are hours apart."""
    start = START + number * 10_000
    return [
        {"user": user, "played_at": start + 200 * place, **named(track), **fields}
        for place, track in enumerate(tracks)
    ]


def listening(seed, users=6, sessions=12, tracks=60):
    """Each listener keeps to a third of the tracks."""
    dice = random.Random(seed)
    tastes = [dice.sample(range(tracks), tracks // 3) for _ in range(users)]
    return [
        play
        for number in range(sessions)
        for user, taste in enumerate(tastes)
        for play in session(f"user{user}", number, dice.choices(taste, k=dice.randint(3, 7)))
    ]


def playlists(lists):
    return [
        {"type": "playlist", "id": number, "tracks": list(map(named, tracks))}
        for number, tracks in enumerate(lists)
    ]


def history_of(messages):
    checked = [check_message(message, NOW) for message in messages]
    plays = sorted((it for it in checked if isinstance(it, Play)), key=lambda it: it.played_at)
    facts = [it for it in checked if not isinstance(it, Play)]
    return History(Plays.of(plays), facts)


def write(path, messages):
    path.write_bytes(b"\n".join(map(orjson.dumps, messages)))


def folds_of(messages, **plan):
    plan = Plan(**plan)
    return plan.folds(plan.corpus(history_of(messages), EngineSettings()))


def replayed(messages, models=("knn",), **plan):
    """The summary, with the first model as the baseline, and the lines of `--lists`."""
    folds, lists = folds_of(messages, **plan), BytesIO()
    contenders = list(map(Contender.named, models))
    asker = Asker(Plan(**plan), contenders, EngineSettings())
    summary = summarise(score_lists(asker, folds, lists), folds[0].corpus, asker, models[0])
    return summary, list(map(orjson.loads, lists.getvalue().splitlines()))
