"""Tracks tagged like those that a user plays."""

import math

from scoring.modes.related import tag_rarity, tagset_of_seed
from scoring.request.query import Query
from scoring.request.top import leading_tags
from scoring.signals.fast_sums import add_at
from scoring.signals.shared import earlier_sessions
from scoring.signals.signal import Signal
from scoring.sums import Sums, add, clear, value_of
from state.kernel import kernel, routine
from state.tables import NONE, Tables
from topics.requests import Request


@routine
def _rarity(tables: Tables, tag: int, rarities: Sums) -> float:
    """The IDF of a tag, computed once in a request."""
    if not rarities.places[tag]:
        add(rarities, tag, tag_rarity(tables, tag))
    return rarities.values[rarities.places[tag] - 1]


@routine
def _add_seed_tagsets(tables: Tables, query: Query, plays: int, tagsets: Sums) -> None:
    for seed in query.seeds[0][-plays:]:
        tagset = tagset_of_seed(tables, seed.track, seed.artist)
        if tagset != NONE:
            add(tagsets, tagset, 1.0)


@routine
def _add_profile(
    tables: Tables, share: float, tagsets: Sums, part: Sums, rarities: Sums, profile: Sums
) -> None:
    """Empty the tagsets, and add their mean TF-IDF vector, scaled to the length `share`."""
    size = 0
    for place in range(tagsets.state.size):
        for tagged in tables.tagset_tags[tagsets.items[place]]:
            size = add_at(part, size, tagged.tag, tagsets.values[place] * tagged.weight)
    part.state.size, squares = size, 0.0
    for place in range(size):
        part.values[place] *= _rarity(tables, part.items[place], rarities)
        squares += part.values[place] * part.values[place]
    for place in range(size if share and squares else 0):
        add(profile, part.items[place], share * part.values[place] / math.sqrt(squares))
    clear(tagsets)
    clear(part)


@routine
def _add_candidates(tables: Tables, profile: Sums, tags: int, depth: int, tagsets: Sums) -> None:
    for tag in leading_tags(profile, tags):
        for ranked in tables.tag_tagsets[tag.item][:depth]:
            add(tagsets, ranked.item, 1.0)


@kernel
def _add_topics(
    tables: Tables,
    query: Query,
    alpha: float,
    limits: tuple[int, int, int, int, int],
    tagsets: Sums,
    part: Sums,
    rarities: Sums,
    profile: Sums,
    tracks: Sums,
) -> None:
    plays, history, tags, tagged_per_tag, depth = limits
    _add_seed_tagsets(tables, query, plays, tagsets)
    _add_profile(tables, alpha, tagsets, part, rarities, profile)
    for session in earlier_sessions(tables, query, history):
        for listen in tables.listens[session][-plays:]:
            if tables.track_tagset[listen.track] != NONE:
                add(tagsets, tables.track_tagset[listen.track], 1.0)
    _add_profile(tables, 1 - alpha, tagsets, part, rarities, profile)
    _add_seed_tagsets(tables, query, plays, tagsets)
    _add_candidates(tables, profile, tags, tagged_per_tag, tagsets)
    size = 0
    for tagset in tagsets.items[: tagsets.state.size]:
        members = tables.tagset_tracks[tagset][:depth]
        if len(members) == 0:
            continue
        product = squares = 0.0
        for tagged in tables.tagset_tags[tagset]:
            weight = tagged.weight * _rarity(tables, tagged.tag, rarities)
            product += weight * value_of(profile, tagged.tag)
            squares += weight * weight
        for member in members:
            size = add_at(tracks, size, member.item, product / math.sqrt(squares))
    tracks.state.size = size
    clear(tagsets)
    clear(rarities)
    clear(profile)


class Topics(Signal):
    """Kamehkhosh, eq. 7: α × cosine(mean vector of `h`, that of t) + (1 − α) × that for `lth`.

    A track's vector is TF-IDF: its tags' weights, or else its artist's, scaled to length 1, each
    times log(1 + tagged tracks and artists / those with the tag).
    """

    reason = "tagged like the music you play"

    def score(self, request: Request, tracks: Sums) -> None:
        bounds, sums = self.bounds, self.context.sums
        sessions = bounds.session_plays, bounds.history_sessions
        limits = *sessions, bounds.leading_tags, bounds.tagged_per_tag, bounds.tracks_per_artist
        space = sums("tagsets"), sums("tags", "part"), sums("tags", "rarities"), sums("tags")
        alpha = float(self.settings.paper.topics.alpha)
        _add_topics(self.tables, self.query, alpha, limits, *space, tracks)
