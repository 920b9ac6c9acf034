"""Reading a request's `tags`, `without_tags` and `boost`."""

from scoring.request.query import Query, Rule
from state.hashing import slot_of
from state.kernel import routine
from state.tables import NONE, Tables

# A rule is kept under KINDS × the number of its subject + its kind.
OF_TRACK, OF_ARTIST, OF_TAG, KINDS = range(4)
# Sums and ratios of scores stay finite, and above 0. The least stands for a factor of 0.
LEAST_BOOST, _MOST_BOOST = 1e-12, 1e12


@routine
def _rule(query: Query, kind: int, subject: int) -> Rule:
    return slot_of(query.rules[0], KINDS * subject + kind)


@routine
def has_right_tags(tables: Tables, query: Query, track: int) -> bool:
    is_wanted, tagset = not query.asked.wants_tags, tables.track_tagset[track]
    if tagset != NONE:
        for tagged in tables.tagset_tags[tagset]:
            rule = _rule(query, OF_TAG, tagged.tag)
            if rule.is_shunned:
                return False
            is_wanted |= rule.is_wanted
    return is_wanted


@routine
def _factor(query: Query, kind: int, subject: int) -> float:
    rule = _rule(query, kind, subject)
    return rule.factor if rule.key else 1.0


@routine
def boost_of(tables: Tables, query: Query, track: int) -> float:
    """The product of the factors of a track, of its artist and of its tags."""
    if not query.asked.boosts:
        return 1.0
    factor, tagset = _factor(query, OF_TRACK, track), tables.track_tagset[track]
    if tables.tracks[track].artist != NONE:
        factor *= _factor(query, OF_ARTIST, tables.tracks[track].artist)
    if tagset != NONE:
        for tagged in tables.tagset_tags[tagset]:
            factor = min(_MOST_BOOST, factor * _factor(query, OF_TAG, tagged.tag))
    return min(max(factor, LEAST_BOOST), _MOST_BOOST)
