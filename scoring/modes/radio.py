"""`mode=radio`: a queue to play in order, near its seeds, without repeats or runs of one artist."""

import math

import numpy as np

from scoring.heap import ENTRY, best_first, offer
from scoring.model import Model
from scoring.modes.fallbacks import LIKE_ARTISTS, REASONS, SEED_ARTISTS, pad
from scoring.modes.related import add_related_artists, add_seed_tags, tag_likeness, tagsets_near
from scoring.request.context import Context
from scoring.request.query import SEED, Query, allowed, append, close, disliked, skip_penalty
from scoring.sums import Sums, add, clear, value_of
from state.kernel import kernel, routine
from state.runtime.rows import Array, joined, resize
from state.runtime.table import record
from state.tables import LISTED, NONE, Tables
from topics.requests import Request

HOUR = 3600
# No track repeats within the first unless the queue would be short, nor the second unless empty.
FRESH_SECONDS = 24 * HOUR
LEAST_FRESH_SECONDS = 6 * HOUR
MOST_REMEMBERED = 5000
ARTIST_GAP = 4
# The seeds are the tracks that the listener chose: the first of them, and the latest.
OPENING_SEEDS = 4
LATEST_SEEDS = 6
POOL = 150
ARTISTS = 80
# How well an artist with no tags is taken to fit tagged seeds.
UNTAGGED_LIKENESS = 0.25

_PLAYED = record(track="i4", artist="i4")


@routine
def _played_lately(tables: Tables, query: Query, seconds: int) -> Array:
    """The listener's last hours and then `recent`, oldest first."""
    asked, seeds = query.asked, query.seeds[0]
    first = stop = 0
    if asked.user != NONE:
        timeline = tables.timeline[asked.user]
        first = stop = len(timeline)
        while first > max(0, stop - MOST_REMEMBERED) and timeline[first - 1].counted_as != LISTED:
            if timeline[first - 1].time < asked.at - seconds:
                break
            first -= 1
    played, size = np.empty(stop - first + len(seeds), _PLAYED), 0
    for place in range(first, stop):
        played[size].track = track = tables.timeline[asked.user][place].track
        played[size].artist = tables.tracks[track].artist
        size += 1
    # Of a stored session, only a track playing now is not in the timeline.
    for seed in seeds[-1:] if asked.stored else seeds:
        if not seed.stand_in and not (size and played[size - 1].track == seed.track):
            played[size].track, played[size].artist = seed.track, seed.artist
            size += 1
    return played[:size]


@kernel
def _tune_in(tables: Tables, query: Query, seconds: int, most_played: int) -> Array:
    """Ban what was played lately and return it. Keep only the seeds that the listener chose."""
    played = _played_lately(tables, query, seconds)
    played = played[max(0, len(played) - most_played) :]
    query.asked.filters_many = True
    for play in played:
        if play.track >= 0:
            query.banned[play.track] = query.asked.number
    seeds, chosen = query.seeds[0], 0
    for seed in seeds:
        chosen += not seed.autoplay
    kept = seen = 0
    for place in range(len(seeds)):
        if not seeds[place].autoplay or not chosen:
            if seen < OPENING_SEEDS or chosen - LATEST_SEEDS <= seen < chosen:
                seeds[kept] = seeds[place]
                kept += 1
            seen += 1
    resize(query.seeds, 0, kept)
    return played


