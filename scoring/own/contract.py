"""The test that a model should pass before it is served."""

from collections.abc import Callable
from random import Random
from typing import Any, get_args

from scoring.engine import Engine
from scoring.lineup import Lineup
from scoring.own.adapter import OwnModel
from scoring.settings import EngineSettings
from state.facts.batch import batch_of
from topics.messages import Forget, Message, Play
from topics.requests import Mode, Recommendation
from topics.validation import check_request

_START, _DAY = 1_700_000_000, 86400
_REQUESTS: list[dict[str, Any]] = [
    {"user": "ana"},
    {"user": "ben", "n": 1000},
    {},
    {"user": "a stranger"},
    {"recent": ["3", "4"]},
    {"recent": ["unknown", {"artist": "Nobody", "title": "Nothing"}]},
    {"user": "ana", "recent": [{"track_id": "3", "skipped": True}]},
    {"user": "ana", "candidates": ["1", "2", "30", "unknown"]},
]


def _plays_of(user: str) -> list[Message]:
    """Every fifth track has no artist."""
    dice = Random(user)
    return [
        Play(
            user=user,
            played_at=_START + _DAY * (step // 8) + 200 * (step % 8),
            track_id=str(track := dice.randrange(40)),
            artist=f"Artist {track // 5}" if track % 5 else None,
            skipped=dice.random() < 0.2,
        )
        for step in range(80)
    ]


class _Trial:
    def __init__(self, model: OwnModel, log: list[Message]) -> None:
        settings = EngineSettings()
        self.engine = Engine(settings, lineup=Lineup(settings, {"own": model}))
        self.engine.apply(batch_of(log))

    def lists(self, step: int = 1) -> list[list[Recommendation]]:
        """For every request and mode, asked forwards or backwards."""
        usual = {"model": "own", "at": _START + 9 * _DAY + 1600}
        asked = [usual | it | {"mode": mode} for it in _REQUESTS for mode in get_args(Mode)]
        return [self.engine.recommend(check_request(it, 0)).tracks for it in asked[::step]][::step]


def check_model(make: Callable[[], OwnModel]) -> None:
    """Try a model's class on a small invented log, whose track ids are "0" to "39".

    Raises:
        ModelFailed: It raised, or gave something other than finite scores by id.
        AssertionError: Its lists depend on something other than the state and the request.
    """

    def require(holds: bool, fault: str) -> None:
        if not holds:
            raise AssertionError(f"the model {fault}")

    model, log = make(), [*_plays_of("ana"), *_plays_of("ben")]
    require(not hasattr(model, "learn"), "has `learn`, so it can be replayed but not served")
    _Trial(make(), []).lists()
    first = _Trial(model, log)
    expected = first.lists()
    require(_Trial(make(), log).lists() == expected, "gives other lists for the same log")
    require(first.lists(-1) == expected, "lets one request change a later answer")
    third = _plays_of("cleo")
    first.engine.apply(batch_of(third))
    is_current = first.lists() == _Trial(make(), log + third).lists()
    require(is_current, "keeps something that new plays leave out of date")
    first.engine.apply([Forget(user="cleo")])
    require(first.lists() == expected, "keeps something of a listener who is forgotten")
