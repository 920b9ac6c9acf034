import itertools
from contextlib import closing

import pytest

from scoring.engine import Engine
from state.steps import finish
from state.store.backup import restore_backup
from state.store.errors import StoreError
from state.store.schedule import Schedule
from state.store.snapshot import Snapshot
from streamer.durable import DurableEngine
from tests.support.logs import checked, observed, random_messages

MB = 1 << 20


@pytest.mark.parametrize(
    ("tail", "state", "age", "due"),
    [
        (MB, 0, 60, False),
        (9 * MB, 0, 60, True),
        (9 * MB, 100 * MB, 60, False),
        (21 * MB, 100 * MB, 60, True),
        (1, 100 * MB, 3601, True),
    ],
)
def test_a_checkpoint_is_due_by_the_tail_against_the_state_or_by_age(tail, state, age, due):
    schedule = Schedule()
    assert not schedule.is_due(state, age)
    schedule.note([], tail)
    assert schedule.is_due(state, age) == due


def test_the_disk_holds_one_copy_however_many_checkpoints_there_were(tmp_path):
    def size_after(checkpoints):
        with closing(DurableEngine(tmp_path)) as durable:
            for _ in range(checkpoints):
                durable.apply(checked(random_messages(3, 1000)[-300:]))
                finish(durable.checkpoint())
        return sum(path.stat().st_size for path in tmp_path.rglob("*.sst"))

    assert size_after(1) * 1.8 > size_after(6)


def test_a_backup_holds_its_moment_while_plays_and_a_checkpoint_go_on(tmp_path, monkeypatch):
    monkeypatch.setattr("state.steps._STEP_SECONDS", 0)
    with closing(DurableEngine(tmp_path / "live")) as durable:
        durable.apply(checked(random_messages(1, 300)))
        moments = []
        monkeypatch.setattr(
            "streamer.durable.Snapshot",
            lambda *how: moments.append(observed(durable.engine)) or Snapshot(*how),
        )
        both = itertools.zip_longest(durable.backup(tmp_path / "backup"), durable.checkpoint())
        for seed, _ in enumerate(both):
            durable.apply(checked(random_messages(seed, 2)))
        at_end = observed(durable.engine)
    assert moments[0] != at_end
    restore_backup(tmp_path / "backup", tmp_path / "restored")
    for name, expected in (("restored", moments[0]), ("live", at_end)):
        with closing(DurableEngine(tmp_path / name)) as durable:
            assert observed(durable.engine) == expected


def test_a_backup_that_closing_cut_short_fails_and_leaves_no_file(tmp_path, monkeypatch):
    monkeypatch.setattr("state.steps._STEP_SECONDS", 0)
    durable = DurableEngine(None)
    steps = durable.backup(tmp_path / "backup")
    next(steps)
    durable.close()
    with pytest.raises(StoreError, match="closed"):
        finish(steps)
    assert not list(tmp_path.iterdir())


def test_a_batch_that_broke_off_is_never_saved(tmp_path, monkeypatch):
    messages = random_messages(1, 50)
    with closing(DurableEngine(tmp_path)) as durable:
        durable.apply(checked(messages))
        durable.commit()
        before = observed(durable.engine)
        apply = Engine.applying

        def interrupted(engine, batch, *how):
            yield from apply(engine, batch[:1], *how)
            raise KeyboardInterrupt

        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(Engine, "applying", interrupted)
            durable.apply(checked(random_messages(2, 50)))
    with closing(DurableEngine(tmp_path)) as durable:
        assert observed(durable.engine) == before
