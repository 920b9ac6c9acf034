import re
import shutil
import time

import pytest
from playwright.sync_api import expect, sync_playwright

from streamer.tokens import TokenFile
from tests.support.files import NOON, write
from tests.support.http import call, facts_of, token_for, unique
from tests.support.subsonic import Player, password_of
from tests.support.worker import Worker

PHONE, DESKTOP = {"width": 360, "height": 740}, {"width": 1280, "height": 900}
MARKUP = "<img src=x onerror=alert(1)>"
TITLES = ["Opening", "<script>", "Unbroken" * 30, *(f"Filler {n}" for n in range(12))]
expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def visit(browser):
    """Opens a worker's page. It must show no dialog, break no rule and call nothing else."""
    faults, pages = [], []

    def open_page(worker, viewport=DESKTOP, may_write=False):
        page = browser.new_page(viewport=viewport)
        pages.append(page)
        page.set_default_timeout(60_000)

        def watch(request):
            writes = request.method != "GET" and not request.url.endswith("/v1/recommendations")
            if (writes and not may_write) or not request.url.startswith(f"{worker.url}/"):
                faults.append(request.url)

        page.on("request", watch)
        page.on("dialog", faults.append)
        page.on("pageerror", faults.append)
        page.on("console", lambda it: "Security Policy" in it.text and faults.append(it.text))
        page.goto(worker.url)
        return page

    yield open_page
    for page in pages:
        page.close()
    assert faults == []


def add_listener(worker):
    """Someone who has played TITLES twice, and then the first again. Gives them and the artist."""
    user, artist = unique("!<b>ana"), unique(MARKUP)
    start = int(time.time()) - 5 * 86400
    worker.ok(
        "/v1/plays",
        [
            {
                "user": user,
                "played_at": start + 86400 * day + 200 * n,
                "artist": artist,
                "title": it,
            }
            for day, titles in enumerate([TITLES, TITLES, TITLES[:1]])
            for n, it in enumerate(titles)
        ],
    )
    return user, artist


def asked_by(page, action):
    """The request that an action sends."""
    with page.expect_request("**/v1/recommendations") as caught:
        action()
    assert caught.value.response().ok
    return caught.value.post_data_json


def button(page, name):
    return page.locator("#lists").get_by_role("button", name=name, exact=True)


def test_trying_things_out_changes_the_list_and_nobodys_history(local, visit):
    user, artist = add_listener(local)
    before, page = local.digest(), visit(local)
    page.locator("#listener").select_option(label="Someone new")
    expect(page.locator("#listener-note")).to_contain_text("not personal")
    page.locator("#listener").select_option(user)
    expect(page.locator("#artists")).to_contain_text(artist)
    expect(page.locator("#figures")).to_contain_text(f"Plays{local.stats()['plays']:,}")
    page.get_by_label("Model").select_option("sequential-rules")
    first = page.locator("#lists .tracks > li").first
    expect(first.locator(".title")).to_have_text("<script>")
    expect(first.locator(".reasons")).not_to_be_empty()

    sent = asked_by(page, button(page, "Play <script>").click)
    assert (sent["user"], list(sent["recent"][-1])) == (user, ["track_id"])
    expect(first.locator(".title")).to_have_text(TITLES[2])
    assert asked_by(page, button(page, f"Skip {TITLES[2]}").click)["recent"][-1]["skipped"]
    expect(button(page, f"Skip {TITLES[2]}")).to_have_count(0)

    assert asked_by(page, page.get_by_label("Radio").check)["mode"] == "radio"
    assert asked_by(page, first.locator(".play").click)["recent"][-1]["autoplay"]
    assert asked_by(page, page.get_by_label("Discover").check)["mode"] == "discover"
    assert asked_by(page, page.get_by_role("button", name="Undo").click)["recent"][-1]["skipped"]
    assert asked_by(page, page.get_by_role("button", name="Reset").click)["recent"] is None
    assert page.locator("main img, main script, main b").count() == 0
    assert local.digest() == before


def test_by_keyboard_alone_and_side_by_side_on_a_phone(local, visit):
    _, artist = add_listener(local)
    page = visit(local, PHONE)
    expect(page.locator("#lists .play").first).to_be_in_viewport()
    page.keyboard.press("/")
    page.keyboard.insert_text(f"{artist} unbroken")
    expect(page.locator("#found .title").first).to_have_text(TITLES[2])
    page.keyboard.press("ArrowDown")
    assert len(asked_by(page, lambda: page.keyboard.press("Enter"))["recent"]) == 1
    expect(page.locator("#session .played")).to_contain_text(TITLES[2])

    for key in ("Tab", "Tab", "Tab", "Tab", "ArrowDown"):
        page.keyboard.press(key)
    expect(page.locator("#lists h3")).to_have_count(2)
    page.keyboard.press("Tab")
    asked_by(page, lambda: page.keyboard.press("Enter"))
    expect(page.locator("#session .played")).to_have_count(2)
    expect(page.locator("#lists .play").first).to_be_focused()
    assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]

    def background():
        return page.locator("body").evaluate("body => getComputedStyle(body).backgroundColor")

    light = background()
    page.emulate_media(color_scheme="dark")
    assert background() != light


