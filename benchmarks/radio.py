"""Real listeners' radio in a closed loop: `python -m benchmarks.radio LOG TAGS`."""

import random
import time
from collections import Counter
from itertools import groupby, pairwise
from math import hypot
from pathlib import Path
from statistics import fmean
from typing import Annotated

import typer

from replay.reading import ReadOptions, read_history
from scoring.engine import Engine
from state.facts.batch import batch_of
from state.facts.names import fold, song_of
from topics.messages import Play, Tagging
from topics.requests import Recommendation, Request

LISTENERS = 100
SEEDS = 3
TRACKS = 200
QUEUE = 10
TRACK_SECONDS = 240
# How many tracks make the start, and the end.
ENDS = 20

Tags = dict[str, dict[str, float]]


def listen(
    engine: Engine, user: str, mode: str, start: int
) -> tuple[list[Recommendation], list[Recommendation]]:
    """The user plays their last tracks again, and then whatever they are given."""
    profile = engine.profile(user)
    assert profile
    seeds = profile.recent[-SEEDS:]
    played: list[Recommendation] = []
    queue = seeds
    while queue and len(played) < len(seeds) + TRACKS:
        plays = [
            Play(
                user=user,
                played_at=start + TRACK_SECONDS * at,
                track_id=it.track_id,
                autoplay=bool(played),
            )
            for at, it in enumerate(queue, len(played))
        ]
        engine.apply(batch_of(plays))
        played += queue
        # `next` is a ranking, so only its first track is meant to be played.
        request = (
            Request(user=user, n=QUEUE, mode="radio")
            if mode == "radio"
            else Request(user=user, n=1)
        )
        request.at = plays[-1].played_at
        queue = engine.recommend(request).tracks
    return seeds, played[len(seeds) :]


def tag_cosine(
    first: list[Recommendation], second: list[Recommendation], tags: Tags
) -> float | None:
    """The mean cosine of each of `second` with the mean tags of `first`, where there are tags."""
    mean: Counter[str] = Counter()
    for track in first:
        mean.update(tags.get(fold(track.artist or ""), {}))
    tagged = [it for track in second if (it := tags.get(fold(track.artist or "")))]
    if not mean or not tagged:
        return None
    return fmean(sum(mean[tag] * it[tag] for tag in it) for it in tagged) / hypot(*mean.values())


def figures(
    seeds: list[Recommendation], tracks: list[Recommendation], tags: Tags
) -> dict[str, float | None]:
    artists = [fold(track.artist or track.track_id) for track in tracks]
    songs = {
        (artist, song_of(fold(it.title or it.track_id)))
        for artist, it in zip(artists, tracks, strict=True)
    }
    seed_artists = {fold(seed.artist or "") for seed in seeds}
    others = [it for artist, it in zip(artists, tracks, strict=True) if artist not in seed_artists]
    return {
        "tracks": len(tracks),
        "repeated songs": len(tracks) - len(songs),
        "same artist twice running": sum(a == b for a, b in pairwise(artists)),
        "longest run of an artist": max(len(list(run)) for _, run in groupby(artists)),
        "artists": len(set(artists)),
        "tag similarity, start": tag_cosine(seeds, tracks[:ENDS], tags),
        "tag similarity, end": tag_cosine(seeds, tracks[-ENDS:], tags),
        "tag similarity, other artists": tag_cosine(seeds, others, tags),
    }


def main(
    log: Path,
    tags: Path,
    learn_tags: Annotated[bool, typer.Option(help="Else the tags only measure.")] = False,
) -> None:
    history, tagging = (read_history([path], ReadOptions(), time.time()) for path in (log, tags))
    vectors: Tags = {}
    for fact in tagging.facts:
        if isinstance(fact, Tagging) and isinstance(fact.tags, dict):
            length = hypot(*fact.tags.values())
            vectors[fold(fact.artist or "")] = {tag: n / length for tag, n in fact.tags.items()}
    history.facts += tagging.facts if learn_tags else []
    start = int(history.plays.rows["played_at"].max()) + 7 * 86400
    for mode in ("radio", "next"):
        engine = Engine()
        for batch in history.batches(500_000):
            engine.apply(batch)
        users = engine.listeners(n=1_000_000)
        users = random.Random(0).sample(users, min(LISTENERS, len(users)))
        loops = [listen(engine, user, mode, start) for user in users]
        rows = [figures(seeds, tracks, vectors) for seeds, tracks in loops]
        print(f"mode={mode}, means over {len(rows)} listeners")
        for name in rows[0]:
            values = [value for row in rows if (value := row[name]) is not None]
            print(f"  {name}: {fmean(values):.3f}" if values else f"  {name}: no tags")
        chance = (tag_cosine(a[0], b[1], vectors) for a, b in pairwise(loops))
        mean = fmean([it for it in chance if it is not None] or [0])
        print(f"  tag similarity to another listener's seeds: {mean:.3f}")


if __name__ == "__main__":
    typer.run(main)
