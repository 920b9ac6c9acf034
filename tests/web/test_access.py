import socket

import pytest

from streamer.tokens import TokenFile
from streamer.web.access import Role
from streamer.web.app import ROUTES
from tests.support.http import call, connect, facts_of, plays, token_for, unique

FORBIDDEN, UNAUTHORIZED = (403, "forbidden"), (401, "unauthorized")
PUBLIC = {"/", "/health", "/ready", "/openapi.json", "/1/validate-token", "/v1/sign-in"}
FOR_LISTENERS = {"plays", "recommendations", "search", "profile", "me", "submit-listens"}
FOR_LISTENERS |= {"m3u", "verdicts", "files", "playlist", "listens", "recording-feedback"}


def send_raw(worker, text):
    connection = connect(worker)
    with socket.create_connection((connection.host, connection.port), timeout=60) as raw:
        raw.sendall(text.encode())
        return int(raw.makefile("rb").readline().split()[1])


@pytest.mark.parametrize("host", ["localhost", "LOCALHOST:1", "127.0.0.1:8000", "[::1]:8000"])
def test_loopback_takes_its_own_names(local, host):
    assert call(local, "/v1/stats", Host=host, Origin=f"http://{host}").status == 200


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "music.example"},
        {"Host": "localhost.music.example"},
        {"Host": "127.0.0.1.music.example:8000"},
        {"Host": "localhost:80@music.example"},
        {"Host": "music.example", "Origin": "http://music.example"},
        {"Origin": "https://music.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Origin": "chrome-extension://abc"},
    ],
    ids=str,
)
def test_loopback_refuses_foreign_hosts_and_origins(local, user, headers):
    assert call(local, "/v1/plays", plays(user, "a"), **headers).refusal == FORBIDDEN
    assert call(local, "/", **headers).refusal == FORBIDDEN
    assert facts_of(local, user) == []


@pytest.mark.parametrize("header", ["X-Forwarded-For", "forwarded", "X-Real-IP", "Via"])
def test_a_proxied_request_is_not_local(local, header):
    assert call(local, "/v1/stats", **{header: "proxy"}).refusal == UNAUTHORIZED
    assert call(local, "/v1/stats", token=local.token, **{header: "proxy"}).status == 200


def test_another_site_may_link_to_the_page_but_not_embed_the_data(local):
    assert call(local, "/", Sec_Fetch_Site="cross-site").status == 200
    assert call(local, "/v1/export", Sec_Fetch_Site="cross-site").refusal == UNAUTHORIZED


def test_a_bare_nginx_is_not_local(local):
    request = "GET /v1/stats HTTP/1.0\r\nHost: 127.0.0.1\r\n"
    assert send_raw(local, request + "Connection: close\r\n\r\n") == 401
    assert send_raw(local, request + "\r\n") == 200


def test_another_address_needs_tokens(new_worker):
    worker = new_worker("--host=0.0.0.0").start()
    assert "segue token" in worker.log
    assert call(worker, "/v1/stats").refusal == UNAUTHORIZED
    assert call(worker, "/v1/stats", token=token_for(worker, None), Host="nas:80").status == 200


def test_every_route_asks_for_its_role(guarded, user):
    listener = token_for(guarded, user)
    for route in (it for it in ROUTES if it.role is not Role.SUBSONIC_USER):
        body, path = b"{}" if route.method == "POST" else None, route.path.format(name=user)
        anonymous = call(guarded, path, body, method=route.method)
        if route.role is Role.ANYONE:
            is_static = route.path.startswith(("/page/", "/schemas/")) or route.method == "OPTIONS"
            assert route.path in PUBLIC or is_static
            assert anonymous.status in ((400,) if route.takes else (200, 204))
        else:
            assert (anonymous.status, anonymous.headers["WWW-Authenticate"]) == (401, "Bearer")
            status = call(guarded, path, body, listener).status
            assert (status != 403) == (route.path.rpartition("/")[2] in FOR_LISTENERS), route.path


@pytest.mark.parametrize("header", ["Bearer wrong", "Bearer", "", "Basic YTpi", "Token é"])
def test_a_wrong_token_is_refused_on_loopback_too(local, header):
    assert call(local, "/v1/stats", Authorization=header).refusal == UNAUTHORIZED


def test_making_and_revoking_take_effect_at_once(either, user):
    token = token_for(either, user)
    assert call(either, "/v1/me", token=token).json["user"] == user
    TokenFile(either.data / "tokens.json").revoke(token)
    assert call(either, "/v1/me", token=token).refusal == UNAUTHORIZED