def test_a_token_is_asked_for_and_a_listener_sees_only_themselves(guarded, visit):
    add_listener(guarded)
    user, _ = add_listener(guarded)
    page = visit(guarded)

    def sign_in(token):
        page.get_by_label("Token").fill(token)
        page.keyboard.press("Enter")

    sign_in("wrong ☃")
    expect(page.get_by_role("alert")).to_have_text("That token is not valid.")
    sign_in(token_for(guarded, user))
    expect(page.locator("#lists .play").first).to_be_visible()
    expect(page.locator("#listener option")).to_have_text([user])
    expect(page.locator("#service")).to_be_hidden()
    expect(page.get_by_role("alert")).to_be_hidden()
    TokenFile(guarded.data / "tokens.json").revoke(user)
    expect(page.get_by_role("alert")).to_contain_text("revoked")
    assert user not in page.locator("body").text_content()
    assert "Filler" not in page.content()
    sign_in(token_for(guarded, user))
    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_label("Token")).to_be_visible()


def test_the_link_that_serve_shows_opens_the_page(home, browser):
    user, _ = add_listener(home)
    [link] = re.findall(r"Open (\S+) in a browser", home.log)
    page = browser.new_page()
    page.goto(link[:-1])
    expect(page.get_by_label("Token")).to_be_visible()
    page.goto(link)
    expect(page.locator("#listener")).to_contain_text(user)
    expect(page.locator("#service")).to_be_visible()
    assert page.url == f"{home.url}/"
    page.close()


def test_the_policy_allows_nothing_inline_or_outside(local):
    policy = call(local, "/").headers["Content-Security-Policy"]
    assert policy.startswith("default-src 'none'")
    sources = {word for rule in policy.split(";") for word in rule.split()[1:]}
    assert sources == {"'none'", "'self'", "'script'"}


def test_from_an_empty_store_to_an_m3u_and_through_a_restart(visit, tmp_path):
    worker = Worker(tmp_path / "data")
    try:
        page = visit(worker.start(), may_write=True)
        expect(page.locator("#lists")).to_contain_text("segue import FILE")
        rows = "".join(f"{NOON + 200 * n},AC/DC,Song {n}\n" for n in range(9))
        export = write(tmp_path, "export.csv", f"uts,artist,track\n{rows}")
        page.get_by_label("Files to import").set_input_files(export)
        expect(page.locator("#import-note")).to_contain_text("names no user")
        page.get_by_label("Whose it is").fill("ana")
        page.get_by_label("Files to import").set_input_files(export)
        expect(page.locator("#import-note")).to_have_text("export.csv: 9 plays added.")
        expect(page.locator("#listener")).to_have_value("ana")
        expect(page.locator("#model-note")).to_contain_text("hybrid: ")

        worker.ok(
            "/v1/plays", [{"user": f"u{n}", "played_at": NOON, "track_id": "t"} for n in range(155)]
        )
        expect(page.locator("#listener option")).to_have_count(157)
        page.get_by_label("Filter the listeners").fill("NA")
        expect(page.locator("#listener option")).to_have_text(["ana", "Someone new"])
        page.get_by_label("Search for a track").fill("acdc song 3")
        expect(page.locator("#found .title")).to_have_text(["Song 3"])
        page.keyboard.press("Escape")

        button(page, "Love Song 1").click()
        expect(button(page, "Love Song 1")).to_have_attribute("aria-pressed", "true")
        button(page, "Ban Song 2").click()
        expect(button(page, "Play Song 2")).to_have_count(0)
        page.get_by_role("button", name="Unmark AC/DC – Song 1").click()
        expect(page.locator("#verdicts li")).to_have_count(1)
        assert [it["title"] for it in facts_of(worker, "ana") if "type" in it] == ["Song 2"]

        page.get_by_role("button", name="as M3U").click()
        expect(page.locator("#save-note")).to_contain_text("--library")
        worker.ok(
            "/v1/plays",
            {"type": "track", "artist": "AC/DC", "title": "Song 4", "location": "/4.ogg"},
        )
        with page.expect_download() as download:
            page.get_by_role("button", name="as M3U").click()
        assert download.value.path().read_text() == "#EXTM3U\n#EXTINF:-1,AC/DC - Song 4\n/4.ogg\n"

        assert len(asked_by(page, button(page, "Skip Song 5").click)["recent"]) == 1
        button(page, "Play Song 6").dblclick()
        expect(page.locator("#session .played")).to_have_count(1)
        worker.stop()
        expect(page.locator("#pulse")).to_contain_text("Not answering")
        worker.start(f"--port={worker.url.rpartition(':')[2]}")
        expect(page.get_by_role("alert")).to_contain_text("has restarted")
        expect(page.locator("#listener")).to_have_value("ana")
        expect(page.locator("#session .played")).to_have_count(1)
    finally:
        worker.kill()


def test_a_list_is_saved_to_the_subsonic_server(visit, proxy, supysonic):
    player = Player(proxy, user := next(supysonic.unused))
    player("scrobble", id=player.songs()["A1"]["id"])
    page = visit(proxy, may_write=True)
    page.locator("#listener").select_option(user)
    page.get_by_role("button", name="to Subsonic").click()
    for password, words in (("wrong", "refused"), (password_of(user), "Saved 47 songs")):
        page.get_by_label("Subsonic password").fill(password)
        page.keyboard.press("Enter")
        expect(page.locator("#save-note")).to_contain_text(words)
    assert [(name, len(titles)) for name, titles in player.playlists()] == [("Segue", 47)]
