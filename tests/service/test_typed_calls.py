"""What an editor or a type checker knows of `recommend`."""

import ast
import inspect
import os
import re
import subprocess
import sys
from collections.abc import Mapping, Sequence
from datetime import datetime
from types import UnionType
from typing import Any, Union, get_args, get_origin, get_type_hints

from msgspec import Struct

from streamer import Recommender
from tests.support.broker import ROOT
from topics.messages import TrackName
from topics.requests import Request, RequestFields, Seed

# Following every import would take mypy half a minute.
CONFIG = """
[mypy]
follow_imports = skip
[mypy-streamer,streamer.recommender,topics,topics.client,topics.requests,topics.messages,msgspec]
follow_imports = silent
"""
HEAD = """\
from streamer import Recommender
from topics import Client
async def use(recommender: Recommender, client: Client, ids: list[str]) -> None:
"""
RIGHT = [
    "",
    "user='ana', n=10, id=1, at=1.5, region=None",
    "recent=ids, mode='radio', explain=True",
    "recent=[7, {'artist': 'A', 'skipped': True}], exclude=[{'artist': 'B'}, 't1']",
    "model='paper', weights={'knn': 2}, after='0:1'",
]
WRONG = {"usr='ana'": "call-arg", "n='5'": "arg-type", "mode='shuffle'": "arg-type"}


def test_mypy_flags_the_wrong_calls_and_no_others(tmp_path):
    calls = {
        f"{receiver}.recommend({keywords})": WRONG.get(keywords)
        for receiver in ("recommender", "await client")
        for keywords in [*RIGHT, *WRONG]
    }
    calls["await client.recommend({'user': 'ana'}, timeout=15, n=5)"] = None
    program = HEAD + "".join(f"    {call}\n" for call in calls)
    (tmp_path / "mypy.ini").write_text(CONFIG)
    # On PYTHONPATH the packages count as installed, so mypy needs their py.typed files.
    checked = subprocess.run(
        [sys.executable, "-m", "mypy", "-c", program],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(ROOT)},
        capture_output=True,
        text=True,
    )
    errors = re.findall(r":(\d+): error: .*\[(.+)\]$", checked.stdout, re.MULTILINE)
    flagged = {program.splitlines()[int(line) - 1].strip(): code for line, code in errors}
    assert flagged == {call: code for call, code in calls.items() if code}, checked


def as_a_keyword(kind):
    """A field's type, widened to the Python values that become it."""
    origin, parts = get_origin(kind), get_args(kind)
    if origin in (Union, UnionType):
        return Union[tuple(map(as_a_keyword, parts))]  # noqa: UP007
    if origin in (list, dict):
        return {list: Sequence, dict: Mapping}[origin][tuple(map(as_a_keyword, parts))]
    if inspect.isclass(kind) and issubclass(kind, Struct):
        return kind | Mapping[str, Any]
    return kind


def test_the_keywords_are_the_fields_of_a_request():
    fields = {name: as_a_keyword(kind) for name, kind in get_type_hints(Request).items()}
    assert get_type_hints(RequestFields) == fields | {"at": fields["at"] | datetime}
    assert not RequestFields.__required_keys__


def test_each_keyword_is_described():
    [definition] = ast.parse(inspect.getsource(RequestFields)).body
    kinds = [type(statement) for statement in definition.body[1:]]
    assert kinds == [ast.AnnAssign, ast.Expr] * len(Request.__struct_fields__)


def test_what_the_types_allow_is_accepted():
    with Recommender() as recommender:
        recommender.add({"user": "ana", "played_at": 200 * n, "track_id": n} for n in range(5))
        recent, exclude = (Seed(track_id=0), {"track_id": 1}), (TrackName(track_id=2), 3)
        reply = recommender.recommend(recent=recent, exclude=exclude, after="9:9", reply_to="x")
    assert {track.track_id for track in reply.tracks} - {"0", "1"} == {"4"}
