"""Fitting the ranker, on logs whose rule is known."""

import json
import random

import numpy as np
import pytest
from msgspec.structs import replace

from replay.evaluation.corpus import Corpus, NothingToAsk
from replay.ranker import fitting, shipped
from replay.ranker.examples import Example, examples, questions
from replay.ranker.fitting import _on_raw_features, _Standard, gradients, logits, random_weights
from replay.ranker.training import train_ranker
from replay.reading import History
from scoring.engine import Engine
from scoring.hybrid.layout import CONTEXT, FEATURES
from scoring.hybrid.weights import BadWeights, load_weights, save_weights
from scoring.hybrid.weights_file import SHIPPED
from scoring.settings import EngineSettings
from state.facts.batch import Plays
from topics.messages import Play
from topics.requests import Request, to_json

SETTINGS = EngineSettings()


def plays_of_album_shufflers(days=12):
    """Everyone plays all eight tracks of an artist, in a new order each time."""
    dice, plays = random.Random(0), []
    for day in range(days):
        for user in range(8):
            artist = f"artist{dice.randrange(6)}"
            for at, number in enumerate(dice.sample(range(8), 8)):
                time = 1_100_000_000 + 86400 * day + 200 * at + user
                plays.append(
                    Play(
                        user=f"u{user}",
                        played_at=time,
                        track_id=f"{artist}-{number}",
                        artist=artist,
                    )
                )
    return sorted(plays, key=lambda play: play.played_at)


@pytest.fixture(scope="module")
def history():
    return History(Plays.of(plays_of_album_shufflers()))


def test_training_replaces_bad_weights_and_keeps_better_ones(history, tmp_path, monkeypatch):
    monkeypatch.setattr(fitting, "LEAST_STEPS", 150)
    bad, fitted, again = (tmp_path / name for name in ("bad", "fitted", "again"))
    save_weights(random_weights(np.random.default_rng(0)), "random", bad)
    result = train_ranker(history, EngineSettings(ranker=str(bad)), fitted)
    assert not result.kept_old
    assert result.after["hr@20"] == 1
    assert result.after["mrr@20"] > result.before["mrr@20"] + 0.1
    result = train_ranker(history, EngineSettings(ranker=str(fitted)), again)
    assert result.kept_old
    assert not again.exists()
    train_ranker(history, EngineSettings(ranker=str(fitted)), again, keep_better=False)
    assert again.read_bytes() == fitted.read_bytes()


def test_too_little_to_train_on_is_said(history, tmp_path):
    with pytest.raises(NothingToAsk, match="too little"):
        train_ranker(History(history.plays.take(slice(20))), SETTINGS, tmp_path / "weights")


def test_a_question_is_asked_before_its_answer_is_learned(history):
    corpus = Corpus(history, SETTINGS.tables)
    rows = corpus.sessions.filter("moves_on")
    asked = 0
    for engine, request, answer in questions(corpus, SETTINGS, rows, np.random.default_rng(0)):
        assert engine.state.newest_time() < request.at + 200
        assert not request.recent or request.recent[-1].track_id != answer
        asked += 1
    assert asked == len(rows) > 0


def test_training_and_serving_give_the_same_scores(history):
    engine = Engine()
    engine.apply([history.plays])
    reply = engine.recommend(Request(user="u1", recent=["artist1-1"], n=5))
    model = engine.hybrid
    scores = logits(load_weights(None), model.features()[None], model.context_features()[None])[-1][
        0
    ]
    chances = np.exp(scores - scores.max())
    best = np.sort(chances / chances.sum())[::-1][:5]
    assert [track.score for track in reply.tracks] == pytest.approx(best, rel=1e-3)


def test_gradients_equal_finite_differences(history):
    dice = np.random.default_rng(0)
    found = list(filter(None, examples(Corpus(history, SETTINGS.tables), SETTINGS, 10, dice)))
    batch = Example._make(np.array(field, float) for field in zip(*found, strict=True))
    batch.unheard[:] = 0
    weights = {name: dice.normal(0, 0.2, it.shape) for name, it in random_weights(dice).items()}

    def loss(weights):
        scores = logits(weights, batch.features, batch.context)[-1] + batch.offsets
        return np.mean(np.log(np.exp(scores).sum(1)) - scores[:, 0])

    for name, slope in gradients(weights, batch).items():
        step = dice.normal(0, 1e-8, slope.shape)
        change = loss(weights | {name: weights[name] + step}) - loss(weights)
        assert change == pytest.approx((slope * step).sum(), rel=1e-2, abs=1e-13)


def test_standardising_is_folded_into_the_weights():
    dice = np.random.default_rng(0)
    weights = {name: dice.normal(0, 0.2, it.shape) for name, it in random_weights(dice).items()}
    inputs = dice.random((5, 7, len(FEATURES))) * 4, dice.random((5, len(CONTEXT))) * 4
    standards = _Standard(inputs[0][0]), _Standard(inputs[1])
    raw = logits(_on_raw_features(weights, *standards), *inputs)[-1]
    for standard, values in zip(standards, inputs, strict=True):
        standard.apply(values)
    assert raw == pytest.approx(logits(weights, *inputs)[-1])


