"""What a track is called, given all that is said of it."""

from typing import Any

from state.facts.batch import Mention, mention_of
from state.tables import FROM_LISTENER
from topics.messages import Track

# Artist, title, album and uri.
Metadata = tuple[str | None, str | None, str | None, str | None]


def metadata_of(declaration: Track | None, sightings: list[tuple[int, Mention]]) -> Metadata:
    """Each field from the declaration, else from the earliest report that has it.

    A listener's token adds nothing to a track that anyone else has described, and never a uri.
    """
    if declaration is None and len(sightings) == 1 and sightings[0][0] < FROM_LISTENER:
        _, artist, title, album, uri = sightings[0][1]
        return artist or None, title or None, album or None, uri or None
    sources: list[Any] = [mention for at, mention in sightings if at < FROM_LISTENER]
    from_listeners = [mention for _, mention in sightings[len(sources) :]]
    if declaration:
        sources.insert(0, mention_of(declaration))
    if from_listeners:
        # A name from which the id follows cannot be another track's.
        by_name = [mention for mention in from_listeners if mention[0] is None]
        if not sources:
            sources.append((*(by_name or from_listeners)[0][:4], None))
        elif by_name and not any(artist or title for _, artist, title, *_ in sources):
            sources.append((*by_name[0][:3], None, None))
    artist = title = album = uri = None
    for it in reversed(sources):
        artist, title, album, uri = it[1] or artist, it[2] or title, it[3] or album, it[4] or uri
    return artist, title, album, uri
