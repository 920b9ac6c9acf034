"""Users' own models: their view, their faults, and the published contract."""

from random import Random

import numpy as np
import pytest

from scoring.engine import Engine
from scoring.lineup import Lineup
from scoring.own import ModelFailed, Start, check_model
from scoring.settings import EngineSettings
from streamer import Recommender
from tests.support.engines import START, ask, feed, ids, session
from tests.support.plugins import Learner, Together
from topics.errors import SegueError

LOG = session("ana", START, "a1 a2 b1") + session("ben", START, "a1 b1 c1")


def engine_with(score):
    model, settings = type("Own", (), {"score": staticmethod(score)})(), EngineSettings()
    feed(engine := Engine(settings, lineup=Lineup(settings, {"own": model})), LOG)
    return engine


def test_the_view_shows_the_state():
    def score(view):
        assert (view.user, view.at, view.n) == ("ana", START + 700, 3)
        assert (view.session, view.requested) == (["a1", "a2", "b1"], ["c1", "a1"])
        assert view.history(2) == [Start("b1", START + 400, False), Start("a2", START + 600, True)]
        assert [view.artist("a1"), view.artist("none")] == ["a", None]
        assert [view.tracks_by("A"), view.tracks_by("none")] == [["a1", "a2"], []]
        assert [view.listeners("a1"), view.listeners("none")] == [2, 0]
        assert view.played_with("a1") == {"b1": 2, "a2": 1, "c1": 1}
        assert [view.played_with("a1", 1), view.played_with("none")] == [{"b1": 2}, {}]
        return {"c1": np.float32(2), "a1": -1, "none": 5}

    feed(engine := engine_with(score), session("ana", START + 600, "a2", skipped=True))
    tracks = ask(engine, user="ana", at=START + 700, n=3, model="own", candidates=["c1", "a1"])
    assert [(it.track_id, it.score) for it in tracks] == [("c1", 2), ("a1", 0)]


@pytest.mark.parametrize(
    "fault",
    [lambda: 1 / 0, exit, lambda: None, lambda: {"a1": float("nan")}, lambda: {"a1": "high"}],
)
def test_a_fault_fails_one_request(fault):
    engine = engine_with(lambda view: fault() if view.user else {"a2": 1})
    before = ids(engine, user="ana")
    with pytest.raises(ModelFailed, match="the model own failed"):
        ask(engine, user="ana", model="own")
    assert ids(engine, model="own")[0] == "a2" and ids(engine, user="ana") == before


def test_the_contract_passes_a_sound_model_and_names_each_fault():
    class Chancy:
        def score(self, view):
            return {str(it): Random().random() for it in range(40)}

    class Remembering:
        last = "0"

        def score(self, view):
            scores, self.last = {self.last: 1}, str(len(view.session))
            return scores

    class Stale:
        def __init__(self):
            self.known = {}

        def score(self, view):
            self.known = self.known or {str(it): view.listeners(str(it)) for it in range(40)}
            return self.known

    check_model(Together)
    faults = {Chancy: "other lists", Remembering: "later answer", Stale: "out of date"}
    for model, fault in (faults | {Learner: "not served"}).items():
        with pytest.raises(AssertionError, match=fault):
            check_model(model)
    with pytest.raises(ModelFailed):
        check_model(type("Hasty", (), {"score": lambda _, view: {view.session[-1]: 1}}))


@pytest.mark.parametrize(
    ("models", "cause"),
    [
        ({"own": "nonesuch:Model"}, "cannot load nonesuch:Model"),
        ({"own": "tests.support.plugins"}, "cannot be called"),
        ({"own": "tests.support.plugins:decode"}, "cannot be made"),
        ({"own": "builtins:dict"}, "no method `score`"),
        ({"own": "tests.support.plugins:Learner"}, "replayed but not served"),
        ({"knn": "tests.support.plugins:Together"}, "another name"),
    ],
)
def test_a_bad_model_is_refused_at_the_start(models, cause):
    with pytest.raises(SegueError, match=cause):
        Recommender(settings={"models": models})


def test_a_worker_serves_one_and_outlives_its_exception(new_worker, tmp_path):
    (config := tmp_path / "segue.toml").write_text(
        '[engine.models]\ntogether = "tests.support.plugins:Together"'
    )
    worker = new_worker(f"--config={config}").start()
    worker.ok("/v1/plays", LOG)
    status, reply = worker.call("/v1/recommendations", {"model": "together", "user": "unlucky"})
    assert (status, reply["error"]["code"]) == (500, "model_failed")
    assert "a secret" in worker.log and "a secret" not in str(reply)
    asked = {"model": "together", "recent": ["a1"], "explain": True}
    best = worker.ok("/v1/recommendations", asked)["tracks"][0]
    assert (best["track_id"], best["reasons"]) == ("b1", [Together.reason])
    assert "together" in worker.ok("/v1/me")["models"]
