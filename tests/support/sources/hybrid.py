"""The oracles together: from a question to the shortlist, and to what the ranker sees."""

from tests.support.sources import albums, history, hits, loves, neighbours, session, starts, taste
from tests.support.sources.choosing import leaders, mixed, rough_log2
from tests.support.sources.statement import Statement, by_artist

# Each takes the question, the ties, and what those before it have stated.
ORACLES = {
    "session": session,
    "starts": starts,
    "history": history,
    "neighbours": neighbours,
    "hits": hits,
    "taste": taste,
    "loves": loves,
    "albums": albums,
}
SHORTLIST, WIDE_SHORTLIST = 144, 288
SEED_PRIOR = 0.01


def statements(question, ties):
    """Each source's by name, and all of them as one."""
    each, whole = {}, Statement()
    for name, oracle in ORACLES.items():
        each[name] = oracle.state(question, ties, whole)
        whole |= each[name]
    return each, whole


def shortlist(question, ties, whole):
    """Only `discover` rules tracks out before the cut. Otherwise they leave their places empty."""
    votes = whole.track_votes
    priors = mixed(
        (it, votes[name], votes[name].total()) for name, it in whole.track_priors.items()
    )
    priors.update({it.track: SEED_PRIOR for it in question.seeds if it.known})
    if question.discover:
        priors = {track: it for track, it in priors.items() if track not in question.ruled_out}
    size = max(question.n, WIDE_SHORTLIST if neighbours.is_wide(question) else SHORTLIST)
    return set(leaders(priors, size, ties.tracks_met)) - question.ruled_out


def seen_by_ranker(plain, whole, tracks):
    """Each feature's values for these tracks, and the context."""

    def percent(votes, names, total):
        return [100 * votes[it] / (1 + total) for it in names]

    artists = plain.artists_of(tracks)
    amounts = {name: list(map(fact, tracks)) for name, fact in whole.facts.items()}
    for name, votes in whole.track_votes.items():
        amounts[name] = percent(votes, tracks, votes.total())
        amounts[f"artist_share_{name}"] = percent(by_artist(plain, votes), artists, votes.total())
    for name, votes in whole.artist_votes.items():
        amounts[name] = percent(votes, artists, votes.total())
    return (
        {name: [rough_log2(1 + it) for it in values] for name, values in amounts.items()},
        {name: rough_log2(1 + it) for name, it in whole.context.items()},
    )