@routine
def _weigh_artists(tables: Tables, query: Query, artists: Sums, seen: Sums, tags: Sums) -> None:
    """By who is played with the seeds, who the model chose, and whose tags fit."""
    seeds, asked = query.seeds[0], query.asked
    add_related_artists(tables, query, seeds, artists, seen)
    for place in range(asked.found):
        if tables.tracks[query.tracks[place]].artist != NONE:
            add(seen, tables.tracks[query.tracks[place]].artist, query.scores[place])
    for sums in (artists, seen):
        top = 1e-30
        for value in sums.values[: sums.state.size]:
            top = max(top, value)
        for place in range(sums.state.size):
            sums.values[place] = math.sqrt(sums.values[place] / top)
    for place in range(seen.state.size):
        add(artists, seen.items[place], 0.5 * seen.values[place])
    clear(seen)
    for seed in seeds:
        if seed.artist != NONE:
            add(artists, seed.artist, 1 / len(seeds))
    add_seed_tags(tables, seeds, tags)
    for tagset in tagsets_near(tables, tags, ARTISTS):
        artist = tables.tracks[tables.tagset_tracks[tagset.item][0].item].artist
        if artist != NONE and not seen.places[artist]:
            add(seen, artist, 1.0)
            add(artists, artist, 0.25 * tagset.score)
    clear(seen)
    for place in range(artists.state.size if tags.state.size else 0):
        tagset = tables.track_tagset[tables.hits[artists.items[place]][0].item]
        fit = UNTAGGED_LIKENESS if tagset == NONE else tag_likeness(tables, tags, tagset)
        artists.values[place] *= 0.1 + fit
    clear(tags)


@kernel
def _widen(tables: Tables, query: Query, n: int, artists: Sums, seen: Sums, tags: Sums) -> Array:
    """Add fitting artists' hits to the model's tracks, and return the weight of each track."""
    asked = query.asked
    _weigh_artists(tables, query, artists, seen, tags)
    best, size = np.empty(ARTISTS, ENTRY), 0
    for place, artist in enumerate(artists.items[: artists.state.size]):
        size = offer(best, size, artists.values[place], tables.artists[artist].tiebreak, artist)
    for entry in best_first(best, size):
        room = 3 + n // 40
        for hit in tables.hits[entry.item]:
            if room and allowed(tables, query, hit.item) and not disliked(tables, query, hit.item):
                append(query, hit.item, 0.0)
                room -= 1
    weights = np.empty(asked.found)
    for place in range(asked.found):
        track = query.tracks[place]
        artist = tables.tracks[track].artist
        if artist == NONE:
            weights[place] = math.sqrt(query.scores[place] / query.scores[0])
        else:
            weights[place] = value_of(artists, artist) / (1 + 0.01 * value_of(seen, artist))
            add(seen, artist, 1.0)
        weights[place] /= skip_penalty(tables, query, track)
    clear(artists)
    clear(seen)
    return weights


@routine
def _is_new_song(songs: Array, song: int, remember: bool) -> bool:
    slot = song % len(songs)
    while songs[slot] and songs[slot] != song:
        slot = (slot + 1) % len(songs)
    new = songs[slot] == 0
    if remember:
        songs[slot] = song
    return new


@routine
def _next_place(
    tables: Tables, pool: Array, weights: Array, last_turn: Array, songs: Array, step: int
) -> int:
    """The heaviest new song among those with the longest gap, up to the gap that is wanted."""
    best, best_gap, best_weight = NONE, 0, -1.0
    for place in range(len(pool)):
        weight, gap = weights[place], min(ARTIST_GAP + 1, step - last_turn[place])
        if ((gap > best_gap) | ((gap == best_gap) & (weight > best_weight))) & (weight >= 0):
            if _is_new_song(songs, tables.tracks[pool[place]].song, False):
                best, best_gap, best_weight = place, gap, weight
            else:
                weights[place] = -1
    return best


