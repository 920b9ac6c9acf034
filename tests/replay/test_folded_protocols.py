import pytest

from replay.evaluation.corpus import NothingToAsk
from tests.support.histories import folds_of, listening, playlists, replayed, session
from tests.support.logs import START


def numbers(fold, rows):
    return [int(fold.corpus.labels.track_ids[track][1:]) for track in rows["track"]]


def test_each_window_tests_one_session_further_back_and_learns_the_five_before():
    plays = [play for n in range(11) for play in session("ana", n, [10 * n, 10 * n + 1])]
    too_short = session("ana", 11, [500])
    too_few = [play for n in range(8) for play in session("ben", n, [600, 601])]
    folds = folds_of(plays + too_short + too_few, protocol="sliding-window")
    assert [numbers(fold, fold.queries) for fold in folds] == [[101], [91], [81], [71]]
    for tested, fold in zip((10, 9, 8, 7), folds, strict=True):
        window = [10 * n + place for n in range(tested - 5, tested) for place in (0, 1)]
        assert numbers(fold, fold.training) == window
        (request,) = fold.requests(100, "next")
        assert [seed.track_id for seed in request.recent] == [f"t{10 * tested}"]
        assert (request.user, request.at) == ("ana", START + tested * 10_000)


def test_a_hidden_track_is_not_learned_and_nothing_is_padded():
    plays = [play for n in range(9) for play in session("ana", n, [0, 1, 100 + n])]
    summary, lines = replayed(plays, protocol="sliding-window")
    assert (summary.queries, summary.models["knn"]["hr@100"]) == (4, 0)
    assert all(len(line["models"]["knn"]["tracks"]) == 6 for line in lines)
    assert "other users' future" in summary.notes[0]


def test_cross_validation_tests_each_playlist_once_without_its_opening():
    lists = [[0, 1, 2 + number % 2] for number in range(40)]
    ends_with_repeat, alone = [0, 1, 0], [5]
    messages = playlists([*lists, ends_with_repeat, alone])
    folds = folds_of(messages, protocol="cross-validation")
    tested = [fold.queries["session"].to_list() for fold in folds]
    assert sorted(number for fold in tested for number in fold) == list(range(40))
    for fold, held_out in zip(folds, tested, strict=True):
        assert not set(held_out) & set(fold.training["session"])
    summary, lines = replayed(messages, protocol="cross-validation")
    assert all(sorted(line["models"]["knn"]["tracks"]) == ["t2", "t3"] for line in lines)
    assert (summary.users, summary.models["knn"]["hr@10"]) == (40, 1)


def test_cross_validation_takes_a_logs_sessions_for_playlists():
    plays = [play for n in range(8) for play in session("ana", n, [0, 1, 2])]
    summary = replayed(plays, protocol="cross-validation")[0]
    assert (summary.queries, summary.models["knn"]["hr@1"]) == (8, 1)


def test_a_sample_spans_the_folds():
    folds = folds_of(listening(0, users=10), protocol="sliding-window", queries=30)
    assert (len(folds), sum(len(fold.queries) for fold in folds)) == (4, 30)


@pytest.mark.parametrize(
    ("protocol", "cause"),
    [("stream", "two different"), ("sliding-window", "9 sessions"), ("cross-validation", "last")],
)
def test_a_history_without_queries_says_what_it_lacks(protocol, cause):
    with pytest.raises(NothingToAsk, match=cause):
        folds_of(session("ana", 0, [1, 1]), protocol=protocol)


def test_friends_raise_the_hit_rate_where_listeners_take_up_their_favourites():
    """Each session of a follower ends with a track that only their friend has played, often."""
    messages = []
    for pair in range(6):
        follower, friend, first = f"follower{pair}", f"friend{pair}", 100 * (pair + 1)
        messages.append({"type": "follow", "user": follower, "friend": friend})
        for n in range(9):
            messages += session(follower, n, [pair, first + n])
            messages += session(friend, n, [*range(first, first + 9), 50 + pair])
    models = ["knn", "paper:knn=1,friends=0.3"]
    summary = replayed(messages, models, protocol="sliding-window")[0]
    assert summary.comparisons[models[1]]["hr@100"].significant
    assert [it["hr@100"] for it in summary.models.values()] == [0.5, 1]
