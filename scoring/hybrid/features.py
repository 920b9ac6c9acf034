"""What the ranker sees of each candidate. Training and serving both call `describe`."""

from typing import NamedTuple

import numpy as np

from scoring.hybrid.candidates import shortlist, totals_of
from scoring.hybrid.evidence import (
    ARTIST,
    ARTIST_KINDS,
    CONTEXT,
    SEEDS,
    TRACK,
    TRACK_KINDS,
    Evidence,
    numbered,
    of_artist,
    of_track,
)
from scoring.hybrid.lanes import LANES
from scoring.query import Query
from state.kernel import routine, vectorised
from state.machine import prefetch
from state.rows import Array
from state.tables import AUTOPLAYED, CHOSEN, DAY, NONE, TALLY, Tables
from state.tallies import home_of, place_of


class _Own(NamedTuple):
    """The features that follow the two kinds of evidence."""

    prior: int
    in_session: int
    session_recency: int
    same_artist: int
    no_artist: int
    reach: int
    reach_in_artist: int
    plays: int
    play_recency: int
    same_hour: int
    artist_plays: int
    share_of_artist_plays: int
    artist_listeners: int
    artist_tracks: int
    newness: int
    liveliness: int


OWN: _Own = numbered(_Own)  # type: ignore[assignment]
FIRST_OF_ARTIST = TRACK_KINDS
FIRST_OWN = FIRST_OF_ARTIST + ARTIST_KINDS
NAMES = (*TRACK._fields, *(f"artist_{name}" for name in ARTIST._fields), *OWN._fields)
FEATURES = len(NAMES)

_SHARE_SCALE = 100
_NO_TALLIES = np.zeros(1, TALLY)


@vectorised
def _squash(values: Array) -> None:
    """About log2(1 + x), read off the float's bits: the same on every machine, and fast."""
    bits = values.view(np.int32)
    for at in range(len(values)):
        values[at] += np.float32(1)
    for at in range(len(values)):
        values[at] = np.float32(np.int32(bits[at] - (127 << 23))) * np.float32(2.0**-23)


@routine
def _chosen_plays(tally: Array) -> float:
    return tally.plays - tally.autoplays * (1 - AUTOPLAYED / CHOSEN)


@routine
def _describe_context(
    tables: Tables, query: Query, evidence: Evidence, tracks: Array, artists: Array, totals: Array
) -> None:
    asked, context, seeds = query.asked, evidence.context, query.seeds[0][-SEEDS:]
    last = seeds[-1]
    counted = asked.stored and asked.session != NONE
    for seed in seeds[-12:]:
        if seed.track >= 0:
            repeats = evidence.candidates[evidence.track_slots[seed.track]].repeats
            plays = max(0, tracks[place_of(tracks, seed.track)].plays - counted * repeats)
            context[CONTEXT.seeds_heard] += 8 * (plays > 0) / min(12, len(seeds))
            context[CONTEXT.last_plays] = plays
    context[CONTEXT.session_over] = asked.session_over
    context[CONTEXT.stored] = counted
    context[CONTEXT.discover] = asked.discover
    if last.track >= 0:
        context[CONTEXT.last_known] = 1
        context[CONTEXT.last_reach] = tables.tracks[last.track].reach / CHOSEN
    else:
        context[CONTEXT.last_plays] = 0
    if last.artist != NONE:
        context[CONTEXT.last_has_artist] = 1
        context[CONTEXT.last_artist_tracks] = len(tables.hits[last.artist]) / 4
        context[CONTEXT.last_artist_plays] = artists[place_of(artists, last.artist)].plays / 4
    context[CONTEXT.total_next] = 4 * totals[TRACK.next]
    context[CONTEXT.total_own_next] = 4 * totals[TRACK.own_next]
    context[CONTEXT.total_knn] = totals[TRACK.knn]
    context[CONTEXT.total_own_knn] = totals[TRACK.own_knn]
    _squash(context)


@routine
def describe(tables: Tables, query: Query, evidence: Evidence, size: int) -> Array:
    """Shortlist candidates, and return a row for each feature with a column for each of them."""
    slots, asked = shortlist(tables, query, evidence, size), query.asked
    evidence.used.shortlisted = len(slots)
    features = np.zeros((FEATURES, -(-len(slots) // LANES) * LANES), np.float32)
    if len(slots) == 0:
        return features
    tracks = artists = np.zeros(1, TALLY)
    now = asked.at
    if asked.user != NONE and len(tables.user_tracks[asked.user]):
        tracks, now = tables.user_tracks[asked.user], tables.timeline[asked.user][-1].time
        if len(tables.user_artists[asked.user]):
            artists = tables.user_artists[asked.user]
    for slot in slots:
        prefetch(tracks, home_of(tracks, evidence.candidates[slot].track))
        prefetch(artists, home_of(artists, evidence.candidates[slot].artist))
    track_scales = totals_of(evidence.of_tracks, TRACK_KINDS, evidence.used.candidates)
    artist_scales = totals_of(evidence.of_artists, ARTIST_KINDS, evidence.used.artists)
    _describe_context(tables, query, evidence, tracks, artists, track_scales)
    for scales in (track_scales, artist_scales):
        for kind in range(len(scales)):
            scales[kind] = _SHARE_SCALE / (scales[kind] + 1)
    last_artist = query.seeds[0][-1].artist
    counted = asked.stored and asked.session != NONE
    for column, slot in enumerate(slots):
        candidate, found = evidence.candidates[slot], of_track(evidence, slot)
        for kind in range(TRACK_KINDS):
            features[kind, column] = found[kind] * track_scales[kind]
        own, track = features[FIRST_OWN:, column], tables.tracks[candidate.track]
        tally = tracks[place_of(tracks, candidate.track)]
        plays = max(0.0, _chosen_plays(tally) - counted * candidate.repeats)
        own[OWN.prior] = 100 * evidence.priors[slot]
        own[OWN.reach] = track.reach / CHOSEN
        own[OWN.plays] = plays
        postings = tables.index[candidate.track]
        if len(postings) and postings[0].start:
            own[OWN.newness] = 200 / (2 + max(0, evidence.used.clock - postings[0].start) / DAY)
            own[OWN.liveliness] = 100 / (2 + max(0, evidence.used.clock - postings[-1].start) / DAY)
        if candidate.back:
            own[OWN.in_session] = candidate.repeats
            own[OWN.session_recency] = SEEDS / candidate.back
        if tally.last:
            own[OWN.play_recency] = 1000 / (0.2 + (now - tally.last) / DAY)
            own[OWN.same_hour] = abs((asked.at - tally.last) % DAY - DAY // 2) / (DAY // 8)
        if candidate.artist_slot == 0:
            own[OWN.no_artist] = 1
            continue
        found = of_artist(evidence, candidate.artist_slot)
        for kind in range(ARTIST_KINDS):
            features[FIRST_OF_ARTIST + kind, column] = found[kind] * artist_scales[kind]
        artist_plays, hits = (
            _chosen_plays(artists[place_of(artists, candidate.artist)]),
            tables.hits[candidate.artist],
        )
        own[OWN.same_artist] = candidate.artist == last_artist
        own[OWN.reach_in_artist] = 16 * track.reach / (1 + hits[0].rank)
        own[OWN.artist_plays] = artist_plays / 4
        own[OWN.share_of_artist_plays] = 100 * plays / (2 + artist_plays)
        own[OWN.artist_listeners] = tables.artists[candidate.artist].listeners
        own[OWN.artist_tracks] = len(hits) / 4
    _squash(features.reshape(-1))
    return features
