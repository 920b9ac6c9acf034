import base64
import subprocess
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlencode, urlsplit
from xml.etree import ElementTree

import pytest

from streamer.subsonic.songs import track_of
from tests.support.http import call, connect, facts_of
from tests.support.subsonic import Player, password_of, song_file
from tests.support.worker import SEGUE, Worker, environment

ACCOUNT = {"subsonic_user": "operator", "subsonic_password": password_of("operator")}
LONG_AGO = 1_700_000_000


@pytest.fixture
def user(supysonic):
    return next(supysonic.unused)


@pytest.fixture
def player(proxy, user):
    return Player(proxy, user)


@pytest.fixture
def ids(supysonic):
    return {title: it["id"] for title, it in Player(supysonic, "operator").songs().items()}


def add_history(worker, user):
    """As Spotify would spell it: long ago, albums A and B three times."""
    titles = [f"{letter}{number}" for letter in "AB" for number in range(1, 9)] * 3
    names = [{"artist": f"Band {it[0]}", "title": f"{it} - 2011 Remaster"} for it in titles]
    plays = [it | {"user": user, "played_at": LONG_AGO + 200 * at} for at, it in enumerate(names)]
    worker.ok("/v1/plays", plays)


def test_calls_and_audio_pass_through_unchanged(supysonic, proxy, ids):
    direct, through = Player(supysonic, "operator"), Player(proxy, "operator")
    for name, parameters in {"getArtists": {}, "getSong": {"id": "x"}, "noSuchCall": {}}.items():
        one, other = (it.raw(name, **parameters) for it in (direct, through))
        assert (one.status, one.body) == (other.status, other.body)
    part = through.raw("stream", {"Range": "bytes=100-299", "Host": "music.lan"}, id=ids["A1"])
    assert (part.status, part.body) == (206, (supysonic.music / "A/1.mp3").read_bytes()[100:300])
    assert part.headers["Content-Security-Policy"] == "sandbox"
    form = {"Content_Type": "application/x-www-form-urlencoded"}
    assert (
        b'status="ok"' in call(proxy, "/rest/ping", urlencode(through.login).encode(), **form).body
    )
    assert Player(proxy, "operator", "wrong")("ping")["error"]["code"] == 40
    assert through("ping", long="x" * 30_000)["status"] == "ok"
    assert call(proxy, "/rest/..%2Fscan").refusal == (404, "not_found")


def test_the_radio_is_personal_and_holds_the_servers_own_songs(supysonic, proxy, player, user, ids):
    add_history(proxy, user)
    song, own = player("getSong", id=ids["A1"])["song"], player.songs()
    assert "song" not in Player(supysonic, user)("getSimilarSongs2", id=song["id"]).get(
        "similarSongs2", {}
    )
    for item in ("id", "albumId", "artistId", "parent"):
        queue = player("getSimilarSongs2", id=song[item], count=12)["similarSongs2"]["song"]
        assert len({it["id"] for it in queue}) == 12
        assert queue == [own[it["title"]] for it in queue]
        assert {"A", "B"} <= {it["title"][0] for it in queue}

    titles = [
        it["title"] for it in player("getSimilarSongs", id=song["id"])["similarSongs"]["song"]
    ]
    root = ElementTree.fromstring(player.raw("getSimilarSongs", id=song["id"]).body)
    assert (root.tag, root.get("status")) == (
        "{http://subsonic.org/restapi}subsonic-response",
        "ok",
    )
    assert [it.get("title") for it in root.findall("{*}similarSongs/{*}song")] == titles
    matches = player("getSonicSimilarTracks", id=song["id"])["sonicMatch"]
    assert [it["entry"]["title"] for it in matches] == titles
    root = ElementTree.fromstring(player.raw("getSonicSimilarTracks", id=song["id"]).body)
    assert [it.get("title") for it in root.findall("{*}sonicMatch/{*}entry")] == titles

    for asking, item in ((player, "no such id"), (Player(proxy, user, "wrong"), song["id"])):
        direct = Player(supysonic, user, asking.login["p"])
        assert (
            asking.raw("getSimilarSongs", id=item).body
            == direct.raw("getSimilarSongs", id=item).body
        )


