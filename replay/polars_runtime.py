"""Of its installed runtimes, polars takes the most compatible, whatever the processor can do."""

import os
from contextlib import suppress
from pathlib import Path

# What the fast one needs, as Linux names it. Lacking any, polars warns and then crashes.
_NEEDED = {"abm", "avx2", "bmi1", "bmi2", "fma", "movbe", "pclmulqdq"}


def prefer_fast_polars(cpuinfo: Path = Path("/proc/cpuinfo")) -> None:
    """Call it before polars is imported."""
    with suppress(OSError), cpuinfo.open() as lines:
        flags = next((line for line in lines if line.startswith("flags")), "")
        if _NEEDED.issubset(flags.split()):
            os.environ.setdefault("POLARS_PREFER_PKG", "32")
