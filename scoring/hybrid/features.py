"""What the ranker sees of each candidate. Training and serving both get it from `describe`.

Every feature is log2(1 + x) of an amount, scaled so that its common values are above 1.
"""

import numpy as np

from scoring.hybrid.candidates import FACT_TOTALS, TRACK_TOTALS, shortlist
from scoring.hybrid.evidence import AUTOPLAY_TRUST, SEEDS, Evidence
from scoring.hybrid.names import CONTEXT, FACT, FEATURES, TRACK
from scoring.request.query import Query
from state.derived.tallies import home_of, place_of
from state.kernel import routine
from state.runtime.intrinsics import prefetch
from state.runtime.lanes import LANES, add_product, lanes_of, load, rough_log2, spread, store
from state.runtime.rows import Array, Record
from state.tables import CHOSEN, DAY, NONE, TALLY, Tables

WIDTH = len(FEATURES)
# The network takes this many candidates at a time, so the rows are padded to a multiple.
ROWS_AT_ONCE = 4
SHARE_SCALE = 100
SEEDS_CHECKED = 12

_ARTIST_SHARES, _FACTS = LANES, 2 * LANES
_SHARED_FACTS = FACT.artist_plays
_TOTALS = tuple(
    (place, getattr(TRACK, name.removeprefix("total_")))
    for place, name in enumerate(CONTEXT._fields)
    if name.startswith("total_")
)


@routine
def _chosen_plays(tally: Record) -> float:
    return tally.plays - tally.autoplays * (1 - AUTOPLAY_TRUST)


@routine
def _describe_context(
    tables: Tables, query: Query, evidence: Evidence, tracks: Array, artists: Array, counted: bool
) -> None:
    context, seeds = evidence.context, query.seeds[0][-SEEDS_CHECKED:]
    last, plays = seeds[-1], 0
    for seed in seeds:
        plays = 0
        if seed.track >= 0:
            repeats = evidence.candidates[evidence.track_slots[seed.track]].repeats
            plays = max(0, tracks[place_of(tracks, seed.track)].plays - counted * repeats)
            context[CONTEXT.seeds_heard] += 8 * (plays > 0) / len(seeds)
    context[CONTEXT.last_plays] = plays
    context[CONTEXT.session_over] = query.asked.session_over
    context[CONTEXT.stored] = counted
    context[CONTEXT.discover] = query.asked.discover
    if last.track >= 0:
        context[CONTEXT.last_known] = 1
        context[CONTEXT.last_reach] = tables.tracks[last.track].reach / CHOSEN
    if last.artist != NONE:
        context[CONTEXT.last_has_artist] = 1
        context[CONTEXT.last_artist_tracks] = len(tables.hits[last.artist]) / 4
        context[CONTEXT.last_artist_plays] = artists[place_of(artists, last.artist)].plays / 4
    for place, kind in _TOTALS:
        context[place] = 4 * evidence.totals[TRACK_TOTALS + kind]
    for start in range(0, len(context), LANES):
        store(context, start, rough_log2(add_product(spread(1), load(context, start), spread(1))))


@routine
def _describe_artist(
    tables: Tables, query: Query, facts: Array, artist: int, tally: Record
) -> None:
    hits = tables.hits[artist]
    facts[FACT.artist_plays] = _chosen_plays(tally) / 4
    facts[FACT.artist_listeners] = tables.artists[artist].listeners
    facts[FACT.artist_tracks] = len(hits) / 4
    facts[FACT.same_artist] = artist == query.seeds[0][-1].artist
    # These two are factors, which each track multiplies by its own count.
    facts[FACT.reach_in_artist] = 16 / (1 + hits[0].rank)
    facts[FACT.share_of_artist_plays] = SHARE_SCALE / (2 + _chosen_plays(tally))


@routine
def _scales(evidence: Evidence, totals: int, lanes: int) -> object:
    """What turns amounts into shares, in the first lanes."""
    scales = lanes_of(evidence.totals, 2 * LANES)
    for lane in range(LANES):
        scales[lane] = SHARE_SCALE / (evidence.totals[totals + lane] + 1) if lane < lanes else 1
    return load(scales, 0)


@routine
def describe(tables: Tables, query: Query, evidence: Evidence) -> Array:
    """Shortlist candidates, and return their features, one after another."""
    slots, asked = shortlist(tables, query, evidence), query.asked
    evidence.used.shortlisted = len(slots)
    features = np.zeros((len(slots) + -len(slots) % ROWS_AT_ONCE) * WIDTH, np.float32)
    if len(slots) == 0:
        return features
    tracks = artists = np.zeros(1, TALLY)
    now = asked.at
    if asked.user != NONE and len(tables.user_tracks[asked.user]):
        tracks, now = tables.user_tracks[asked.user], tables.timeline[asked.user][-1].time
        if len(tables.user_artists[asked.user]):
            artists = tables.user_artists[asked.user]
    for slot in slots:
        candidate = evidence.candidates[slot]
        if candidate.artist_slot:
            prefetch(artists, home_of(artists, candidate.artist))
            prefetch(tables.hits[candidate.artist], 0)
    # The listener's counts include a stored session, and not `recent`.
    counted = asked.stored and asked.session != NONE
    _describe_context(tables, query, evidence, tracks, artists, counted)
    one, shares = spread(1), _scales(evidence, TRACK_TOTALS, LANES)
    for row, slot in enumerate(slots):
        candidate, start = evidence.candidates[slot], row * WIDTH
        store(
            features,
            start,
            rough_log2(add_product(one, load(evidence.of_tracks, slot * LANES), shares)),
        )
        facts = lanes_of(features, start + _FACTS)
        if candidate.artist_slot:
            at = candidate.artist_slot * LANES
            if evidence.artist_facts[at + FACT.artist_tracks] == 0:
                tally = artists[place_of(artists, candidate.artist)]
                _describe_artist(
                    tables, query, lanes_of(evidence.artist_facts, at), candidate.artist, tally
                )
            store(
                features,
                start + _ARTIST_SHARES,
                rough_log2(add_product(one, load(evidence.of_artists, at), shares)),
            )
            store(facts, 0, load(evidence.artist_facts, at))
        tally, reach = (
            tracks[place_of(tracks, candidate.track)],
            tables.tracks[candidate.track].reach,
        )
        facts[FACT.plays] = plays = max(0.0, _chosen_plays(tally) - counted * candidate.repeats)
        facts[FACT.share_of_artist_plays] *= plays
        facts[FACT.reach] = reach / CHOSEN
        facts[FACT.reach_in_artist] *= reach
        facts[FACT.in_session] = candidate.repeats
        facts[FACT.session_recency] = (candidate.back > 0) * SEEDS / max(1, candidate.back)
        facts[FACT.play_recency] = (tally.last > 0) * 1000 * DAY / (DAY / 5 + now - tally.last)
    scales = _scales(evidence, FACT_TOTALS, _SHARED_FACTS)
    for start in range(_FACTS, len(slots) * WIDTH, WIDTH):
        store(features, start, rough_log2(add_product(one, load(features, start), scales)))
    return features