def test_scrobbles_skips_and_stars_reach_both(supysonic, proxy, player, user, ids):
    def stored(kind):
        return [it for it in facts_of(proxy, user) if it.get("type") == kind]

    def heard():
        return sorted((it["title"], it.get("skipped", False)) for it in stored(None))

    player("scrobble", id=ids["A1"], time=1000 * LONG_AGO)
    assert (stored(None)[0]["played_at"], stored(None)[0]["album"]) == (LONG_AGO, "Album A")
    for title in ("B1", "B1", "B2"):
        player("scrobble", id=ids[title], submission="false")
    assert [it["title"] for it in stored("playing_now")] == ["B2"]
    player("scrobble", id=ids["B2"])
    player("scrobble", id=ids["B3"], submission="false")
    assert heard() == [("A1", False), ("B1", True), ("B2", False)]

    offered = player("getSimilarSongs", id=ids["C1"], count=1)["similarSongs"]["song"][0]
    player("scrobble", id=offered["id"], time=1000 * (LONG_AGO + 500))
    assert stored(None)[1]["autoplay"] and stored(None)[1]["list_id"]

    player("star", id=[ids["D1"], ids["D2"]], artistId=player.songs()["E1"]["artistId"])
    player("setRating", id=ids["D3"], rating=5)
    player("unstar", id=ids["D2"])
    assert {it.get("title", it["artist"]) for it in stored("love")} == {"D1", "D3", "Bänd E"}
    starred = Player(supysonic, user)("getStarred2")["starred2"]["song"]
    assert [it["title"] for it in starred] == ["D1"]


def test_a_login_writes_for_nobody_else(proxy, player, user, ids):
    basic = base64.b64encode(f"{user}:{password_of(user)}".encode()).decode()
    other = Player(proxy, "operator", "wrong")
    assert b'"ok"' in other.raw("scrobble", {"Authorization": f"Basic {basic}"}, id=ids["A1"]).body
    other("scrobble", id=ids["A1"])
    player("scrobble", id=ids["A1"], u=[user, "operator"])
    assert facts_of(proxy, "operator") == []


def test_the_library_is_kept_in_step(supysonic, proxy):
    def offered():
        request = {"candidates": [{"artist": "Newcomer"}], "only": "declared"}
        return sorted(it["album"] for it in proxy.ok("/v1/recommendations", request)["tracks"])

    files = [
        song_file(supysonic.music / album / "1.mp3", artist="Newcomer", title="Intro", album=album)
        for album in ("First", "Second")
    ]
    for left in (["First", "Second"], ["Second"], []):
        supysonic.scan()
        proxy.wait_for(lambda left=left: offered() == left, f"albums {left}")
        if files:
            files.pop(0).unlink()
    declared = next(it for it in facts_of(proxy, None) if it.get("title") == "C3")
    assert (declared["album"], declared["number"], declared["tags"]) == ("Album C", 3, ["Folk"])


def test_opensubsonics_fields_are_read_and_odd_ones_left_out():
    mbid = "0a1b2c3d-0000-4000-8000-00000000abcd"
    artists, genres = [{"name": "Oda"}, {"name": "Heron"}], [{"name": "Dub"}, {"name": "Ska"}]
    song = {"id": 7, "title": 1999, "artist": "Oda & Heron", "artists": artists, "genres": genres}
    track = track_of(song | {"musicBrainzId": mbid, "track": 70_000, "year": -1, "duration": "?"})
    assert (track.artist, track.title, track.uri, track.tags) == (
        "Oda",
        "1999",
        mbid,
        ["Dub", "Ska"],
    )
    assert track_of({"id": 7, "title": "Nobody's"}) is None


def mixes(*arguments, **settings):
    command = [*SEGUE, "mixes", *arguments]
    return subprocess.run(command, env=environment(**settings), capture_output=True, text=True)


