"""What the engine found for its last request, by external names. No oracle imports this."""

from scoring.hybrid.layout import CONTEXT, FEATURES
from tests.support.engines import ids_of_artists, ids_of_tracks
from tests.support.sources.choosing import Ties


def _columns(records, names):
    return {
        field: {name: it for name, it in zip(names, records[field].tolist(), strict=True) if it}
        for field in records.dtype.names
    }


def session_hashes(engine, plain):
    """Sessions that agree in owner, start and tracks are interchangeable."""
    tables, ids = engine.state.tables, ids_of_tracks(engine)
    hashes = {}
    for number in tables.listens.sizes.nonzero()[0].tolist():
        owner, start, tiebreak = tables.sessions[number][["owner", "start", "tiebreak"]].item()
        key = (engine.state.people.names[owner], start, *tables.listens[number]["track"].tolist())
        hashes.setdefault(key, []).append(tiebreak)
    return {it: hashes[it.owner, it.start, *map(ids.get, it.tracks)].pop() for it in plain.sessions}


class Found:
    """Amounts of 0 are left out."""

    def __init__(self, engine, session_hashes):
        hybrid = engine.hybrid
        evidence, progress = hybrid.evidence, hybrid.evidence.progress
        track_names = {number: name for name, number in ids_of_tracks(engine).items()}
        artist_names = {number: name for name, number in ids_of_artists(engine).items()}
        slots, artist_slots = slice(1, progress["candidates"]), slice(1, progress["artists"])
        tracks = [track_names[it] for it in evidence.candidates["track"][slots].tolist()]
        artists = [artist_names[it] for it in evidence.artists[artist_slots].tolist()]
        self.shortlist = [track_names[it] for it in hybrid.shortlisted().tolist()]
        self.track_votes = _columns(evidence.track_votes[slots], tracks)
        self.artist_votes = _columns(evidence.artist_votes[artist_slots], artists)
        self.facts = _columns(evidence.facts[: len(self.shortlist)], self.shortlist)
        self.context = {name: float(evidence.context[name]) for name in CONTEXT}
        self.ranker_features = dict(zip(FEATURES, hybrid.features().T.tolist(), strict=True))
        self.ranker_context = dict(zip(CONTEXT, hybrid.context_features().tolist(), strict=True))
        hashes = engine.state.tables.tracks["tiebreak"].tolist()
        self.ties = Ties(
            session_hashes,
            track_hashes={name: hashes[number] for number, name in track_names.items()},
            artists_met={name: at for at, name in enumerate(artists)},
            tracks_met={name: at for at, name in enumerate(tracks)},
        )
