"""Mistakes that would corrupt memory, or run stale code, are errors instead."""

import gc
import os
import subprocess
import sys
from pathlib import Path
from textwrap import dedent

import numpy as np
import pytest
from numba.core.errors import TypingError

from scoring.engine import Engine
from scoring.settings import EngineSettings
from state.errors import DamagedSnapshot
from state.hashing import mix
from state.kernel import (
    Column,
    KernelArrays,
    Record,
    add_to,
    dot,
    f4,
    i4,
    kernel,
    splice,
    write_logs,
    zeros,
)
from tests.support.engines import START, engine_of, feed, session
from tests.support.worker import environment


@pytest.fixture
def engine():
    return engine_of(session("ana", START, "a1 b1 a2"))


def test_python_cannot_call_a_routine():
    @kernel
    def mixed():
        return mix(1, 2)

    assert mixed() > 0
    with pytest.raises(TypeError, match="mix is a @routine"):
        mix(1, 2)


def test_a_snapshot_inside_a_snapshot_is_refused_and_harms_neither(engine):
    before = engine.digest()
    with engine.snapshot() as outer:
        with pytest.raises(RuntimeError, match="a snapshot already"):
            engine.snapshot()
        feed(engine, [{"type": "forget", "user": "ana"}])
        assert Engine.restore(EngineSettings(), outer).digest() == before
    with engine.snapshot() as later:
        outer.__exit__()
        assert Engine.restore(EngineSettings(), later).digest() == engine.digest()


def test_a_closed_snapshot_cannot_be_read(engine):
    with engine.snapshot() as snapshot:
        timeline = snapshot.contents.tables["timeline"]
    for read in (lambda: list(snapshot), timeline.joined):
        with pytest.raises(ValueError, match="closed"):
            read()


def test_a_snapshot_that_lacks_any_table_or_any_byte_is_refused(engine):
    with engine.snapshot() as snapshot:
        header, *blocks = snapshot
    for table in dict.fromkeys(key.partition("/")[0] for key, _ in blocks):
        others = [it for it in blocks if it[0].partition("/")[0] != table]
        with pytest.raises(DamagedSnapshot, match=f"lacks the table {table}"):
            Engine.restore(EngineSettings(), [header, *others])
    for at, (key, block) in enumerate(blocks):
        if block:
            with pytest.raises(DamagedSnapshot):
                cut = [*blocks[:at], (key, block[:-1]), *blocks[at + 1 :]]
                Engine.restore(EngineSettings(), [header, *cut])


def test_python_cannot_reach_a_row_s_memory(engine):
    timeline = engine.state.tables.timeline
    timeline[0]["time"] = 0
    assert timeline.last(0, 2)["time"].tolist() == [START + 200, START + 400]
    with pytest.raises(ValueError, match="read-only"):
        timeline.sizes[0] = 1000
    with pytest.raises(IndexError):
        timeline[1]


@pytest.mark.parametrize(
    "row, start, stop", [(1, 0, 0), (-1, 0, 0), (0, 2, 4), (0, 2, 1), (0, -1, 0)]
)
def test_a_splice_outside_a_row_is_refused(engine, row, start, stop):
    with pytest.raises(IndexError):
        splice_timeline(engine.state.tables, row, start, stop)


@kernel
def splice_timeline(tables, row, start, stop):
    splice(tables.timeline, row, start, stop, 1)


def floats(count):
    return type("Floats", (Record,), {"__annotations__": {f"f{n}": f4 for n in range(count)}})


@kernel
def sum_and_logs(records, logs, start):
    add_to(records[0], records[1])
    write_logs(logs, start, records[0], 1.0)
    return dot(records[0], records[1])


@pytest.mark.parametrize("count", [1, 17])
def test_lanes_fit_a_record_of_any_size_and_stop_at_its_end(count):
    values = np.arange(3 * count, dtype=np.float32)
    first, second, third = values.reshape(3, count).copy()
    logs = zeros(count + 2, f4)
    assert sum_and_logs(values.view(floats(count)), logs, 1) == (first + second) @ second
    assert values.tolist() == [*(first + second), *second, *third]
    assert logs == pytest.approx([0, *np.log2(1 + first + second), 0], abs=0.09)
    for start in (-1, 3):
        with pytest.raises(IndexError):
            sum_and_logs(values.view(floats(count)), logs, start)


def test_lanes_refuse_records_of_other_numbers():
    with pytest.raises(TypingError, match="all f4"):
        sum_and_logs(np.zeros(2, [("count", "i4")]), zeros(4, f4), 0)


MODULES = {
    "constants.py": "FIRST = 1\nSECOND = 10",
    "helpers.py": """
        import numpy as np
        from state.kernel import routine

        TABLE = np.array([100])

        @routine
        def looked_up():
            return TABLE[0] + 1000
    """,
    "layout.py": """
        from state.kernel import Column, KernelArrays, i8

        class Group(KernelArrays):
            mine = Column(i8, per="one")
            other = Column(i8, per="one")
    """,
}
PROGRAM = """
import mine.constants
from mine import helpers
from mine.constants import SECOND
from mine.layout import Group
from state.kernel import kernel

@kernel
def total(group):
    return mine.constants.FIRST + SECOND + helpers.looked_up() + group.mine[0]

group = Group()
group.mine[0] = 10000
print(total(group))
"""


def test_a_kernel_outside_the_package_is_cached_until_anything_it_uses_changes(tmp_path):
    (package := tmp_path / "mine").mkdir()
    for name, text in MODULES.items():
        (package / name).write_text(dedent(text))
    variables = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path), "PYTHONDONTWRITEBYTECODE": "1"}
    variables["PYTHONPATH"] = str(Path(__file__).parents[2])

    def run():
        command = [sys.executable, "-c", PROGRAM]
        done = subprocess.run(command, cwd=tmp_path, env=variables, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return int(done.stdout), "Compiling" in done.stderr

    assert [run(), run()] == [(11111, True), (11111, False)]
    for name, old, new, total in [
        ("constants.py", "FIRST = 1", "FIRST = 2", 11112),
        ("constants.py", "SECOND = 10", "SECOND = 20", 11122),
        ("helpers.py", "[100]", "[200]", 11222),
        ("helpers.py", "+ 1000", "+ 2000", 12222),
        ("layout.py", "    mine =", '    first = Column(i8, per="one")\n    mine =', 12222),
    ]:
        (package / name).write_text((package / name).read_text().replace(old, new))
        assert run() == (total, True)


def test_collecting_tables_loads_no_kernel():
    """The collector may run while another kernel is being loaded, and LLVM would abort."""
    code = """if True:
        from state.runtime.memory import free
        from state.settings import TableSettings
        from state.state import State
        import gc
        gc.disable()
        state = State(TableSettings())
        loaded = list(free.signatures)
        del state
        gc.collect()
        assert loaded and free.signatures == loaded
    """
    subprocess.run([sys.executable, "-c", code], env=environment(), check=True)


def test_a_group_of_another_layout_is_never_taken_for_one_that_was_freed():
    @kernel
    def first_of(group):
        return group.values[0]

    for item, value in ((f4, 0.5), (i4, 7), (f4, 1.5)):
        group = type("Group", (KernelArrays,), {"values": Column(item, per="one")})()
        group.values[0] = value
        assert first_of(group) == value
        del group
        gc.collect()


def test_cached_kernels_load_without_what_only_compiling_needs():
    program = (
        "import sys; from scoring.engine import Engine; Engine().warm();"
        " exit('scipy.linalg' in sys.modules)"
    )
    Engine().warm()
    assert subprocess.run([sys.executable, "-c", program], env=environment()).returncode == 0
