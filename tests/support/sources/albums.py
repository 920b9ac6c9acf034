"""The features of the source `albums`, for a log whose reports agree on each track's album."""

from itertools import takewhile

from tests.support.sources.statement import Statement

STARTS_COMPARED = 8


def state(question, ties, others):
    album_of, tracks = question.community.album_of, [it.track for it in question.starts]
    tracks = tracks[:STARTS_COMPARED]

    def together(one, other):
        return one in album_of and album_of[one] == album_of.get(other)

    def closeness(track, started):
        return sum(1 / n for n, it in enumerate(started, 1) if it != track and together(track, it))

    run = takewhile(lambda it: together(it, tracks[0]), tracks)
    return Statement(
        facts={
            "same_album": lambda track: closeness(track, tracks[:1]),
            "album_started": lambda track: 4 * closeness(track, tracks),
        },
        context={"album_run": sum(it != tracks[0] for it in run)},
    )
