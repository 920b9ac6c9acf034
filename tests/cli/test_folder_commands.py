import os
import pty
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.broker import ROOT
from tests.support.worker import SEGUE


def test_help_loads_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "streamer", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True, cwd=ROOT)
    loaded = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "recommend" in result.stdout
    assert loaded & {"typer", "numba", "polars", "faust", "matplotlib", "aiokafka"} == {"typer"}


def test_an_import_ends_with_a_summary_and_can_be_repeated(segue):
    first = segue("import history.csv")
    assert first.out.startswith("Plays added: 6\nDuplicates: 0\nRows left out: 1\n")
    assert "history.csv:8" in first.out
    before = segue("stats --json").json()
    assert (before["plays"], before["users"], before["tracks"], before["sessions"]) == (6, 2, 5, 2)
    again = segue("import history.csv --json").json()
    assert (again["plays"], again["duplicates"]) == (0, 6)
    assert segue("stats --json").json() == before
    assert f"digest    {before['digest']}\n" in segue("stats").out


def test_an_import_shows_progress_on_a_terminal(segue):
    reader, terminal = pty.openpty()
    command = [*SEGUE, "import", "history.csv"]
    environment = os.environ | {"TERM": "xterm"}
    with subprocess.Popen(command, stderr=terminal, stdout=terminal, env=environment):
        os.close(terminal)
        shown = b""
        while b"Plays added" not in shown:
            shown += os.read(reader, 4096)
    os.close(reader)
    assert b"Reading" in shown and b"Importing" in shown


def test_columns_user_and_timezone_reach_the_reader(segue):
    Path("odd.csv").write_text("wann,wer,was\n2023-01-01 01:00:00,Ødegrid,Atlas\n")
    options = "--columns played_at=wann,artist=wer --columns title=was --timezone Europe/Paris"
    assert segue(f"import odd.csv --user dev {options} --json").json()["plays"] == 1
    segue("export out.jsonl")
    assert '"user":"dev","played_at":1672531200' in Path("out.jsonl").read_text()


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("stats", "no store in segue-data"),
        ("recommend", "no store"),
        ("export out.jsonl", "no store"),
        ("backup out.zip", "no store"),
        ("forget ana", "no store"),
        ("rebuild", "no store"),
        ("restore history.csv", "not a Segue backup"),
        ("import missing.csv", "missing.csv"),
        ("import history.csv --columns user", "name=value"),
        ("import history.csv --data a --url b", "only one of --data and --url"),
        ("import history.csv --data history.csv", "is a file"),
        ("stats --url ftp://127.0.0.1", "--url takes"),
        ("stats --config missing.toml", "missing.toml"),
        ("recommend -n 0", "n must be between"),
        ("recommend --mode shuffle", "mode"),
        ("recommend --weights knn=high", "numbers"),
        ("recommend --output list.pdf", ".m3u or .csv"),
    ],
)
def test_a_refusal_is_one_line_and_creates_nothing(segue, tmp_path, line, cause):
    assert cause in segue(line).refusal()
    assert [path.name for path in tmp_path.iterdir()] == ["history.csv"]


def test_forget_erases_a_listener_and_their_tokens(filled):
    filled("token ana")
    assert "no listener named anna" in filled("forget anna").refusal()
    assert filled("forget ana").out == "Erased ana.\nTokens revoked: 1\n"
    assert filled("stats --json").json()["plays"] == 2
    assert "ana" not in Path("segue-data/tokens.json").read_text()


def test_backup_export_and_rebuild_keep_the_state(filled):
    before = filled("stats --json").json()
    for line in (
        "backup copy.zip",
        "restore copy.zip --data restored",
        "export facts.jsonl",
        "import facts.jsonl --data imported",
        "rebuild",
    ):
        assert filled(line).status == 0
    for folder in ("restored", "imported", "segue-data"):
        assert filled(f"stats --json --data {folder}").json() == before
    assert "--force" in filled("export facts.jsonl").refusal()
    assert filled("export facts.jsonl --force").status == 0


def test_rebuild_applies_new_table_settings(filled):
    Path("segue.toml").write_text("[engine.tables]\nsession_gap = 100\n")
    assert "segue rebuild" in filled("stats --config segue.toml").refusal()
    assert filled("rebuild --config segue.toml").status == 0
    assert filled("stats --json").json()["sessions"] == 6
