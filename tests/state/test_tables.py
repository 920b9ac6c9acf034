"""The tables equal a plain statement of them, whatever the log has been through."""

from collections import Counter, defaultdict
from random import Random

import pytest

from scoring.engine import Engine
from state.tables import AUTOPLAYED, CHOSEN, DAY, NONE
from tests.support.engines import feed, ids_of_artists, ids_of_tracks, session, settings_of
from tests.support.plain import Plain, is_skip, pairs_within
from tests.support.random_logs import cut, messy_log


class Stored:
    """An engine's tables, by external names."""

    def __init__(self, engine):
        self.tables, self.cache = engine.state.tables, engine.state.cache
        self.users, self.user_ids = engine.state.people.names, engine.state.people.ids
        self.track_ids, self.artist_ids = ids_of_tracks(engine), ids_of_artists(engine)
        self.tracks = {number: name for name, number in self.track_ids.items()}
        self.artists = {number: name for name, number in self.artist_ids.items()} | {NONE: None}
        # What the tables count: sessions, and the parts of those that are over the longest.
        self.parts = {
            number: [self.tracks[track] for track in self.row("listens", number, "track")]
            for number, size in enumerate(self.tables.listens.sizes)
            if size
        }

    def row(self, table, index, *fields):
        return getattr(self.tables, table)[index][
            list(fields) if fields[1:] else fields[0]
        ].tolist()

    def sessions(self):
        sessions = []
        for user, name in enumerate(self.users):
            for number in self.row("user_spans", user, "session"):
                about = self.tables.sessions[number]
                assert about["owner"] == user
                if about["continues"]:
                    sessions[-1][-1].extend(self.parts[number])
                else:
                    sessions.append((name, about["start"], self.parts[number].copy()))
        return Counter((name, start, tuple(tracks)) for name, start, tracks in sessions)

    def pairs(self, table, names):
        counts = Counter()
        for number in names.keys() - {NONE}:
            for partner, count in self.row(table, number, "item", "count"):
                counts[names[number], names.get(partner)] += count
        return counts

    def tallies(self, table, user, names, field):
        index = self.cache.own(user) if table.startswith("own") else self.user_ids[user]
        rows = self.row(table, index, "key", field)
        return {names[key - 1]: value for key, value in rows if value}


def check_sessions(stored, plain, longest):
    assert stored.sessions() == Counter(
        (it.owner, it.start, tuple(it.tracks)) for it in plain.sessions
    )
    for number, tracks in stored.parts.items():
        about = stored.tables.sessions[number]
        assert len(tracks) <= longest or about["playlist"]
        assert about["distinct"] == len(set(tracks))
        assert [
            (stored.artists[artist], first)
            for artist, first in stored.row("listens", number, "artist", "first")
        ] == [(plain.artist[it], it not in tracks[:at]) for at, it in enumerate(tracks)]


