import json
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

from tests.support.histories import listening, playlists, session, write
from tests.support.logs import random_messages
from tests.support.worker import environment

PLAYS = listening(0)


@pytest.fixture
def replay(segue):
    write(Path("plays.jsonl"), PLAYS)
    write(Path("playlists.jsonl"), playlists([[0, 1, 2 + number % 3] for number in range(12)]))
    return lambda line: segue(f"replay {line}")


def test_json_and_lists_tell_the_same(replay):
    result = replay("plays.jsonl --model paper --baseline popular --queries 40 --lists out --json")
    summary, lines = result.json(), list(map(json.loads, Path("out").read_text().splitlines()))
    assert (summary["queries"], len(lines), summary["protocol"]) == (40, 40, "stream")
    assert (list(summary["models"]), list(summary["comparisons"])) == (
        ["paper", "popular"],
        ["paper"],
    )
    firsts = sum(line["models"]["paper"]["rank"] == 1 for line in lines)
    assert summary["models"]["paper"]["hr@1"] == firsts / 40


def test_the_table_has_the_usual_models_and_a_protocols_caveat(replay):
    rows = replay("plays.jsonl --protocol sliding-window").out.splitlines()
    assert [row.split()[0] for row in rows[4:7]] == ["Model", "hybrid", "knn"]
    assert "other users' future" in rows[-1]


def test_playlists_are_cross_validated_and_tags_are_read(replay):
    Path("tags.csv").write_text("track_id,tag\nt0,calm\nt2,calm\nt3,loud\nt4,loud\n")
    summary = replay("playlists.jsonl --model knn --tags tags.csv --json").json()
    assert (summary["protocol"], summary["queries"]) == ("cross-validation", 12)
    assert summary["models"]["knn"]["tag_coherence"] == pytest.approx(1 / 3, abs=0.1)


def test_until_equals_a_shorter_log(replay):
    write(Path("early.jsonl"), [play for play in PLAYS if play["played_at"] < 1_700_092_800])
    replay("plays.jsonl --until 2023-11-16 --lists cut")
    replay("early.jsonl --lists early")
    assert Path("cut").read_bytes() == Path("early").read_bytes() != b""


def test_a_variant_equals_a_run_with_its_settings(replay):
    Path("few.toml").write_text("[engine.knn]\nneighbours = 2\n")
    label = "knn:knn.neighbours=2"
    both = replay(f"plays.jsonl --model knn --model {label} --json").json()["models"]
    configured = replay("plays.jsonl --model knn --config few.toml --json").json()["models"]
    assert configured["knn"]["mrr@100"] == both[label]["mrr@100"] != both["knn"]["mrr@100"]


def test_weights_that_a_variant_does_not_name_are_zero(replay):
    line = "plays.jsonl --protocol sliding-window --model knn --model paper:knn=1 --json"
    models = replay(line).json()["models"]
    assert models["paper:knn=1"]["hr@100"] == models["knn"]["hr@100"]


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--model knm", "unknown model 'knm'"),
        ("--model knn:topics=1", "only the paper model"),
        ("--model paper:topics=-1", "topics"),
        ("--model paper:topcs=1", "topcs"),
        ("--model knn:knm.neighbours=1", "no setting knm.neighbours"),
        ("--model knn:tables.pair_window=1", "share their tables"),
        ("--until yesterday", "--until takes a date"),
        ("--until 1999-01-01", "no play is earlier"),
        ("--lists plays.jsonl", "cannot write plays.jsonl"),
        ("--lists same --report same", "cannot write same"),
        ("--report nowhere/report.html", "folder that exists"),
        ("--speed 10", "--url or --broker"),
    ],
)
def test_refusals_name_their_cause(replay, flags, cause):
    assert cause in replay(f"plays.jsonl {flags}").refusal()


