"""The source `loves`: no features, and a stated weight on the network's chances."""

from tests.support.sources.statement import Statement


def state(question, ties, others):
    return Statement()


def weighed(chances, loved, by_loved_artists, drawn):
    """The scores, from the network's chances and three sets of tracks."""
    share = min(0.02, 0.05 / len(drawn))
    raised = {
        track: chance * (4 if track in loved else 2 if track in by_loved_artists else 1)
        + share * (track in drawn)
        for track, chance in chances.items()
    }
    return {track: it / sum(raised.values()) for track, it in raised.items()}
