"""Who gets which variant, and what names a list."""

from collections import Counter

import numpy as np
import pytest

from replay.ranker.fitting import random_weights
from scoring.hybrid.weights import save_weights
from scoring.lineup import Lineup
from streamer import Recommender
from tests.support.engines import NOW, START, session, settings_of
from tests.support.histories import listening
from topics.errors import InvalidRequest, SegueError

USERS = range(4000)


def dealt(**shares):
    lineup = Lineup(settings_of(variants={name: {"share": it} for name, it in shares.items()}))
    return list(map(lineup.variant_of, USERS))


def test_listeners_are_dealt_by_share_and_few_move():
    before = dealt(a=0.5, b=0.1, c=0)
    counts = Counter(before)
    assert [counts[it] / len(USERS) for it in ("a", "b", "c", None)] == pytest.approx(
        [0.5, 0.1, 0, 0.4], abs=0.025
    )
    assert dealt(b=0.1, a=0.5) == before
    moves = set(zip(before, dealt(a=0.5, b=0.3), strict=True))
    assert {new for old, new in moves if old == "b"} == {"b"}
    anew = Counter(zip(dealt(a=0.5, b=0.5), dealt(c=0.5, d=0.5), strict=True))
    assert list(anew.values()) == pytest.approx([1000] * 4, abs=100)


def test_a_variant_chooses_the_model_the_ranker_or_the_signals(tmp_path):
    save_weights(random_weights(np.random.default_rng(0)), "", ranker := tmp_path / "new.json")
    variants = {
        "old": {"share": 0.25},
        "new": {"share": 0.25, "ranker": str(ranker)},
        "knn": {"share": 0.25, "model": "knn"},
        "mix": {"share": 0.25, "weights": {"knn": 0}},
    }
    split, plain = Recommender(settings={"variants": variants}), Recommender()
    trained = Recommender(settings={"ranker": str(ranker)})
    for it in split, plain, trained:
        it.add(listening(0))
    asked = {"user": "user1", "at": NOW}
    alike = {
        "old": plain.recommend(**asked),
        "new": trained.recommend(**asked),
        "knn": plain.recommend(model="knn", **asked),
        "mix": plain.recommend(model="paper", weights={"knn": 0}, **asked),
    }
    assert len({str(it.tracks) for it in alike.values()}) == 4
    for name, expected in alike.items():
        reply = split.recommend(variant=name, **asked)
        assert (reply.variant, reply.model, reply.tracks) == (name, expected.model, expected.tracks)
    own = split.recommend(**asked)
    assert own.tracks == alike[own.variant].tracks
    assert split.recommend().variant is split.recommend(model="knn", **asked).variant is None
    for wrong in {"variant": "none"}, {"variant": "old", "model": "knn"}:
        with pytest.raises(InvalidRequest, match="variant"):
            split.recommend(**wrong)


@pytest.mark.parametrize(
    ("variants", "cause"),
    [
        ({"a": {"share": 0.6}, "b": {"share": 0.6}}, "add up to 1.2"),
        ({"a": {}}, "share"),
        ({"a": {"share": 1, "model": "none"}}, "variant a, model must be"),
        ({"a": {"share": 1, "model": "knn", "ranker": "x"}}, "ranker is for the hybrid"),
        ({"a": {"share": 1, "model": "knn", "weights": {"knn": 1}}}, "for the paper"),
        ({"a": {"share": 1, "weights": {"none": 1}}}, "names in weights"),
        ({"a": {"share": 1, "ranker": "none.json"}}, "none.json"),
    ],
)
def test_a_bad_variant_is_refused_and_a_reload_then_changes_nothing(variants, cause):
    (recommender := Recommender()).add(listening(0))
    before = recommender.recommend(user="user1", at=NOW)
    with pytest.raises(SegueError, match=cause):
        recommender.reload({"variants": variants})
    assert recommender.recommend(user="user1", at=NOW) == before


def test_a_lists_id_follows_the_request_the_time_the_weights_and_the_log(tmp_path):
    save_weights(random_weights(np.random.default_rng(0)), "", ranker := tmp_path / "new.json")
    first, second = Recommender(), Recommender()
    for it in first, second:
        it.add(listening(0))
    asked = {"user": "user1", "at": NOW, "model": "popular"}
    seen = [first.recommend(**asked).list_id]
    assert second.recommend(id=7, explain=True, **asked).list_id == seen[0]
    seen += [first.recommend(**asked | it).list_id for it in ({"at": NOW + 1}, {"user": "user2"})]
    first.add(session("another", START, "z9"))
    second.reload({"ranker": str(ranker)})
    seen += [it.recommend(**asked).list_id for it in (first, second)]
    assert len(set(seen)) == 5