def test_an_opening_has_its_skips_where_they_were_in_a_corpus_cut_within_sessions():
    plays = [
        Play(user=user, played_at=1_100_000_000 + 60 * at, track_id=it, skipped=it.isupper())
        for day in range(20)
        for at, it in enumerate("AbCDeFg", 1440 * day)
        for user in ("ana", "ben")
    ]
    corpus = Corpus(History(Plays.of(plays)), SETTINGS.tables).before(len(plays) - 3)
    asked = questions(corpus, SETTINGS, corpus.sessions, np.random.default_rng(0))
    assert {
        (*((it.track_id, bool(it.skipped)) for it in request.recent), answer)
        for _, request, answer in asked
        if request.recent
    } == {(*((it, it.isupper()) for it in text[:-1]), text[-1]) for text in ("bCDe", "bCDeFg")}


def test_the_shipped_recipe_uses_no_play_after_its_cut_off(tmp_path, monkeypatch):
    monkeypatch.setattr(fitting, "LEAST_STEPS", 20)
    plays, files = plays_of_album_shufflers(20), []
    until = plays[len(plays) // 2].played_at
    own = [replace(it, skipped=at % 7 == 0) for at, it in enumerate(plays) if it.user == "u1"]
    known = len(own) * 4 // 5
    other_end = own[:known] + [replace(it, track_id="artist0-0") for it in own[known:]]
    early = [it for it in plays if it.played_at < until]
    for name, some, theirs in (("whole", plays, own), ("cut", early, other_end)):
        (log := tmp_path / f"{name}.jsonl").write_bytes(b"\n".join(map(to_json, some)))
        (lone := tmp_path / "lone.jsonl").write_bytes(b"\n".join(map(to_json, theirs)))
        shipped.main([log], out := tmp_path / f"{name}.json", until, 200, lone)
        files.append(out.read_bytes())
    assert files[0] == files[1]


def test_weights_go_by_the_names_of_their_features(tmp_path):
    def loaded(change):
        stored = json.loads(SHIPPED.read_bytes())
        rows = np.reshape(stored["weights"]["first"], (len(stored["features"]), -1)).tolist()
        stored["features"], rows = zip(
            *change(list(zip(stored["features"], rows, strict=True))), strict=True
        )
        stored["weights"]["first"] = np.ravel(rows).tolist()
        del stored["weights"]["gates"], stored["weights"]["gates_bias"]
        (tmp_path / "weights.json").write_text(json.dumps(stored))
        return load_weights(str(tmp_path / "weights.json"))["first"]

    whole = load_weights(None)["first"]
    assert np.array_equal(loaded(reversed), whole)
    assert np.array_equal(loaded(lambda rows: rows[1:]), [0 * whole[0], *whole[1:]])
    with pytest.raises(BadWeights, match="other features, such as unknown"):
        loaded(lambda rows: [*rows, ("unknown", rows[0][1])])


def test_weights_without_gates_or_some_features_score_as_a_plain_network(history, tmp_path):
    dice, names, context = np.random.default_rng(0), FEATURES[::2], CONTEXT[::2]
    shapes = {"first": (len(names), 32), "context": (len(context), 32), "first_bias": 32}
    shapes |= {"second": (32, 16), "second_bias": 16, "output": 16}
    old = {name: dice.normal(0, 0.1, shape) for name, shape in shapes.items()}
    weights = {name: it.ravel().tolist() for name, it in old.items()}
    stored = {"about": "", "features": names, "context": context, "weights": weights}
    (path := tmp_path / "weights.json").write_text(json.dumps(stored))
    engine = Engine(EngineSettings(ranker=str(path)))
    engine.apply([history.plays])
    reply = engine.recommend(Request(user="u1", n=5))
    bias = engine.hybrid.context_features()[::2] @ old["context"] + old["first_bias"]
    first = np.maximum(engine.hybrid.features()[:, ::2] @ old["first"] + bias, 0)
    chances = np.exp(np.maximum(first @ old["second"] + old["second_bias"], 0) @ old["output"])
    best = np.sort(chances / chances.sum())[::-1][:5]
    assert [track.score for track in reply.tracks] == pytest.approx(best, rel=1e-3)


@pytest.mark.parametrize(
    "content", [None, b"{", b'{"about":"","features":[],"context":[],"weights":{}}']
)
def test_a_bad_file_of_weights_is_refused_at_once(content, tmp_path):
    if content:
        (tmp_path / "weights.json").write_bytes(content)
    with pytest.raises(BadWeights, match=r"weights\.json"):
        Engine(EngineSettings(ranker=str(tmp_path / "weights.json")))
