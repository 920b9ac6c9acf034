import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from streamer.tokens import TokenError, TokenFile, hash_of
from streamer.web.access import Role
from streamer.web.app import ROUTES
from tests.support.http import call
from tests.support.worker import SEGUE, environment


@pytest.fixture
def tokens(tmp_path):
    return TokenFile(tmp_path / "data" / "tokens.json")


def test_only_a_hash_is_stored_and_only_its_owner_reads_it(tokens):
    token = tokens.create("ana")
    assert token not in tokens.path.read_text()
    assert tokens.grants()[hash_of(token)].user == "ana"
    assert tokens.path.stat().st_mode & 0o077 == 0


def test_revoking_by_text_id_and_user(tokens):
    made = [tokens.create(user) for user in ("ana", "ana", "ana", "ana", None)]
    assert len(tokens.revoke(made[0])) == 1
    assert len(tokens.revoke(tokens.grants()[hash_of(made[1])].id)) == 1
    assert len(tokens.revoke("ana")) == 2
    assert list(tokens.grants()) == [hash_of(made[4])]
    with pytest.raises(TokenError, match="no token") as refused:
        tokens.revoke(made[0])
    assert made[0] not in str(refused.value)


def test_writers_at_once_lose_nothing(tokens):
    with ThreadPoolExecutor(8) as pool:
        made = list(pool.map(lambda n: TokenFile(tokens.path).create(f"user{n}"), range(24)))
    assert set(tokens.grants()) == set(map(hash_of, made))


@pytest.mark.parametrize("name", ["", "a" * 1025, "\udcff"], ids=["empty", "long", "not text"])
def test_a_name_that_no_play_could_have_is_refused(tokens, name):
    with pytest.raises(TokenError, match="name"):
        tokens.create(name)


@pytest.mark.parametrize("text", ["{", '[{"sha256": "ab", "created": 1}]'])
def test_a_damaged_file_is_neither_trusted_nor_overwritten(tokens, text):
    tokens.create("ana")
    tokens.path.write_text(text)
    with pytest.raises(TokenError, match="cannot read"):
        tokens.create("ben")
    assert tokens.path.read_text() == text


def test_the_command_makes_lists_and_revokes(tokens):
    def run(*arguments):
        command = [*SEGUE, "token", *arguments, f"--data={tokens.path.parent}"]
        return subprocess.run(command, capture_output=True, text=True, env=environment())

    made = run("[red]ana")
    (token,) = made.stdout.splitlines()
    assert made.stderr == ""
    grant = tokens.grants()[hash_of(token)]
    listed = run("--list").stdout
    assert grant.id in listed and "[red]ana" in listed and token not in listed
    assert run("--revoke", grant.id).returncode == 0
    assert tokens.grants() == {}
    assert "one of" in run("ana", "--operator").stderr


def test_a_metrics_token_reads_the_metrics_and_nothing_else(home):
    tokens = TokenFile(home.data / "tokens.json")
    scraper = tokens.create(None, metrics_only=True)
    for route in ROUTES:
        if route.role > Role.ANYONE:
            status = call(
                home, route.path.format(name="ana"), token=scraper, method=route.method
            ).status
            assert status == (200 if route.path == "/metrics" else 403), route.path
    assert call(home, "/metrics", token=tokens.create("ana")).status == 403