def test_mixes_replace_only_their_own(proxy, player, user, ids):
    add_history(proxy, user)
    player("createPlaylist", name="Segue: Unplayed Finds", songId=ids["A1"])
    flags = f"--user={user}", f"--data={proxy.data}"
    assert "refused that name and password" in mixes(*flags, password="wrong").stderr
    for _ in range(2):
        names = mixes(*flags, password=password_of(user)).stdout.splitlines()
        saved = player.playlists()
        saved.remove(("Segue: Unplayed Finds", ["A1"]))
        assert sorted(names) == sorted(name for name, _ in saved)
    lists = {name.removeprefix("Segue: "): set(titles) for name, titles in saved}
    assert (
        lists["Daily Mix 1"]
        and lists["Daily Mix 2"]
        and not lists["Daily Mix 1"] & lists["Daily Mix 2"]
    )
    assert {it[0] for it in lists["Forgotten Favourites"]} == {"A", "B"}
    assert {it[0] for it in lists["Unplayed Finds"]} == set("CDEF")


@contextmanager
def stand_in(supysonic):
    """Supysonic, with what it lacks: folders that a user may not see, and playback reports."""
    release, headers = threading.Event(), []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            query = parse_qs(urlsplit(self.path).query)
            headers.extend(self.headers)
            answer = call(supysonic, self.path.replace("reportPlayback", "ping")).body
            if "getSong" in self.path and query["u"] != ["operator"] and b'"Album A"' in answer:
                answer = call(supysonic, self.path.replace("id=", "id=hidden")).body
            self.send_response(200)
            self.end_headers()
            self.wfile.write(answer)
            if "stream" in self.path:
                release.wait(60)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        server.url, server.headers = f"http://127.0.0.1:{server.server_port}", headers
        try:
            yield server
        finally:
            release.set()
            server.shutdown()


def test_with_hidden_folders_playback_reports_daily_mixes_and_an_outage(
    supysonic, user, ids, tmp_path
):
    with stand_in(supysonic) as server:
        worker = Worker(
            tmp_path / "data", subsonic_url=server.url, subsonic_daily_mixes=True, **ACCOUNT
        )
        try:
            add_history(worker.start(), user)
            player = Player(worker, user)
            stream = connect(worker)
            stream.request(
                "GET",
                f"/rest/stream?{urlencode(player.login | {'id': ids['B1']})}",
                headers={"Remote-User": "operator"},
            )
            assert len(stream.getresponse().read(100)) == 100
            assert "Remote-User" not in server.headers
            worker.wait_for(lambda: dict(player.playlists()).get("Segue: Unplayed Finds"), "mixes")
            queue = player("getSimilarSongs2", id=ids["B1"], count=30)["similarSongs2"]["song"]
            titles = [it["title"] for it in queue]
            assert len(titles) == 30
            assert not any(
                it[0] == "A" for _, some in [("", titles), *player.playlists()] for it in some
            )

            for title, position in (("C1", 55_000), ("C2", 10_000)):
                report = {"mediaId": ids[title], "mediaType": "song"}
                player("reportPlayback", state="starting", positionMs=0, **report)
                player("reportPlayback", state="stopped", positionMs=position, **report)
            plays = [it for it in facts_of(worker, user) if it.get("ms_played")]
            assert [(it["title"], it["skipped"]) for it in plays] == [("C1", False), ("C2", True)]
            assert abs(plays[0]["played_at"] - time.time()) < 120
        except BaseException:
            worker.kill()
            raise
    try:
        assert player.raw("ping").refusal == (503, "unavailable")
        worker.stop()
    finally:
        worker.kill()
    assert "Traceback" not in worker.log and "secret" not in worker.log
    alone = mixes(
        f"--user={user}",
        f"--data={worker.data}",
        f"--subsonic={supysonic.url}",
        password=password_of(user),
        **ACCOUNT,
    )
    assert "Segue: Daily Mix 1" in alone.stdout, alone.stderr
