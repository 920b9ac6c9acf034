"""Which tracks a request may be answered with."""

from scoring.request.query import Query
from scoring.request.rules import has_right_tags
from scoring.request.verdicts import is_banned
from state.kernel import routine
from state.past.own import has_played
from state.tables import NONE, Tables


@routine
def allowed(tables: Tables, query: Query, track: int) -> bool:
    """Whether the answer may hold a track."""
    asked, about = query.asked, tables.tracks[track]
    if not about.offered or query.banned[track] == asked.number:
        return False
    if asked.only_candidates and query.banned[track] != -asked.number:
        return False
    if asked.declared_only and not (about.located if asked.located_only else about.declared):
        return False
    if asked.regional and about.regional and not query.regions_allowed[tables.track_regions[track]]:
        return False
    if asked.bans_artists and about.artist != NONE:  # noqa: SIM102
        if query.banned_artists[about.artist] == asked.number:
            return False
    if asked.bans and is_banned(tables, query, track):
        return False
    if (asked.wants_tags or asked.shuns_tags) and not has_right_tags(tables, query, track):
        return False
    if asked.discover or about.private:
        played = has_played(tables, asked.own, track)
        return not (asked.discover and played) and (played or not about.private)
    return True