def check_postings(stored):
    about = stored.tables.sessions
    in_order = sorted(stored.parts, key=lambda it: (about[it]["start"], about[it]["tiebreak"]))
    for track, name in stored.tracks.items():
        assert stored.row("index", track, "session", "start", "owner", "position") == [
            (it, about[it]["start"], about[it]["owner"], stored.parts[it].index(name))
            for it in in_order
            if name in stored.parts[it]
        ]
    for user in range(len(stored.users)):
        mine = [it for it in in_order if about[it]["owner"] == user]
        assert stored.row("user_sessions", user, "session") == mine
    days = stored.tables.day_sessions.sizes.nonzero()[0].tolist()
    assert [(day, it) for day in days for it in stored.row("day_sessions", day, "session")] == [
        (about[it]["start"] // DAY, it) for it in in_order
    ]


def check_counts(stored, plain, window):
    tables, by_track = stored.tables, list(stored.parts.values())
    by_artist = list(map(plain.artists_of, by_track))
    count = Counter(track for tracks in by_track for track in set(tracks))
    sessions = Counter(artist for artists in by_artist for artist in set(artists) - {None})
    assert stored.pairs("track_pairs", stored.tracks) == pairs_within(by_track, window)
    assert stored.pairs("artist_pairs", stored.artists) == pairs_within(by_artist, window)
    assert tables.totals["most_track_sessions"] == max(count.values(), default=0)
    assert tables.totals["most_artist_sessions"] == max(sessions.values(), default=0)
    for name, track in stored.track_ids.items():
        assert tables.tracks[track]["sessions"] == count[name]
    for name, artist in stored.artist_ids.items():
        own = [track for track, by in plain.artist.items() if by == name]
        assert tables.artists[artist]["sessions"] == sessions[name]
        assert tables.artists[artist]["track_sessions"] == sum(map(count.__getitem__, own))
        hits = sorted(
            ((*tables.tracks[track][["reach", "tiebreak"]].item(), track))
            for track in map(stored.track_ids.get, own)
        )
        assert stored.row("hits", artist, "rank", "tiebreak", "item") == hits[::-1]


def check_tallies(stored, plain):
    for user in stored.user_ids:
        heard = plain.heard(user)
        in_sessions = [track for it in plain.sessions if it.owner == user for track in it.tracks]
        expected = {
            "plays": Counter(it["track_id"] for it in heard),
            "autoplays": Counter(it["track_id"] for it in heard if it.get("autoplay")),
            "skips": Counter(it["track_id"] for it in plain.plays.get(user, ()) if is_skip(it)),
            "last": {it["track_id"]: it["played_at"] for it in heard if it["played_at"]},
        }
        for field, values in expected.items():
            for table in ("own_tracks", "user_tracks")[: 1 + field.endswith("plays")]:
                assert stored.tallies(table, user, stored.tracks, field) == values, field
        artists = Counter(filter(None, plain.artists_of(in_sessions)))
        for table in ("own_artists", "user_artists"):
            assert stored.tallies(table, user, stored.artists, "plays") == artists


def check_listeners(stored, plain):
    """A playlist with no owner is a listener of its own."""
    weights, listeners = defaultdict(dict), defaultdict(set)
    heard = [(user, plain.heard(user)) for user in stored.user_ids]
    for listener, plays in heard + [(it, it.plays) for it in plain.sessions if not it.owner]:
        for play in sorted(plays, key=lambda it: not it.get("autoplay")):
            weights[play["track_id"]][listener] = AUTOPLAYED if play.get("autoplay") else CHOSEN
    for it in plain.sessions:
        for artist in plain.artists_of(it.tracks):
            listeners[artist].add(it.owner or it)
    for name, track in stored.track_ids.items():
        assert stored.tables.tracks[track]["reach"] == sum(weights[name].values())
    for name, artist in stored.artist_ids.items():
        assert stored.tables.artists[artist]["listeners"] == len(listeners[name])


def check_catalogue(stored, plain):
    tables = stored.tables
    artists = {it: stored.artists[tables.tracks[n]["artist"]] for it, n in stored.track_ids.items()}
    assert artists == plain.artist
    assert stored.artist_ids.keys() == set(artists.values()) - {None}
    for name, track in stored.track_ids.items():
        tags, tagset = (
            plain.tags.get(name) or plain.tags.get(artists[name]),
            tables.track_tagset[track],
        )
        assert bool(tags) == (tagset != NONE)
        if tags:
            length = sum(weight**2 for weight in tags.values()) ** 0.5
            weights = sorted((weight / length for weight in tags.values()), reverse=True)
            assert stored.row("tagset_tags", tagset, "weight") == pytest.approx(weights)
            assert track in stored.row("tagset_tracks", tagset, "item")


def check_stats(stats, plain):
    plays = [play for plays in plain.plays.values() for play in plays]
    playlists = [it for it in plain.playlists.values() if it.plays]
    assert (stats.plays, stats.skips) == (len(plays), sum(map(is_skip, plays)))
    assert (stats.sessions, stats.playlists) == (len(plain.sessions), len(playlists))
    assert stats.users == len({*plain.plays, *(it.owner for it in playlists)} - {None})


@pytest.mark.parametrize("seed", range(20))
@pytest.mark.parametrize(("longest", "window"), [(2500, 5), (3, 2)])
def test_the_tables_are_those_of_the_surviving_facts(seed, longest, window):
    random, so_far = Random(seed), []
    engine = Engine(settings_of(tables={"longest_session": longest, "pair_window": window}))
    for half in cut(random, messy_log(random), 150):
        for batch in cut(random, half, random.choice([1, 10, 100])):
            feed(engine, batch)
        so_far += half
        stored, plain = Stored(engine), Plain(so_far)
        check_catalogue(stored, plain)
        check_stats(engine.stats(), plain)
        check_sessions(stored, plain, longest)
        check_postings(stored)
        check_counts(stored, plain, window)
        check_tallies(stored, plain)
        check_listeners(stored, plain)


def test_a_pair_is_counted_past_what_one_item_of_its_row_holds():
    engine = Engine()
    feed(engine, [it for user in range(300) for it in session(f"u{user}", DAY, "a b")])
    feed(engine, [{"type": "forget", "user": f"u{user}"} for user in range(40)])
    stored = Stored(engine)
    assert stored.pairs("track_pairs", stored.tracks) == {("a", "b"): 260, ("b", "a"): 260}
