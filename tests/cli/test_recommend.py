import csv
from pathlib import Path

import pytest


@pytest.mark.parametrize(
    ("seed", "title"),
    [
        ("old quillon – SALT RADIO", "Salt Radio"),
        ("Old Quillon - Thin Tide - Live", "Thin Tide - Live"),
        ("Ledger - Loop - [bold]Atlas[/bold]", "[bold]Atlas[/bold]"),
    ],
)
def test_a_seed_is_found_wherever_its_dashes_are(filled, seed, title):
    everything = filled("recommend --json").titles()
    assert set(everything) - set(filled(f"recommend --json --seed '{seed}'").titles()) == {title}


def test_an_unknown_seed_gets_near_matches(filled):
    refusal = filled("recommend --seed 'Old Quilon - Salt Radio'").refusal()
    assert 'Near matches: "Old Quillon - Salt Radio"' in refusal


def test_tracks_and_artists_can_be_excluded(filled):
    line = "recommend --json --exclude Ødegrid --exclude 'Ledger - Loop' --exclude Nobody"
    result = filled(f"{line} --exclude 'Old Quillon - Salt Radio'")
    assert result.titles() == ["Thin Tide - Live"]
    assert 'Nothing to exclude: no track or artist is named "Nobody"' in result.err


def test_the_only_listener_is_meant(filled):
    assert "not personal" in filled("recommend").err
    assert "no listener named an," in filled("recommend --user an").err
    assert filled("recommend --user ana").err == ""
    filled("forget ben")
    line = "recommend --json --at 1700000700"
    result = filled(line)
    assert "For ana" in result.err
    assert result.json() == filled(f"{line} --user ana").json()


def test_the_table_shows_names_as_text(filled):
    heading, *rows = filled("recommend --seed 'Old Quillon' --explain").out.splitlines()
    assert heading.split() == ["#", "Artist", "Title", "Score", "Why"]
    assert any("[bold]Atlas[/bold]" in row for row in rows)
    assert any("Red" in row for row in rows)
    assert "\x1b" not in "".join(rows)


def test_a_library_makes_the_m3u_playable(filled):
    assert "--library" in filled("recommend --format m3u").err
    Path("library.m3u").write_text("#EXTINF:200,Old Quillon - Salt Radio\n/music/salt.flac\n")
    assert filled("import library.m3u --library --json").json()["facts"] == 1
    assert filled("recommend --output radio.m3u").status == 0
    assert "Old Quillon - Salt Radio\n/music/salt.flac\n" in Path("radio.m3u").read_text()


def test_csv_holds_no_formula(filled):
    rows = csv.DictReader(filled("recommend --format csv").out.splitlines())
    assert "'=1+1" in [row["title"] for row in rows]


def test_a_seed_that_is_not_looked_up_gets_a_warning_if_it_matches_nothing(filled):
    result = filled("recommend --user ana --json --seed 'Old Quillon' --seed id:gone")
    assert result.json()["unmatched"] == [{"track_id": "gone"}]
    assert result.err.startswith('"id:gone" matches no track or artist')
