"""The developer's guide's examples, each added to the package as it says."""

import json
import re
import subprocess
import sys

import pytest

from scoring.engine import Engine
from scoring.hybrid.layout import FEATURES
from scoring.models import MODELS
from tests.docs.test_examples import write_histories
from tests.support.broker import ROOT
from tests.support.engines import START, ask, feed, session
from tests.support.worker import environment

GREEDY = """
from scoring.hybrid.evidence import track_slot
from scoring.hybrid.source import Source
from state.kernel import routine

@routine
def _gather(tables, query, evidence):
    if query.asked.wanted == 999:
        for track in range(tables.count.tracks):
            track_slot(evidence, track, -1)

SOURCE = Source(gather=_gather, most_candidates=1)
"""
PROGRAM = """
import gc; gc.set_threshold(20_000)
import sys
import scoring.hybrid.sources
scoring.hybrid.sources.__path__.append("added")

from replay.ranker import fitting
fitting.LEAST_STEPS = 100
from streamer import Recommender
from streamer.cli import app

with Recommender() as untrained:
    untrained.import_files("history.csv")
    before = untrained.recommend(user="ana", at=0)
    try:
        untrained.recommend(user="ana", n=999)
    except IndexError as error:
        print(error)
    assert untrained.recommend(user="ana", at=0) == before

app(["train", "history.csv", "--replace", "--json"], standalone_mode=False)
with Recommender(settings={"ranker": "trained-ranker.json"}) as trained:
    trained.import_files("history.csv")
    print([track.reasons for track in trained.recommend(user="ana", n=100, explain=True).tracks])
"""


def example(path):
    guide = (ROOT / "docs" / "development.md").read_text()
    return re.search(rf'```py\n("""{path}""".*?)```', guide, re.DOTALL)[1]


@pytest.fixture(scope="module")
def with_new_sources(tmp_path_factory):
    """The folder that the program ran in, and what it printed."""
    folder = tmp_path_factory.mktemp("guide")
    write_histories(folder)
    (folder / "added").mkdir()
    (folder / "added" / "openers.py").write_text(example("scoring/hybrid/sources/openers.py"))
    (folder / "added" / "greedy.py").write_text(GREEDY)
    command = [sys.executable, "-c", PROGRAM]
    return folder, subprocess.check_output(command, cwd=folder, env=environment(), text=True)


def test_a_new_source_is_one_file_and_a_retraining_and_cannot_pass_its_bound(with_new_sources):
    folder, printed = with_new_sources
    refusal, _, reasons = printed.splitlines()
    assert refusal == "the source greedy adds more candidates than its most_candidates"
    trained = json.loads((folder / "trained-ranker.json").read_text())
    assert set(trained["features"]) == {*FEATURES, "opener", "artist_share_opener"}
    units, place = len(trained["weights"]["first_bias"]), trained["features"].index("opener")
    assert any(trained["weights"]["first"][place * units :][:units])
    assert "you often start with it" in reasons


def test_a_new_signal_is_a_model(monkeypatch):
    exec(example("scoring/signals/last_artist.py"), module := {"__name__": "last_artist"})
    monkeypatch.setitem(MODELS, "last-artist", module["LastArtist"])
    feed(engine := Engine(), session("ana", START, "a1 b1 a2") + session("ben", START, "a2"))
    tracks = ask(engine, recent=["a1"], model="last-artist", explain=True, n=1)
    assert [(it.track_id, it.reasons) for it in tracks] == [
        ("a2", ["by the artist you just played"])
    ]
