import sys
import time
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from streamer.cli import options
from streamer.cli.name_lookup import UnknownName, listener_meant, track_named
from streamer.cli.output import plain, print_json, print_table, say
from streamer.cli.targets import open_target
from topics.errors import SegueError

if TYPE_CHECKING:
    from streamer.cli.targets.interface import QueryableTarget
    from topics.requests import Recommendation

_NAME = 'As "Artist - Title", "Artist" or "id:ID". Repeat it for several.'
_SUFFIXES = {".m3u": "m3u", ".m3u8": "m3u", ".csv": "csv"}


class Format(StrEnum):
    table = "table"
    m3u = "m3u"
    csv = "csv"


def recommend(
    data: options.Data = None,
    broker: options.Broker = None,
    url: options.Url = None,
    token: options.Token = None,
    user: Annotated[str | None, Option(metavar="NAME", help="Whose list it is.")] = None,
    n: Annotated[int, Option("-n", metavar="N", help="How many tracks.")] = 20,
    model: Annotated[str | None, Option(metavar="M", help="hybrid by default.")] = None,
    mode: Annotated[
        str | None, Option("--mode", metavar="MODE", help="next (default), radio or discover.")
    ] = None,
    seed: Annotated[list[str] | None, Option(metavar="NAME", help=f"Start here. {_NAME}")] = None,
    exclude: Annotated[list[str] | None, Option(metavar="NAME", help=f"Leave out. {_NAME}")] = None,
    candidate: Annotated[
        list[str] | None, Option(metavar="NAME", help=f"Rank only these. {_NAME}")
    ] = None,
    tag: Annotated[
        list[str] | None, Option("--tag", metavar="TAG", help="Only tracks with one of these tags.")
    ] = None,
    without_tag: Annotated[
        list[str] | None, Option(metavar="TAG", help="No track with any of these tags.")
    ] = None,
    boost: Annotated[
        list[str] | None,
        Option(metavar="NAME=FACTOR", help='Multiply the score of a NAME, or of "tag:TAG".'),
    ] = None,
    max_per_artist: Annotated[
        int | None, Option(metavar="N", help="The most tracks by one artist.")
    ] = None,
    variant: Annotated[
        str | None, Option(metavar="NAME", help="In place of the listener's own.")
    ] = None,
    region: Annotated[str | None, Option(metavar="CODE", help="Where the listener is.")] = None,
    at: Annotated[str | None, Option(metavar="TIME", help="Unix seconds or ISO 8601.")] = None,
    weights: Annotated[
        list[str] | None, Option(metavar="SIGNAL=W,...", help="For the paper model.")
    ] = None,
    explain: Annotated[bool, Option("--explain", help="Give each track's reasons.")] = False,
    layout: Annotated[Format | None, Option("--format", help="table by default.")] = None,
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="FILE", help="Write an .m3u or .csv file.")
    ] = None,
    config: options.Config = None,
    json: options.Json = False,
) -> None:
    """Recommend the next tracks."""
    from streamer.cli.targets.interface import QueryableTarget
    from topics.validation import check_request

    if json and (layout or output):
        raise SegueError("--json goes with neither --format nor --output")
    if output is not None:
        layout = layout or Format(_SUFFIXES.get(output.suffix.lower(), "table"))
        if layout is Format.table:
            raise SegueError("--output takes a name ending in .m3u or .csv, or --format m3u or csv")
    fields: dict[str, Any] = {
        "n": n,
        "model": model,
        "mode": mode,
        "variant": variant,
        "tags": tag,
        "without_tags": without_tag,
        "max_per_artist": max_per_artist,
        "only": "located" if layout is Format.m3u else None,
        "region": region,
        "at": int(at) if at and at.isdecimal() and len(at) < 20 else at,
        "weights": _weights(weights),
        "explain": explain,
    }
    check_request(fields | {"user": user}, time.time())  # before a large store is loaded
    with open_target("read", config, data, url, token, broker) as target:
        queryable = target if isinstance(target, QueryableTarget) else None
        fields["recent"] = [track_named(text, queryable) for text in seed] if seed else None
        fields["exclude"] = _known(exclude, "exclude", queryable)
        fields["candidates"] = _known(candidate, "rank", queryable)
        fields["boost"] = [_boost(text, queryable) for text in boost] if boost else None
        fields["user"] = listener_meant(user, queryable)
        reply = target.recommend(check_request(fields, time.time()))
    for name in reply.unmatched or ():
        label = " - ".join(filter(None, (name.artist, name.title))) or f"id:{name.track_id}"
        say(f'"{label}" matches no track or artist, so it has no part in the list.')
    if json:
        print_json(reply)
    elif layout in (Format.m3u, Format.csv):
        _write(reply.tracks, layout, output)
    else:
        _show(reply.tracks, explain)


def _weights(given: list[str] | None) -> dict[str, float] | None:
    pairs = options.pairs_of(given, "--weights")
    try:
        return {signal: float(weight) for signal, weight in pairs.items()} or None
    except ValueError:
        raise SegueError("--weights takes numbers, as in knn=0.7,repetition=0.3") from None


def _boost(text: str, queryable: QueryableTarget | None) -> dict[str, Any]:
    name, _, number = text.rpartition("=")
    try:
        factor = float(number)
    except ValueError:
        raise SegueError('--boost takes NAME=FACTOR, as in "tag:jazz=2"') from None
    is_tag = name.startswith("tag:")
    return {"factor": factor, **({"tag": name[4:]} if is_tag else track_named(name, queryable))}


def _known(
    texts: list[str] | None, verb: str, queryable: QueryableTarget | None
) -> list[dict[str, str]] | None:
    names = []
    for text in texts or ():
        try:
            names.append(track_named(text, queryable))
        except UnknownName as problem:
            say(f"Nothing to {verb}: {problem}")
    return names if texts else None


def _write(tracks: list[Recommendation], layout: Format | None, path: Path | None) -> None:
    from replay.writing import to_csv, to_m3u

    text = to_m3u(tracks) if layout is Format.m3u else to_csv(tracks)
    if path is not None:
        path.write_text(text, encoding="utf-8")
        say(f"Wrote {len(tracks):,} tracks to {path}.")
    elif sys.stdout.isatty():
        print(*map(plain, text.splitlines()), sep="\n")
    else:
        sys.stdout.buffer.write(text.encode())
    if layout is Format.m3u and not tracks:
        say("An M3U takes only tracks with a file or URL: `segue import --library` gives yours.")


def _show(tracks: list[Recommendation], explain: bool) -> None:
    if not tracks:
        say("There is no track to recommend.")
        return
    print_table(
        ["#", "Artist", "Title", "Score", *["Why"] * explain],
        (
            [rank, track.artist, track.title or track.track_id, f"{track.score:.3g}"]
            + ["; ".join(track.reasons or [])] * explain
            for rank, track in enumerate(tracks, 1)
        ),
    )
