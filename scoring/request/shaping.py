"""Giving an open query a request's `candidates`, tags, boosts and limit for each artist.

These can ask for tracks that nothing in the session points to. So some are *put forward*: a model
scores them if it can, and the modes draw on them.
"""

import math
from collections.abc import Iterator

import numpy as np

from scoring.heap import Scored, best_first, offer
from scoring.request.filters import allowed
from scoring.request.names import Names
from scoring.request.query import Query, Rule
from scoring.request.rules import KINDS, OF_ARTIST, OF_TAG, OF_TRACK
from state.derived.tallies import make_room
from state.facts.names import tidy
from state.hashing import slot_of
from state.kernel import Array, empty, kernel, push, routine
from state.state import State
from state.tables import NONE, Tables
from topics import limits
from topics.requests import Request

# How many tracks a boosted artist puts forward, and a tag.
OF_EACH_ARTIST, OF_EACH_TAG = 20, 100
# Tags, and artists, share a search of so many tracks.
MOST_TRIED = 4000


@kernel
def _admit(query: Query, tracks: Array[int]) -> None:
    asked = query.asked
    asked.only_candidates = asked.filters_many = True
    for track in tracks:
        if abs(query.banned[track]) != asked.number:
            query.banned[track] = -asked.number
            push(query.put_forward, track)


@routine
def _put_forward(tables: Tables, query: Query, track: int) -> bool:
    if len(query.put_forward[0]) == limits.CANDIDATES or not allowed(tables, query, track):
        return False
    push(query.put_forward, track)
    return True


@routine
def _standing(tables: Tables, query: Query, track: int) -> float:
    """How widely it is heard, and how much the listener has played it and its artist."""
    about, own = tables.tracks[track], query.asked.own
    plays = slot_of(tables.own_tracks[own], track).plays if len(tables.own_tracks[own]) else 0
    if about.artist != NONE and len(tables.own_artists[own]):
        plays = 10 * plays + slot_of(tables.own_artists[own], about.artist).plays
    return (1 + about.reach) * math.sqrt(1 + plays)


@routine
def _put_tag_forward(tables: Tables, query: Query, tag: int, room: int) -> None:
    """The best of the first tracks in which it weighs most. An artist's tagset has many."""
    best, size = empty(OF_EACH_TAG, Scored), 0
    for tagset in tables.tag_tagsets[tag]:
        if room <= 0:
            break
        tracks = tables.tagset_tracks[tagset.item]
        if len(tracks) > OF_EACH_ARTIST and tables.tracks[tracks[0].item].artist != NONE:
            tracks = tables.hits[tables.tracks[tracks[0].item].artist][:OF_EACH_ARTIST]
        for it in tracks[:room]:
            if tables.track_tagset[it.item] == tagset.item and allowed(tables, query, it.item):
                size = offer(best, size, _standing(tables, query, it.item), it.tiebreak, it.item)
        room -= len(tracks)
    for entry in best_first(best, size):
        _put_forward(tables, query, entry.item)


@kernel
def _take_rules(tables: Tables, query: Query, rules: Array[Rule]) -> None:
    asked, slots = query.asked, make_room(query.rules, 0, 2 * len(rules))
    for rule in rules:
        slot = slot_of(slots, rule.key)
        slot.key, slot.factor = rule.key + 1, rule.factor * (slot.factor if slot.key else 1.0)
        slot.is_wanted |= rule.is_wanted
        slot.is_shunned |= rule.is_shunned
    raised = 0
    for rule in rules:
        raised += rule.key % KINDS != OF_TRACK and (rule.is_wanted or rule.factor > 1)
    room = max(OF_EACH_ARTIST, MOST_TRIED // max(1, raised))
    for rule in rules[: 0 if asked.only_candidates else len(rules)]:
        subject, kind = divmod(rule.key, KINDS)
        if not (rule.is_wanted or rule.factor > 1):
            continue
        if kind == OF_TRACK:
            _put_forward(tables, query, subject)
        elif kind == OF_TAG:
            _put_tag_forward(tables, query, subject, room)
        else:
            taken = 0
            for hit in tables.hits[subject][:room]:
                taken += taken < OF_EACH_ARTIST and _put_forward(tables, query, hit.item)


def _rules_of(request: Request, state: State, names: Names) -> Iterator[tuple]:
    """As the fields of Rule. What the catalogue lacks has none."""

    def of_tag(name: str, *rule: float) -> Iterator[tuple]:
        if (tag := state.catalogue.declarations.tagsets.tag_ids.get(tidy(name))) is not None:
            yield KINDS * tag + OF_TAG, *rule

    for tag in request.tags or ():
        yield from of_tag(tag, 1, True, False)
    for tag in request.without_tags or ():
        yield from of_tag(tag, 1, False, True)
    for boost in request.boost or ():
        if boost.tag:
            yield from of_tag(boost.tag, boost.factor, False, False)
        elif boost.track_id is not None or boost.title:
            for track in dict.fromkeys(names.tracks(boost)):
                yield KINDS * track + OF_TRACK, boost.factor, False, False
        elif (artist := names.artist(boost, "boost")) != NONE:
            yield KINDS * artist + OF_ARTIST, boost.factor, False, False


def shape(request: Request, state: State, names: Names, query: Query) -> None:
    """Call it once the query has all its other filters."""
    asked = query.asked
    asked["max_per_artist"] = request.max_per_artist or 0
    if request.candidates is not None:
        _admit(query, names.candidates(request.candidates))
    if request.tags or request.without_tags or request.boost:
        asked["wants_tags"], asked["shuns_tags"] = bool(request.tags), bool(request.without_tags)
        asked["boosts"] = bool(request.boost)
        asked["filters_many"] |= bool(request.tags or request.without_tags)
        _take_rules(state.tables, query, np.array(list(_rules_of(request, state, names)), Rule))
