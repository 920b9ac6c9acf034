"""Measure speed, memory and disk on a log, each beside its yardstick and its target."""

import argparse
import json
import sys
import time
import traceback
from collections.abc import Callable, Iterator
from pathlib import Path

import msgspec

from benchmarks import answering, memory, messaging, other_paths, serenade, stalls, storing, tiers
from benchmarks.bridging import bridge
from benchmarks.cluster import cluster, passed_on
from benchmarks.figures import Figure
from benchmarks.migrating import migration
from benchmarks.split import read_log, split_log
from benchmarks.subsonic import subsonic
from benchmarks.workbench import Workbench
from scoring.engine import Engine
from topics.errors import SegueError

Row = Callable[[Workbench], Iterator[Figure]]
# Those that stand beside Serenade come first, soon after its own timing.
MAIN: dict[str, Row] = {
    "hybrid": answering.hybrid,
    "knn": answering.knn,
    "http": answering.http,
    "modes": answering.modes,
    "restart": storing.restart,
    "size": storing.size,
    "replay": answering.replay,
    "import": storing.import_,
    "ingest": storing.ingest,
    "kafka": messaging.kafka,
    "freshness": messaging.freshness,
    "passed-on": passed_on,
    "scale": storing.scale,
}
OTHER: dict[str, Row] = {
    "models": other_paths.models,
    "requests": other_paths.requests,
    "cores": other_paths.cores,
    "changes": other_paths.changes,
    "crowding": stalls.crowding,
    "edits": stalls.edits,
    "holdups": stalls.holdups,
    "page": other_paths.page,
    "formats": other_paths.formats,
    "subsonic": subsonic,
    "bridge": bridge,
    "commands": other_paths.commands,
    "other-data": other_paths.other_data,
    "first-run": other_paths.first_run,
}
TIERS: dict[str, Row] = {
    "window": tiers.window,
    "cache": tiers.cache,
    "history": tiers.history,
    "cold-ingest": tiers.cold_ingest,
    "footprint": memory.footprint,
    "cluster": cluster,
}
ROWS = MAIN | OTHER | TIERS | {"peak": memory.peak, "migration": migration}
GROUPS = {
    "main": list(MAIN),
    "other": list(OTHER),
    "tiers": list(TIERS),
    "all": [*MAIN, *OTHER, *TIERS],
}
HEADINGS = ["Row", "What", "Segue", "Yardstick", "Ratio", "Target", ""]


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    add = parser.add_argument
    add("log", type=Path, help="a log of plays, in any layout that `segue import` reads")
    add(
        "rows",
        nargs="*",
        help=f"main (the default): {', '.join(MAIN)}; other: {', '.join(OTHER)};"
        f" tiers: {', '.join(TIERS)}; all of those; peak; or migration",
    )
    add("--plays", type=int, metavar="N", help="a quick run on the last N training plays")
    add("--seconds", type=float, default=10, help="the length of each load; 10 by default")
    add("--also", type=Path, action="append", default=[], metavar="FILE", help="for other-data")
    add("--enlarged", type=Path, action="append", default=[], metavar="FILE", help="for peak")
    add("--old-store", type=Path, metavar="DIR", help="the log in format 1, for migration")
    add("--export", type=Path, metavar="DIR", help="write the split for Serenade, and stop")
    add("--serenade", type=Path, metavar="FILE", help="Serenade's timings on that split")
    add("--json", action="store_true", help="print JSON in place of a Markdown table")
    options = parser.parse_intermixed_args()
    options.rows = [row for name in options.rows or ["main"] for row in GROUPS.get(name, [name])]
    for name in set(options.rows) - set(ROWS):
        parser.error(f"there is no row called {name}")
    if options.seconds <= 0 or (options.plays is not None and options.plays < 1):
        parser.error("--seconds and --plays must be above 0")
    return options


def _measure(bench: Workbench, rows: list[str]) -> tuple[list[tuple[str, Figure]], list[str]]:
    """The figures, and the rows that failed. One failure does not waste a long run."""
    figures, failed = [], []
    for name in dict.fromkeys(rows):
        start = time.monotonic()
        try:
            for figure in ROWS[name](bench):
                figures.append((name, figure))
                print(name, *filter(None, figure.cells()), sep=" | ", file=sys.stderr)
        except Exception as problem:
            failed.append(name)
            cause = problem if isinstance(problem, SegueError) else traceback.format_exc()
            print(f"{name} failed: {cause}", file=sys.stderr)
        print(f"{name} took {time.monotonic() - start:.0f} s", file=sys.stderr)
    return figures, failed


def main() -> int:
    options = _options()
    split = split_log(read_log(options.log), options.plays)
    if options.export:
        serenade.export(split, options.export)
        return 0
    timings = serenade.read_timings(options.serenade, split) if options.serenade else None
    Engine().warm()
    with Workbench(split, timings, options.seconds, options.also, options.enlarged) as bench:
        bench.old_store = options.old_store and (options.old_store, options.log)
        figures, failed = _measure(bench, options.rows)
    if options.json:
        listed = [
            {"row": name, **msgspec.to_builtins(figure), "ratio": figure.ratio, "met": figure.met}
            for name, figure in figures
        ]
        print(json.dumps({"plays": bench.plays, "figures": listed, "failed": failed}, indent=1))
    else:
        print(f"{options.log.name}: {bench.plays:,} plays, {len(split.queries):,} queries\n")
        for cells in [HEADINGS, ["---"] * len(HEADINGS), *([n, *f.cells()] for n, f in figures)]:
            print("|", " | ".join(cells), "|")
    return int(bool(failed))


if __name__ == "__main__":
    try:
        sys.exit(main())
    except SegueError as error:
        sys.exit(f"benchmarks: {error}")
