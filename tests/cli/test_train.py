import random
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from replay.evaluation.protocols import Plan
from replay.evaluation.signal_scores import SignalScores
from replay.evaluation.tuning import hit_rate
from replay.progress import silent
from scoring.settings import EngineSettings
from streamer.settings import load_settings
from tests.support.histories import folds_of, listening, named, replayed, session, write

FORGETFUL = "[engine.paper.weights]\nrepetition = 0\n"


def habits():
    """Sessions open with a new track and go on to old ones, so only repetition can tell."""
    dice = random.Random(0)
    return [
        play | {"artist": f"a{user}"}
        for number in range(30)
        for user in range(4)
        for play in session(
            f"user{user}", number, [1000 + 100 * user + number, 10 * user + dice.randrange(3)]
        )
    ]


def test_paper_finds_the_signal_that_helps_and_writes_settings_that_replay_loads(segue):
    write(Path("plays.jsonl"), habits())
    weights = "repetition = 0\nfavorite_artists = 0\nlong_term_knn = 0\n"
    Path("bare.toml").write_text(f"[engine]\npadding = false\n[engine.paper.weights]\n{weights}")
    tuning = segue("train plays.jsonl --model paper --config bare.toml --json").json()
    before, after = tuning["test"]["models"].values()
    assert (before["hr@10"], after["hr@10"]) == (0, 1)
    assert tuning["validation"][0] < tuning["validation"][1]
    assert not load_settings(Path("trained.toml")).engine.padding
    again = segue("replay plays.jsonl --model paper --config trained.toml --json").json()
    assert again["models"]["paper"]["mrr@20"] == after["mrr@20"]


def test_the_test_period_has_no_say_in_the_settings(segue):
    plays = sorted(listening(4, sessions=15), key=lambda play: play["played_at"])
    cut = int(len(plays) * 0.8)
    write(Path("a.jsonl"), plays)
    write(Path("b.jsonl"), plays[:cut] + [it | named(at % 9) for at, it in enumerate(plays[cut:])])
    first, second = (segue(f"train {it}.jsonl --model paper --out {it}.toml") for it in "ab")
    assert "New value" in first.out and first.out != second.out
    assert Path("a.toml").read_text() == Path("b.toml").read_text()


def test_a_sliding_window_validates_on_earlier_windows_too(segue):
    write(Path("plays.jsonl"), listening(7, users=2, sessions=20))
    tuning = segue("train plays.jsonl --model paper --protocol sliding-window --json").json()
    assert tuning["validation_queries"] > 2 * 4 >= tuning["test"]["queries"]


def test_weighing_stored_signals_ranks_as_the_model_does():
    plays, settings = listening(6), EngineSettings()
    signals = SignalScores(Plan(), folds_of(plays), settings, silent)
    signals.fetch([settings])
    ranks = np.array([line["models"]["paper"]["rank"] for line in replayed(plays, ["paper"])[1]])
    assert np.mean(signals.ranks(settings) == ranks) > 0.9


def test_a_hit_is_a_rank_from_1_to_the_cutoff():
    assert hit_rate(np.array([0, 20, 21, 101]), 20) == 1 / 4


def test_training_never_overwrites_the_settings_that_it_starts_from(segue):
    Path("trained.toml").write_text(FORGETFUL)
    assert "cannot write" in segue("train history.csv --config trained.toml").refusal()
    assert Path("trained.toml").read_text() == FORGETFUL


SERVING = """\
broker = "kafka.invalid:9093"
data = "stores/main"
tokens = "~/tokens.json"

[kafka]
group = "radio"
tls_ca_file = "certs/ca.pem"
sasl_username = "segue"
"""
TRAIN = "train plays.jsonl --model paper --queries 10"


def test_the_written_file_serves_as_the_given_one_and_takes_no_secret(segue, monkeypatch):
    write(Path("plays.jsonl"), listening(4, sessions=15))
    Path("given.toml").write_text(SERVING + "[engine]\npadding = false\n")
    Path("elsewhere").mkdir()
    monkeypatch.setenv("SEGUE_KAFKA_SASL_PASSWORD", "from-the-environment")
    assert segue(f"{TRAIN} --config given.toml --out elsewhere/out.toml").status == 0
    given, written = (load_settings(Path(it)) for it in ("given.toml", "elsewhere/out.toml"))
    assert replace(written, engine=given.engine) == given
    assert not written.engine.padding
    assert "from-the-environment" not in Path("elsewhere/out.toml").read_text()
    assert Path("elsewhere/out.toml").stat().st_mode == Path("given.toml").stat().st_mode


def test_a_password_stays_private_in_settings_that_a_variable_names(segue, monkeypatch):
    write(Path("plays.jsonl"), listening(4, sessions=15))
    Path("given.toml").write_text(SERVING + 'sasl_password = "from-the-file"\n')
    Path("trained.toml").touch(0o644)
    monkeypatch.setenv("SEGUE_CONFIG", "given.toml")
    assert "cannot write" in segue(f"{TRAIN} --out given.toml").refusal()
    assert segue(TRAIN).status == 0
    assert load_settings(Path("trained.toml")).kafka.sasl_password == "from-the-file"
    assert Path("trained.toml").stat().st_mode & 0o777 == 0o600
