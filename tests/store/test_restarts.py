"""Whatever happens between batches, the state is that of an undisturbed run."""

import itertools
import os
import shutil
import signal
import subprocess
import sys
import tempfile
from contextlib import closing, suppress
from pathlib import Path

from hypothesis import given, settings
from hypothesis import strategies as st

from scoring.engine import Engine
from state.steps import finish
from state.store.backup import restore_backup
from streamer.durable import DurableEngine
from tests.support.broker import ROOT
from tests.support.logs import checked, observed, random_messages
from topics.positions import LogPosition

EVENTS = ["nothing", "commit", "some of a checkpoint", "checkpoint", "restart", "crash", "restore"]


def undisturbed(messages):
    engine = Engine()
    engine.apply(checked(messages))
    return observed(engine)


def position_after(count):
    return LogPosition("plays", "id", {0: count})


def count_of(durable):
    return durable.position.offsets[0] if durable.position else 0


@settings(max_examples=12, deadline=None, derandomize=True, database=None)
@given(
    seed=st.integers(0, 10**6),
    script=st.lists(st.tuples(st.integers(1, 30), st.sampled_from(EVENTS)), min_size=3, max_size=9),
)
def test_a_restart_at_any_point_changes_no_answer(seed, script):
    messages = random_messages(seed, 30 * len(script))
    with tempfile.TemporaryDirectory() as scratch:
        folders = (Path(scratch, str(number)) for number in itertools.count())
        durable = DurableEngine(folder := next(folders), fed_by="kafka")
        done, checkpoint = 0, iter(())
        for size, event in script:
            durable.apply(checked(messages[done : done + size]), position_after(done + size))
            done += size
            if event == "commit":
                durable.commit()
            elif event.endswith("checkpoint"):
                finish(checkpoint)
                checkpoint = durable.checkpoint()
                finish(itertools.islice(checkpoint, None if event == "checkpoint" else size % 5))
            elif event != "nothing":
                if event == "crash":
                    # What a kill leaves: the files as they are, without the unsaved batches.
                    finish(checkpoint)
                    done = count_of(durable)
                    folder = copy_of(folder, next(folders))
                elif event == "restore":
                    finish(checkpoint)
                    finish(durable.backup(backup := next(folders)))
                    restore_backup(backup, folder := next(folders))
                durable.close()
                durable, checkpoint = DurableEngine(folder, fed_by="kafka"), iter(())
                assert count_of(durable) == done
        assert observed(durable.engine) == undisturbed(messages[:done])
        durable.close()
        with closing(DurableEngine(folder, read_only=True)) as reopened:
            assert observed(reopened.engine) == undisturbed(messages[:done])


def copy_of(folder, target):
    """RocksDB deletes unneeded files in the background, so one may vanish during the copy."""

    def copy(source, destination):
        with suppress(FileNotFoundError):
            shutil.copy(source, destination)

    return shutil.copytree(folder, target, copy_function=copy)


def write_until_killed(folder, steps):
    """Commit a batch between all steps of endless checkpoints, and die after `steps` of them."""
    import state.steps

    state.steps._STEP_SECONDS = 0
    messages = random_messages(7, 5000)
    durable = DurableEngine(folder, fed_by="kafka")
    done = count_of(durable)
    checkpoints = (step for _ in itertools.count() for step in durable.checkpoint())
    for _ in itertools.islice(checkpoints, steps):
        durable.apply(checked(messages[done : done + 3]), position_after(done := done + 3))
        durable.commit()
    print(done, flush=True)
    os.kill(os.getpid(), signal.SIGKILL)


def test_kill_9_in_a_checkpoint_loses_and_repeats_nothing(tmp_path):
    for steps in (20, 1, 150):
        command = [sys.executable, "-m", "tests.store.test_restarts", tmp_path, str(steps)]
        child = subprocess.run(command, capture_output=True, cwd=ROOT)
        assert child.returncode == -signal.SIGKILL, child.stderr
        acknowledged = int(child.stdout)
        with closing(DurableEngine(tmp_path, read_only=True)) as durable:
            assert count_of(durable) == acknowledged
            assert observed(durable.engine) == undisturbed(random_messages(7, acknowledged))


if __name__ == "__main__":
    write_until_killed(Path(sys.argv[1]), int(sys.argv[2]))