@kernel
def _arrange(
    tables: Tables, query: Query, weights: Array, played: Array, n: int, turns: Sums, last: Sums
) -> tuple[Array, bool]:
    """The places in the pool to play, in order, and whether artists had to come too close.

    Each is the heaviest track, discounted by its artist's turns so far, that keeps the gap.
    """
    pool, songs = query.tracks[: query.asked.found], np.zeros(2 * (len(played) + n) + 1, np.int64)
    queue, size, crowded = np.empty(n, np.int64), 0, False
    # For each place: its artist, its weight by now (-1 once taken), and its artist's last turn.
    artists, current = np.empty(len(pool), np.int32), np.zeros(len(pool))
    last_turn = np.full(len(pool), -ARTIST_GAP, np.int32)
    for place in range(len(pool)):
        artists[place] = tables.tracks[pool[place]].artist
        current[place] = weights[place] if place < len(weights) else 0.0
    for step in range(1, len(played) + n + 1):
        if step <= len(played):
            track, artist = played[step - 1].track, played[step - 1].artist
        else:
            best = _next_place(tables, pool, current, last_turn, songs, step)
            if best == NONE:
                break
            crowded |= step - last_turn[best] <= ARTIST_GAP
            queue[size], query.scores[best], current[best] = best, current[best], -1
            size += 1
            track, artist = pool[best], artists[best]
        if track >= 0:
            _is_new_song(songs, tables.tracks[track].song, True)
        if artist != NONE:
            # A turn fades, so that a long queue comes back to its seeds' artists.
            since = step - value_of(last, artist)
            add(turns, artist, 1 + value_of(turns, artist) * (0.98**since - 1))
            add(last, artist, since)
            for place in range(len(pool)):
                if artists[place] == artist:
                    last_turn[place] = step
                    if current[place] > 0:
                        current[place] = weights[place] / (1 + value_of(turns, artist))
    clear(turns)
    clear(last)
    return queue[:size], crowded


def _attempt(
    context: Context, model: Model, request: Request, n: int, seconds: int, most_played: int
) -> tuple[int, list[list[str]], int]:
    tables, query = context.tables, context.query
    artists, seen = context.sums("artists"), context.sums("artists", "seen")
    context.open(request, max(POOL, n))
    played = _tune_in(tables, query, seconds, most_played)
    model.propose(request)
    found = close(query, context.state.catalogue.hints)
    reasons = model.reasons(query.tracks[:found].tolist()) if request.explain else [[]] * found
    weights = _widen(tables, query, n, artists, seen, context.sums("tags"))
    seeds = set(joined(query.seeds, SEED)["artist"].tolist())
    for artist in tables.tracks["artist"][query.tracks[found : len(weights)]].tolist():
        reasons.append([REASONS[SEED_ARTISTS if artist in seeds else LIKE_ARTISTS]])
    queue, crowded = _arrange(tables, query, weights, played, n, artists, seen)
    if (crowded or len(queue) < n) and context.settings.padding:
        reasons += _pad_pool(context, n)
        queue, _ = _arrange(tables, query, weights, played, n, artists, seen)
    query.tracks[: len(queue)], query.scores[: len(queue)] = (
        query.tracks[queue],
        query.scores[queue],
    )
    return len(queue), [reasons[place] for place in queue.tolist()], len(played)


def _pad_pool(context: Context, n: int) -> list[list[str]]:
    """More from the fallbacks, and then more by artists that the pool lacks."""
    query = context.query
    reasons: list[str] = []
    for _ in range(ARTIST_GAP + 1):
        found = int(query.asked["found"])
        query.asked["wanted"] = wanted = found + (n // 2 + 20 if reasons else 2 * n)
        reasons += pad(context, found, wanted)
        artists = context.tables.tracks["artist"][query.tracks[: query.asked["found"]]]
        query.banned_artists[artists[artists != NONE]] = query.asked["number"]
        query.asked["bans_artists"] = True
    return [[reason] for reason in reasons]


def fill_queue(
    context: Context, model: Model, request: Request, n: int
) -> tuple[int, list[list[str]]]:
    """Leave a queue in the query's answer. Returns its length and each track's reasons."""
    everything = 2 * MOST_REMEMBERED
    found, reasons, played = _attempt(context, model, request, n, FRESH_SECONDS, everything)
    if found < n and played:
        found, reasons, played = _attempt(
            context, model, request, n, LEAST_FRESH_SECONDS, everything
        )
    # With everything heard, go round again from what was heard longest ago.
    while not found and played > 1:
        found, reasons, played = _attempt(
            context, model, request, n, LEAST_FRESH_SECONDS, played // 2
        )
    return found, reasons
