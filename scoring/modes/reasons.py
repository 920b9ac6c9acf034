"""What a mode says of a track that it adds. Each is a fixed phrase, so none can name a listener."""

from scoring.model import Model
from scoring.request.query import Query
from scoring.request.rules import boost_of
from state.kernel import kernel
from state.tables import Tables

TEXTS = (
    "by an artist you are playing",
    "by an artist often played with this music",
    "tagged like what you are playing",
    "by an artist you listen to",
    "by an artist often played with those you listen to",
    "tagged like the artists you listen to",
    "from the album you are playing",
    "you have played it before",
    "new to you, by one of your favourite artists",
    "you love this track",
    "by an artist you love",
    "featured",
    "popular now",
    "popular overall",
    "from the rest of the library",
)
(
    SEED_ARTIST,
    PLAYED_WITH,
    TAGGED_LIKE,
    OWN_ARTIST,
    PLAYED_WITH_OWN,
    TAGGED_LIKE_OWN,
    SEED_ALBUM,
    HEARD,
    UNPLAYED,
    LOVED,
    LOVED_ARTIST,
    BOOSTED,
    POPULAR_NOW,
    POPULAR,
    LIBRARY,
    MODEL,  # it gives its own
) = range(len(TEXTS) + 1)
# Added to one of the first three, where the listener's taste stands in for the seeds.
OF_TASTE = OWN_ARTIST - SEED_ARTIST


@kernel
def _is_boosted(tables: Tables, query: Query, track: int) -> bool:
    return boost_of(tables, query, track) > 1


def explain(model: Model, tracks: list[int], reasons: list[int]) -> list[list[str]]:
    proposed = [track for track, reason in zip(tracks, reasons, strict=True) if reason == MODEL]
    given = iter(model.reasons(proposed) if proposed else ())
    texts = [next(given) if reason == MODEL else [TEXTS[reason]] for reason in reasons]
    tables, query = model.context.tables, model.context.query
    for track, reason, why in zip(tracks, reasons, texts, strict=True):
        if query.asked["boosts"] and reason != BOOSTED and _is_boosted(tables, query, track):
            why.insert(0, TEXTS[BOOSTED])
    return texts
