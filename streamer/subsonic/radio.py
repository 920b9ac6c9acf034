"""Answering a player's radio and "similar songs" buttons, as the server would."""

from typing import Any
from xml.etree import ElementTree

import msgspec

from streamer.subsonic.queues import Queues
from streamer.subsonic.server import ROOT, Login, Server
from topics.requests import Request

_SONIC = "sonicMatch"
# Each call, and the element that holds its songs.
CALLS = {
    "getSimilarSongs": "similarSongs",
    "getSimilarSongs2": "similarSongs2",
    "getSonicSimilarTracks": _SONIC,
}
_NAMESPACE = "http://subsonic.org/restapi"


async def answer(
    server: Server, queues: Queues, login: Login, name: str, item: str, count: int, is_json: bool
) -> bytes | None:
    """None if Segue has nothing. Each song is the server's own answer to this user."""

    async def as_xml(song: str) -> ElementTree.Element | None:
        root = ElementTree.fromstring(await server.fetch(login, "getSong", [("id", song)]))
        return root if root.get("status") == "ok" else None

    if not (seeds := await queues.seeds_of(login, item)):
        return None
    request = Request(recent=[*seeds], mode="radio", n=count)
    answers = list((await queues.songs_for(login, request, None if is_json else as_xml)).values())
    return (_json if is_json else _xml)(CALLS[name], answers) if answers else None


def _similarity(place: int, answers: list[Any]) -> float:
    """A queue has an order, and no distances."""
    return round(1 - place / len(answers), 4)


def _json(holder: str, answers: list[dict[str, Any]]) -> bytes:
    songs = [it.pop("song") for it in answers]
    matches = [{"entry": it, "similarity": _similarity(at, songs)} for at, it in enumerate(songs)]
    held = matches if holder == _SONIC else {"song": songs}
    return msgspec.json.encode({ROOT: answers[0] | {holder: held}})


def _xml(holder: str, answers: list[ElementTree.Element]) -> bytes:
    root = ElementTree.Element(ROOT, {"xmlns": _NAMESPACE, **answers[0].attrib})
    for place, (song, *_) in enumerate(answers):
        # Some players know the tags only without a prefix.
        for element in song.iter():
            element.tag = element.tag.rpartition("}")[2]
        if holder == _SONIC:
            song.tag = "entry"
            ElementTree.SubElement(root, holder, similarity=str(_similarity(place, answers)))
        elif not place:
            ElementTree.SubElement(root, holder)
        root[-1].append(song)
    return ElementTree.tostring(root, "utf-8", xml_declaration=True)
