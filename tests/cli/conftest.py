import json
import shlex
import sys
from typing import NamedTuple

import pytest

from streamer.cli import main
from tests.support.broker import ROOT

HISTORY = """\
user,played_at,artist,title
ana,1700000000,Old Quillon,Salt Radio
ana,1700000200,Old Quillon,Thin Tide - Live
ana,1700000400,Ledger - Loop,[bold]Atlas[/bold]
ana,1700000600,Ødegrid,=1+1
ben,1700000000,Old Quillon,Salt Radio
ben,1700000200,Ødegrid,\x1b[31mRed
ben,yesterday,Ødegrid,Lost
"""


class Result(NamedTuple):
    status: int
    out: str
    err: str

    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out)

    def titles(self):
        return [track["title"] for track in self.json()["tracks"]]

    def refusal(self):
        assert (self.status, self.out, self.err.count("\n")) == (1, "", 1), self
        return self.err


@pytest.fixture
def segue(tmp_path, monkeypatch, capsys):
    """Runs a command line in this process, in a folder that holds history.csv."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    (tmp_path / "history.csv").write_text(HISTORY)

    def run(line):
        monkeypatch.setattr(sys, "argv", ["segue", *shlex.split(line)])
        with pytest.raises(SystemExit) as ending:
            main()
        return Result(ending.value.code, *capsys.readouterr())

    return run


@pytest.fixture
def filled(segue):
    assert segue("import history.csv").status == 0
    return segue
