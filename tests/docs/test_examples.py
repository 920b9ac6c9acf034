"""Runs the sh and python blocks of the README and the docs, as docs/development.md describes."""

import csv
import json
import os
import re
import shlex
import subprocess
import sys
import time
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path
from textwrap import dedent
from urllib.request import ProxyHandler, build_opener
from zipfile import ZipFile

import pytest

from streamer.demo import demo_messages
from tests.support.broker import ROOT, free_port, wait_until
from tests.support.foreign import create_topic
from tests.support.worker import SEGUE, environment
from topics.settings import KafkaSettings

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
EXAMPLE = re.compile(r"^( *)```(sh|python)\n(.*?)^\1```$", re.MULTILINE | re.DOTALL)
SERVE = re.compile(r"^(segue serve\b.*)$", re.MULTILINE)
LOCAL = r"(?:localhost|127\.0\.0\.1)"


def write_histories(folder):
    plays = [message for message in demo_messages(time.time()) if "type" not in message]
    with (folder / "history.csv").open("w", encoding="utf-8", newline="") as file:
        table = csv.DictWriter(file, plays[0])
        table.writeheader()
        table.writerows(plays)

    def streamed(play):
        ended = datetime.fromtimestamp(play["played_at"] + play["ms_played"] // 1000, UTC)
        return {
            "ts": f"{ended:%Y-%m-%dT%H:%M:%SZ}",
            "ms_played": play["ms_played"],
            "master_metadata_track_name": play["title"],
            "master_metadata_album_artist_name": play["artist"],
            "master_metadata_album_album_name": play["album"],
        }

    rows = [streamed(play) for play in plays if play["user"] == "ana"][-120:]
    rows.append({"ts": rows[-1]["ts"], "ms_played": 900_000, "episode_name": "An invented talk"})
    with ZipFile(folder / "my_spotify_data.zip", "w") as archive:
        archive.writestr("Streaming_History_Audio_2023.json", json.dumps(rows))


class Reader:
    """Someone who follows a page, with one shell and one Python session."""

    def __init__(self, tools, broker):
        self.tools, self.broker, self.port = tools, broker, free_port()
        self.namespace, self.worker = {"__name__": "__main__"}, None
        tools.mkdir()
        (tools / "segue").write_text(f'#!/bin/sh\nexec {shlex.join(SEGUE)} "$@"\n')
        (tools / "segue").chmod(0o755)
        (tools / ".curlrc").write_text('fail\nnoproxy = "*"\n')
        path = os.pathsep.join([str(tools), str(Path(sys.executable).parent), os.environ["PATH"]])
        self.variables = environment() | {"PATH": path, "CURL_HOME": str(tools)}

    def follow(self, language, code):
        code = re.sub(rf"{LOCAL}:8000", f"127.0.0.1:{self.port}", code)
        if self.broker:
            code = re.sub(rf"{LOCAL}:9092", self.broker.address, code)
        if language == "python":
            exec(code, self.namespace)
            return
        for part in SERVE.split(code.replace("\\\n", "")):
            if SERVE.match(part):
                self.serve(part)
            elif part.strip():
                self.shell(part)

    def shell(self, script):
        saved = self.tools / "variables"
        save = f"env -0 > {shlex.quote(str(saved))}"
        command = ["bash", "-aeuo", "pipefail", "-c", f"{script}\n{save}"]
        subprocess.run(
            command, env=self.variables, stdin=subprocess.DEVNULL, check=True, timeout=600
        )
        self.variables = dict(line.split("=", 1) for line in saved.read_text().split("\0")[:-1])

    def serve(self, line):
        self.close()
        words = [word for word in shlex.split(line, comments=True) if word != "&"]
        self.worker = subprocess.Popen([*words, f"--port={self.port}"], env=self.variables)

        def is_ready():
            assert self.worker.poll() is None, line
            try:
                with build_opener(ProxyHandler({})).open(f"http://127.0.0.1:{self.port}/ready"):
                    return True
            except OSError:
                return False

        wait_until(is_ready, line, seconds=600)

    def close(self):
        if self.worker is not None:
            self.worker.terminate()
            assert self.worker.wait(120) == 0


@pytest.fixture
def default_topics(broker):
    """The broker, with the topics that a page makes removed afterwards."""
    create_topic(broker, "player-events")
    yield broker
    admin, names = broker.admin(), {*KafkaSettings().topics, "player-events"}
    if made := list(names & broker.topics()):
        for deletion in admin.delete_topics(made).values():
            deletion.result()
        wait_until(lambda: not names & broker.topics(), "the topics to go")


@pytest.mark.parametrize(
    "page", [page for page in PAGES if EXAMPLE.search(page.read_text())], ids=lambda page: page.name
)
def test_a_page_s_examples_run(page, tmp_path, monkeypatch, request):
    examples = [(kind, dedent(code)) for _, kind, code in EXAMPLE.findall(page.read_text())]
    uses_kafka = any(":9092" in code for _, code in examples)
    broker = request.getfixturevalue("default_topics") if uses_kafka else None
    (home := tmp_path / "home").mkdir()
    write_histories(home)
    monkeypatch.chdir(home)
    with closing(Reader(tmp_path / "tools", broker)) as reader:
        for language, code in examples:
            reader.follow(language, code)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_page_s_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]
