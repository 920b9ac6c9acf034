"""Evidence from the listener's long-term counts of tracks and artists."""

from scoring.hybrid.evidence import AUTOPLAY_TRUST, Evidence, shortlisted
from scoring.hybrid.source import Reason, Source
from scoring.request.query import Query, is_counted
from state.hashing import slot_of
from state.kernel import Array, Record, f4, float32, int64, routine
from state.records import Tally
from state.tables import DAY, NONE, Tables

SEEDS_CHECKED = 12


class _Facts(Record):
    artist_plays: f4  # in sessions, a stored current one included
    plays: f4  # but for those that are stored seeds
    play_recency: f4  # as of their last report, a stored current session included
    share_of_artist_plays: f4


class _Context(Record):
    """Here an autoplay counts in full."""

    seeds_heard: f4
    last_plays: f4
    last_artist_plays: f4


@routine
def _chosen(plays: int, autoplays: int) -> float:
    return plays - autoplays * (1 - AUTOPLAY_TRUST)


@routine
def _describe_seeds(
    query: Query, evidence: Evidence, tracks: Array[Tally], artists: Array[Tally]
) -> None:
    context: _Context = evidence.context
    seeds, plays = query.seeds[0][-SEEDS_CHECKED:], 0
    for seed in seeds:
        plays = 0
        if seed.track >= 0:
            repeats = evidence.candidates[evidence.track_slots[seed.track]].repeats
            plays = max(0, slot_of(tracks, seed.track).plays - is_counted(query) * repeats)
            context.seeds_heard += 8 * (plays > 0) / len(seeds)
    context.last_plays = plays
    if seeds[-1].artist != NONE:
        context.last_artist_plays = slot_of(artists, seeds[-1].artist).plays / 4


@routine
def _describe(tables: Tables, query: Query, evidence: Evidence) -> None:
    own = query.asked.own
    if not len(tables.own_timeline[own]):
        return
    tracks, artists = tables.own_tracks[own], tables.own_artists[own]
    now = int64(tables.own_timeline[own][-1].time)
    _describe_seeds(query, evidence, tracks, artists)
    counted = is_counted(query)
    for row, slot in enumerate(shortlisted(evidence)):
        candidate = evidence.candidates[slot]
        facts: _Facts = evidence.facts[row]
        tally = evidence.tallies[row]
        as_seed = counted * _chosen(candidate.repeats, candidate.autoplays)
        facts.plays = plays = max(0.0, _chosen(tally.plays, tally.autoplays) - as_seed)
        facts.play_recency = (tally.last > 0) * 1000 * DAY / (DAY / 5 + now - tally.last)
        if candidate.artist_slot:
            tally = slot_of(artists, candidate.artist)
            artist_plays = _chosen(tally.plays, tally.autoplays)
            facts.artist_plays = artist_plays / 4
            facts.share_of_artist_plays = float32(100 / (2 + artist_plays)) * plays


SOURCE = Source(
    facts=_Facts,
    context=_Context,
    describe=_describe,
    turn=6,
    reasons=(
        Reason(
            "you have played it before",
            needs=("plays",),
            along_with=("own_by_artist", "share_of_artist_plays", "play_recency", "started_lately"),
            topic="heard",
            rank=7,
        ),
        Reason(
            "by an artist you listen to",
            needs=("artist_plays",),
            along_with=(
                "artist_own_lately",
                "artist_own_follows",
                "artist_share_own_recent",
                "artist_share_own_knn",
            ),
            topic="artist",
            rank=9,
        ),
    ),
)