def test_a_damaged_token_file_lets_nobody_in(home, user):
    token, path = token_for(home, user), home.data / "tokens.json"
    whole = path.read_bytes()
    path.write_bytes(whole[:-9])
    try:
        assert call(home, "/v1/me", token=token).refusal == (503, "unavailable")
    finally:
        path.write_bytes(whole)
    assert "tokens.json" in home.log
    assert call(home, "/v1/me", token=token).status == 200


def test_a_malformed_request_leaves_no_token_in_the_log(home, user):
    token = token_for(home, user)
    for line in (f"Authorization : Token {token}", f"Authorization: Token {token}{'a' * 9000}"):
        assert send_raw(home, f"GET /v1/me HTTP/1.1\r\nHost: localhost\r\n{line}\r\n\r\n") == 400
    assert call(home, f"/1/validate-token?token={token}").json["valid"]
    assert token not in home.log


@pytest.mark.parametrize(
    "message",
    [
        {"user": "ben", "played_at": 1_700_000_000, "track_id": "a"},
        {"type": "playing_now", "user": "ben", "track_id": "a"},
        {"type": "playlist", "user": "ben", "id": "p", "tracks": ["a"]},
        {"type": "unfollow", "user": "ben", "friend": "cleo"},
        {"type": "forget", "user": "ben"},
        {"type": "follow", "friend": "ben"},
        {"type": "track", "track_id": "a", "available": False},
        {"type": "tags", "artist": "Heron", "tags": ["noise"]},
    ],
    ids=lambda message: message.get("type", "play"),
)
def test_a_listener_writes_nothing_of_others(home, user, message):
    token, before = token_for(home, user), home.digest()
    assert call(home, "/v1/plays", message, token).refusal == FORBIDDEN
    assert call(home, "/v1/plays", [*plays(user, "a"), message], token).refusal == FORBIDDEN
    assert home.digest() == before


def test_a_listener_reads_nothing_of_others(home, user):
    token = token_for(home, user)
    assert call(home, "/v1/recommendations", {"user": "ben"}, token).refusal == FORBIDDEN
    assert call(home, "/v1/profile?user=ben", token=token).refusal == FORBIDDEN


def test_a_missing_user_is_the_tokens_listener(home, user):
    token, first, second = token_for(home, user), unique("t"), unique("t")
    home.ok("/v1/plays", {"type": "playlist", "id": unique("mix"), "tracks": [first, second]})
    for play in ({"played_at": 1_700_000_000, "track_id": first}, plays(None, first)):
        assert call(home, "/v1/plays", play, token).status == 200
    assert call(home, "/v1/profile", token=token).json["plays"] == 1
    assert call(home, "/v1/recommendations", {}, token).json["tracks"][0]["track_id"] == second
    assert call(home, "/v1/plays", {"type": "forget", "usr": "ben"}, token).status == 400
    assert call(home, "/v1/plays", {"type": "forget", "user": user}, token).status == 200
    assert facts_of(home, user) == []


def test_a_listeners_playlist_replaces_only_their_own(home, user):
    other, playlist = unique("ben"), {"type": "playlist", "id": unique("mix")}
    home.ok("/v1/plays", playlist | {"user": other, "tracks": ["a", "b"]})
    token = token_for(home, user)
    for tracks in (["c"], ["d"]):
        assert call(home, "/v1/plays", playlist | {"tracks": tracks}, token).status == 200
    (theirs,), (own,) = facts_of(home, other), facts_of(home, user)
    assert len(theirs["tracks"]) == 2
    assert (own["id"], own["tracks"]) == (f"~{user}/{playlist['id']}", [{"track_id": "d"}])


def test_a_listener_cannot_rename_a_track(home, user):
    track = {"track_id": unique("t"), "artist": unique("Heron"), "title": "Tide"}
    home.ok("/v1/plays", track | {"user": unique("ben"), "played_at": 1_700_000_000})
    renamed = track | {"artist": "Someone else", "title": "Another name"}
    sent = [renamed | {"played_at": 1000}, {"type": "playlist", "id": "p", "tracks": [renamed]}]
    assert call(home, "/v1/plays", sent, token_for(home, user)).status == 200
    assert home.ok(f"/v1/search?artist={track['artist']}")["tracks"] == [track | {"score": 1}]
