"""Who is calling, and what they may do."""

import logging
import re
from enum import IntEnum
from functools import lru_cache
from ipaddress import ip_address
from urllib.parse import quote

from aiohttp import HttpVersion10, web
from msgspec import Struct
from multidict import istr

from streamer.tokens import TokenError, TokenFile, hash_of
from streamer.web.errors import LISTENBRAINZ_PREFIX, Forbidden, Unauthorized
from topics import limits
from topics.client_errors import Unavailable
from topics.errors import InvalidMessage
from topics.messages import Follow, Message, Playlist, Tagging, Track

log = logging.getLogger("segue")

_HOST, _ORIGIN, _AUTHORIZATION = istr("Host"), istr("Origin"), istr("Authorization")
_FETCH_SITE = istr("Sec-Fetch-Site")
_PROXY_HEADERS = [
    istr(name)
    for name in (
        "Forwarded",
        "Via",
        "X-Real-IP",
        "X-Forwarded-For",
        "X-Forwarded-Host",
        "X-Forwarded-Proto",
    )
]
_EXTENSIONS = ("chrome-extension://", "moz-extension://", "safari-web-extension://")
_HOST_AND_PORT = re.compile(r"(?:\[(.+)\]|([^:]+))(?::\d+)?")


class Role(IntEnum):
    """Each may do all that the ones before it may."""

    ANYONE = 0
    LISTENER = 1
    OPERATOR = 2
    # Whoever can read the data folder, and so the token of this run.
    OWNER = 3


class Caller(Struct, frozen=True, gc=False):
    """`user` is set for a listener's token alone."""

    role: Role
    user: str | None = None

    def own(self, user: str | int | None) -> str | None:
        """The user that a call is about. A listener who names nobody means themselves."""
        if user is None:
            return self.user
        if self.user is not None and str(user) != self.user:
            raise Forbidden("a listener's token acts only for that listener")
        return str(user)

    def confine(self, message: Message) -> Message:
        """Refuse a message that reaches past this listener, and keep their playlists apart."""
        if self.user is None:
            return message
        if isinstance(message, Track | Tagging):
            raise Forbidden("the catalogue is everyone's: changing it takes an operator's token")
        if isinstance(message, Follow):
            raise Forbidden("following shows a friend's taste: it takes an operator's token")
        self.own(message.user)
        if isinstance(message, Playlist):
            message.user = self.user
            message.id = f"~{quote(self.user, safe='')}/{message.id}"
            if len(message.id) > limits.TEXT_LENGTH:
                raise InvalidMessage(f"id and user are over {limits.TEXT_LENGTH} characters")
        return message


ANYONE, OPERATOR, OWNER = Caller(Role.ANYONE), Caller(Role.OPERATOR), Caller(Role.OWNER)


def is_loopback(name: str) -> bool:
    try:
        return name.lower() == "localhost" or ip_address(name).is_loopback
    except ValueError:
        return False


@lru_cache(maxsize=64)
def _names_loopback(host_header: str) -> bool:
    match = _HOST_AND_PORT.fullmatch(host_header)
    return match is not None and is_loopback(match[1] or match[2])


def _is_relayed(request: web.Request) -> bool:
    """Whether a proxy passed it on, or a browser sent it for another site, as for an image."""
    headers = request.headers
    return (
        any(map(headers.__contains__, _PROXY_HEADERS))
        or headers.get(_FETCH_SITE) in ("cross-site", "same-site")
        # A bare nginx proxy_pass adds no header, but speaks HTTP/1.0 and asks to close.
        or (request.version == HttpVersion10 and headers.get("Connection") == "close")
    )


class Gate:
    """With `trust_local`, a program on this machine is an operator without a token."""

    def __init__(self, tokens: TokenFile, owner_token: str, trust_local: bool) -> None:
        self._tokens = tokens
        self._owner_hash = hash_of(owner_token)
        self._trust_local = trust_local
        self._last_fault = ""

    def admit(self, request: web.Request, needed: Role) -> Caller:
        if self._trust_local:
            self._refuse_foreign(request)
        if needed is Role.ANYONE:
            return ANYONE
        caller = self.identify(request)
        if caller is ANYONE:
            raise Unauthorized("a valid token is needed: `segue token` makes one")
        if caller.role < needed:
            wanted = "the token in worker.json" if needed is Role.OWNER else "an operator's token"
            raise Forbidden(f"this takes {wanted}")
        return caller

    def identify(self, request: web.Request) -> Caller:
        header = request.headers.get(_AUTHORIZATION)
        if header is None:
            return OPERATOR if self._trust_local and not _is_relayed(request) else ANYONE
        scheme, _, token = header.partition(" ")
        return self.holder_of(token.strip()) if scheme.lower() in ("bearer", "token") else ANYONE

    def holder_of(self, token: str) -> Caller:
        # Only hashes are compared, so the time taken says nothing of a token.
        hashed = hash_of(token)
        if hashed == self._owner_hash:
            return OWNER
        try:
            grant = self._tokens.grants().get(hashed)
        except TokenError as error:
            if str(error) != self._last_fault:
                self._last_fault = str(error)
                log.error("%s", error)
            raise Unavailable("the token file cannot be read: see the worker's log") from None
        if grant is None:
            return ANYONE
        return OPERATOR if grant.user is None else Caller(Role.LISTENER, grant.user)

    @staticmethod
    def _refuse_foreign(request: web.Request) -> None:
        """Keep out web pages, which can reach loopback directly or by rebinding their name."""
        host = request.headers.get(_HOST, "localhost")
        if not _names_loopback(host):
            raise Forbidden("foreign Host header: behind a proxy, serve with --require-tokens")
        origin = request.headers.get(_ORIGIN)
        if origin is None or origin == f"http://{host}":
            return
        # Web Scrobbler is a browser extension, and these routes always take a token.
        if not (origin.startswith(_EXTENSIONS) and request.path.startswith(LISTENBRAINZ_PREFIX)):
            raise Forbidden("foreign Origin header: other sites' pages may not call this service")
