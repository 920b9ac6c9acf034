"""Which artists a listener likes, and what those have that is new."""

from scoring.heap import Scored, best_first, offer
from scoring.modes.pool import chance
from scoring.request.answer import is_open_to
from scoring.request.query import Query
from scoring.request.top import best_artists
from scoring.request.verdicts import is_banned_artist, loved_artists
from scoring.sums import Sums, add, clear, value_of
from state.derived.tallies import is_play
from state.kernel import Array, empty, routine
from state.past.own import has_played
from state.records import Tally
from state.tables import AUTOPLAYED, CHOSEN, DAY, NONE, Tables

# A play that is so many reports back counts a quarter as much as the newest.
FADING_REPORTS = 1000
TASTE_REPORTS = 5000
# A listener is a fan of their leading artists of late, and of as many of all time.
FAVORITE_ARTISTS = 8
MOST_UNPLAYED_TRIED = 30
RECENT_DAYS = 90
# A love of an artist is worth so many new plays.
LOVE_PLAYS = 20.0
LOVED_ARTISTS = 16


@routine
def chosen_plays(tally: Tally) -> float:
    return tally.plays - tally.autoplays * (1 - AUTOPLAYED / CHOSEN)


@routine
def taste_of(tables: Tables, query: Query, count: int, artists: Sums) -> Array[Scored]:
    """The listener's leading artists by Σ 1 / (1 + reports since / FADING_REPORTS)² over plays."""
    timeline, keys = tables.own_timeline[query.asked.own], tables.own_artist_keys[query.asked.own]
    for since in range(min(len(timeline), TASTE_REPORTS)):
        entry, artist = timeline[len(timeline) - 1 - since], keys[len(timeline) - 1 - since]
        if artist == NONE and is_play(entry.counted_as):
            artist = tables.tracks[entry.track].artist
        if artist > NONE:
            trust = AUTOPLAYED / CHOSEN if entry.autoplay else 1.0
            add(artists, artist, trust * (FADING_REPORTS / (FADING_REPORTS + since)) ** 2)
    for artist in loved_artists(tables, query, LOVED_ARTISTS):
        add(artists, artist, LOVE_PLAYS)
    for place in range(artists.state.size if query.asked.bans else 0):
        artists.values[place] *= not is_banned_artist(tables, query, artists.items[place])
    best = best_artists(tables, artists, count, False)
    clear(artists)
    return best


@routine
def _most_played(tables: Tables, query: Query) -> Array[Scored]:
    best, size = empty(FAVORITE_ARTISTS, Scored), 0
    for tally in tables.own_artists[query.asked.own]:
        plays = chosen_plays(tally)
        if plays >= (best[0].score if size == len(best) else AUTOPLAYED / CHOSEN):
            size = offer(best, size, plays, tables.artists[tally.key - 1].tiebreak, tally.key - 1)
    return best_first(best, size)


@routine
def _is_recent(tables: Tables, query: Query, track: int) -> bool:
    released = tables.track_albums[track].released
    return released != 0 and 0 <= query.asked.at // DAY - released <= RECENT_DAYS


@routine
def _draw_for(tables: Tables, query: Query, track: int, luck: int) -> float:
    """Over 1 for a recent release, and 0 for a track that is not to be offered as new."""
    about = tables.tracks[track]
    if not about.declared or has_played(tables, query.asked.own, track):
        return 0.0
    draw = chance(luck, about.tiebreak) + _is_recent(tables, query, track)
    return draw if is_open_to(tables, query, track) else 0.0


@routine
def _unplayed_track(tables: Tables, query: Query, artist: int, luck: int) -> int:
    """A draw from their recent albums, or else from what nobody has played, or NONE."""
    hits, best, best_draw = tables.hits[artist], NONE, 0.0
    for place in range(len(hits) - 1, max(-1, len(hits) - 1 - MOST_UNPLAYED_TRIED), -1):
        if hits[place].rank:
            break
        draw = _draw_for(tables, query, hits[place].item, luck)
        if draw > best_draw:
            best, best_draw = hits[place].item, draw
    album, is_recent = 0, False
    for numbered in tables.artist_albums[artist]:
        if numbered.rank != album:
            album, is_recent = numbered.rank, _is_recent(tables, query, numbered.item)
        draw = _draw_for(tables, query, numbered.item, luck) if is_recent else 0.0
        if draw > best_draw:
            best, best_draw = numbered.item, draw
    return best


@routine
def unplayed_by_favorites(
    tables: Tables, query: Query, taste: Array[Scored], luck: int, fondness: Sums
) -> Array[Scored]:
    """A declared track for each favourite artist, which the listener has not played, best first.

    It scores its artist's plays over the leading artist's, and double if it is a recent release.
    """
    for ranking in (taste[:FAVORITE_ARTISTS], _most_played(tables, query)):
        for artist in ranking:
            gain = artist.score / ranking[0].score - value_of(fondness, artist.item)
            add(fondness, artist.item, max(0.0, gain))
    best, size = empty(fondness.state.size, Scored), 0
    for place in range(len(best)):
        track = _unplayed_track(tables, query, fondness.items[place], luck)
        if track != NONE:
            score = fondness.values[place] * (1 + _is_recent(tables, query, track))
            size = offer(best, size, score, -place, track)
    clear(fondness)
    return best_first(best, size)
