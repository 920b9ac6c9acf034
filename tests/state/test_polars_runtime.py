import os

import pytest

from replay.polars_runtime import prefer_fast_polars

OLD = "model name\t: invented\nflags\t\t: sse4_2 popcnt movbe pclmulqdq"
NEW = OLD + " avx avx2 fma bmi1 bmi2 abm\n"


@pytest.mark.parametrize(
    ("cpuinfo", "chosen", "preferred"),
    [(NEW, None, "32"), (NEW, "compat", "compat"), (OLD, None, None), (None, None, None)],
)
def test_the_fast_runtime_is_preferred_only_where_it_runs(
    tmp_path, monkeypatch, cpuinfo, chosen, preferred
):
    monkeypatch.setattr(os, "environ", {"POLARS_PREFER_PKG": chosen} if chosen else {})
    if cpuinfo:
        (tmp_path / "cpuinfo").write_text(cpuinfo)
    prefer_fast_polars(tmp_path / "cpuinfo")
    assert os.environ.get("POLARS_PREFER_PKG") == preferred
