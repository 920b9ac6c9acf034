"""The features of the source `hits`, for artists with under 1,000 tracks."""

from tests.support.sources.choosing import leaders, mixed
from tests.support.sources.session import stays
from tests.support.sources.statement import Statement, by_artist, summed

LIKELY_ARTISTS = 10
HITS, LEAST_HITS = 90, 3


def artist_likelihoods(plain, others):
    def votes_and_total(name):
        if name in others.artist_votes:
            return others.artist_votes[name], others.artist_votes[name].total()
        return by_artist(plain, others.track_votes[name]), others.track_votes[name].total()

    return mixed((prior, *votes_and_total(name)) for name, prior in others.artist_priors.items())


def state(question, ties, others):
    community, artist_of, seeds = question.community, question.plain.artist, question.seeds
    reach, last = community.reach, seeds[-1]
    likelihoods = artist_likelihoods(question.plain, others)
    likely = leaders(likelihoods, LIKELY_ARTISTS, ties.artists_met)

    def hits_of(artist):
        share = likelihoods[artist] / sum(likelihoods[it] for it in likely)
        tracks = set(community.tracks_by[artist])
        if question.discover:
            tracks -= question.ruled_out
        ranked = sorted(tracks, key=lambda it: (reach[it], ties.track_hashes[it]), reverse=True)
        taken = ranked[: LEAST_HITS + int(share * HITS)]
        return [(track, share / (1 + n / 8)) for n, track in enumerate(taken)]

    def of_artist(fact):
        return lambda track: fact(track, artist_of[track]) if artist_of[track] else 0

    def greatest_reach(artist):
        return max(reach[it] for it in community.tracks_by[artist])

    return Statement(
        track_votes={"hit": summed(hit for artist in likely for hit in hits_of(artist))},
        facts={
            "artist_listeners": of_artist(lambda _, by: len(community.listeners_of[by])),
            "artist_tracks": of_artist(lambda _, by: len(community.tracks_by[by]) / 4),
            "reach": lambda track: reach[track],
            "reach_in_artist": of_artist(
                lambda track, by: 16 * reach[track] / (0.25 + greatest_reach(by))
            ),
        },
        context={
            "last_known": last.known,
            "last_has_artist": last.artist is not None,
            "last_reach": reach[last.track],
            "last_artist_tracks": len(community.tracks_by[last.artist]) / 4,
        },
        track_priors={"hit": 0.2 + 3 * (1 + sum(stays(seeds))) / (1 + len(seeds))},
    )