# Every figure, key and title that reaches past the page's edge, or has no size.
CUT_OFF = """() => [...document.querySelectorAll("td, tbody th, h2, .keys svg")].filter(it => {
    const box = it.getBoundingClientRect();
    return box.right > innerWidth || !box.width || it.scrollWidth > Math.ceil(box.width) + 1;
}).map(it => it.textContent)"""


def test_the_report_stands_alone_keeps_text_as_text_and_fits_a_phone_and_paper(replay):
    name, long = "<img src=x>\udcff.jsonl", "paper:knn=1,repetition=0.5" + ",topics=0.25" * 9
    write(Path(name), listening(0, sessions=30, tracks=400))
    assert replay(f"'{name}' --model hybrid --model {long} --report report.html").status == 0
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page, requests = browser.new_page(), []
        page.on("request", lambda request: requests.append(request.url))
        page.goto(Path("report.html").resolve().as_uri())
        plots = page.locator("section:has(svg)").all_text_contents()
        assert len(plots) == 5 and all("hybrid" in plot and long in plot for plot in plots)
        assert "HR@20 of" in page.locator("p").first.inner_text()
        text = page.inner_text("body")
        assert all(
            it in text for it in ("<img src=x>?", "first 80%", "The plays are from 20", "SHA-256")
        )
        for media, width in ("screen", 360), ("screen", 720), ("print", 680):
            page.emulate_media(media=media)
            page.set_viewport_size({"width": width, "height": 800})
            assert page.evaluate("document.documentElement.scrollWidth") == width
            assert page.evaluate(CUT_OFF) == []
        breaks = "it => it.map(section => getComputedStyle(section).breakInside)"
        assert set(page.eval_on_selector_all("section", breaks)) == {"avoid"}
        assert len(requests) == 1


def test_a_report_has_only_the_plots_and_settings_that_its_run_gives_meaning(replay):
    write(Path("bare.jsonl"), [it | {"artist": None} for it in listening(0, sessions=30)])
    assert replay("bare.jsonl --report bare.html").status == 0
    assert replay("playlists.jsonl --report lists.html").status == 0
    bare, lists = (Path(f"{name}.html").read_text() for name in ("bare", "lists"))
    assert "Accuracy over time" in bare and "Diversity against" not in bare
    assert "Accuracy over time" not in lists and "Latency" not in lists
    assert "sessions_per_track" in bare and "sessions_per_track" not in lists


def test_a_worker_on_kafka_gives_the_same_lists_and_leaves_no_topic(replay, broker):
    untidy = [it for it in random_messages(1, 200) if it.get("type") != "forget"]
    write(Path("untidy.jsonl"), [*untidy, *session("ana", 11, range(9), source="phone")])
    line = "plays.jsonl untidy.jsonl --model hybrid --model paper --model cooccurrence --lists"
    assert replay(f"{line} direct").status == 0
    result = replay(f"{line} kafka --broker {broker.address}")
    assert result.status == 0, result.err
    assert Path("direct").read_bytes() == Path("kafka").read_bytes() != b""
    assert not [topic for topic in broker.topics() if topic.startswith("segue-replay")]


def test_speed_feeds_a_running_worker(replay, new_worker):
    worker = new_worker().start()
    result = replay(f"plays.jsonl playlists.jsonl --speed 500000 --url {worker.url} --json")
    assert result.json() == {"plays": len(PLAYS)}
    assert (worker.stats()["plays"], worker.stats()["playlists"]) == (len(PLAYS), 12)


def test_speed_feeds_a_topic(replay, new_worker, broker, kafka, monkeypatch):
    worker = new_worker(broker=broker.address, kafka=kafka).start()
    for name, value in environment(kafka).items():
        monkeypatch.setenv(name, value)
    result = replay(f"plays.jsonl --speed 500000 --broker {broker.address} --json")
    assert result.json() == {"plays": len(PLAYS)}
    worker.wait_for_plays(len(PLAYS))
    assert worker.stats()["plays"] == len(PLAYS)
