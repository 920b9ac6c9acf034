"""What a listener's token may store, and how much."""

import time
from typing import Any
from urllib.parse import quote

import msgspec

from state.facts.batch import mention_of
from state.state import State
from streamer.settings import Quota
from streamer.worker.lookups import PastSize
from streamer.worker.publishing import Guard, Receipt
from streamer.worker.service import Service
from topics import limits
from topics.errors import InvalidMessage, SegueError
from topics.messages import (
    Ban,
    Forget,
    Love,
    Message,
    Play,
    PlayingNow,
    Playlist,
    Unfollow,
    Unmark,
    Verdict,
)
from topics.validation import check_message, decode_message

# A `track` or `tags` would change everyone's catalogue, and a `follow` shows a friend's taste.
_ALLOWED = (Play, PlayingNow, Playlist, Unfollow, Verdict, Forget)


class Forbidden(SegueError):
    code = "forbidden"


class OverQuota(SegueError):
    code = "over_quota"

    def __init__(self, limit: int, setting: str) -> None:
        super().__init__(
            f"nothing was stored: this would pass the listener's quota of {limit:,}"
            f" {setting.replace('_', ' ')}. An operator can raise quota.{setting}"
        )


def decode_for(user: str, data: bytes, now: float) -> Message:
    """The token stands in for a missing `user`, but a slip must not erase them."""
    try:
        return decode_message(data, now)
    except InvalidMessage as error:
        if "`user`" not in str(error) and "$.user" not in str(error):
            raise
        fields = msgspec.json.decode(data)
        if fields.get("user") is not None or fields.get("type") == "forget":
            raise
        return check_message(fields | {"user": user}, now)


def confined(user: str, message: Message) -> Message:
    """Refuse a message that reaches past this listener, and mark one that names tracks."""
    if not isinstance(message, _ALLOWED):
        raise Forbidden(f"a {message.__struct_config__.tag} message takes an operator's token")
    if message.user not in (None, user):
        raise Forbidden("a listener's token acts only for that listener")
    if isinstance(message, Playlist):
        if message.playlist_part is not None:
            raise Forbidden("a playlist in parts takes an operator's token")
        message.user, message.id = user, f"~{quote(user, safe='')}/{message.id}"
        if len(message.id) > limits.TEXT_LENGTH:
            raise InvalidMessage(f"id and user are over {limits.TEXT_LENGTH} characters")
    if isinstance(message, Play | Playlist):
        message.listener_sent_us = time.time_ns() // 1000
    return message


async def store_for(
    service: Service, user: str, messages: list[Message], guard: Guard = lambda: None
) -> Receipt:
    """Store `confined` messages, within the listener's quota."""
    # Until then it knows neither what the listener has stored, nor whether they are forgotten.
    service.backlog.check_caught_up()
    state, past = service.engine.state, 0
    if state.horizon and any(type(it) in (Play, Playlist) for it in messages):
        past = await service.answerer.look_up_anywhere(PastSize(), user, None)
    check_room(state, service.settings.quota, user, messages, past)
    return await service.publisher.publish(messages, guard)


def check_room(state: State, quota: Quota, user: str, messages: list[Message], past: int) -> None:
    """Refuse messages that would take a listener past their quota. They can always erase.

    `past` is how many of their plays have left the window.
    """
    if Forget in map(type, messages[:-1]):
        raise InvalidMessage("a forget ends this token, so it must be the last message")
    tables, people, owner = state.tables, state.people, state.people.ids.get(user)
    plays = playlists = names = 0
    if owner is not None:
        plays = tables.timeline.size(owner) + tables.resends.size(owner)
        playlists, names = people.playlist_count(owner), int(tables.users["names_added"][owner])
    plays += past
    notes = state.ledger.entries_of(user)
    lists: list[Any] = [it for it in messages if type(it) is Playlist]
    named: list[Any] = [it for it in messages if type(it) is Play]
    named += [track for it in lists for track in it.tracks]
    new_lists = {it.id for it in lists if it.tracks and it.id not in people.playlists}
    if named and plays + len(named) > quota.plays:
        raise OverQuota(quota.plays, "plays")
    if new_lists and playlists + len(new_lists) > quota.playlists:
        raise OverQuota(quota.playlists, "playlists")
    if notes > quota.plays and any(type(it) in (Playlist, Unfollow, Unmark) for it in messages):
        raise OverQuota(quota.plays, "plays")
    held, added = state.verdicts.count_with(
        user, [it for it in messages if isinstance(it, Love | Ban)]
    )
    if added and held + added > quota.loves_and_bans:
        raise OverQuota(quota.loves_and_bans, "loves_and_bans")
    if names + 2 * len(named) > quota.new_tracks:
        _, new = state.catalogue.spellings.find(list(set(map(mention_of, named))))
        new += len(
            {getattr(it, "source", None) for it in named} - {None} - people.source_ids.keys()
        )
        if new and names + new > quota.new_tracks:
            raise OverQuota(quota.new_tracks, "new_tracks")
