"""Who is calling, and what they may do."""

import logging
import re
import secrets
import time
from enum import IntEnum
from functools import lru_cache
from ipaddress import ip_address

from aiohttp import HttpVersion10, web
from msgspec import Struct
from multidict import istr

from streamer.tokens import TokenError, hash_of
from streamer.web.errors import Unauthorized, is_listenbrainz
from streamer.worker.listener_input import Forbidden
from streamer.worker.service import Service
from topics.client_errors import Unavailable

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
# The link that `serve` shows may end up in a log, so it does not work for long.
SIGN_IN_SECONDS = 3600
_EXTENSIONS = ("chrome-extension://", "moz-extension://", "safari-web-extension://")
_HOST_AND_PORT = re.compile(r"(?:\[(.+)\]|([^:]+))(?::\d+)?")


class Role(IntEnum):
    """An operator may do all that those before may. A listener and a scraper have their own."""

    # The Subsonic server judges the call, from whatever site it comes.
    SUBSONIC_USER = -1
    ANYONE = 0
    LISTENER = 1
    SCRAPER = 2
    OPERATOR = 3
    # Whoever can read the data folder, and so the token of this run.
    OWNER = 4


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
    """On loopback, a program on this machine is an operator until the first token is made."""

    def __init__(self, service: Service) -> None:
        settings = service.settings
        self._tokens, self._ledger = service.tokens, service.engine.state.ledger
        self._trust_local = is_loopback(settings.host) and not settings.require_tokens
        self._page_token = secrets.token_urlsafe(32)
        self._of_this_run = {
            hash_of(service.owner_token): OWNER,
            hash_of(self._page_token): OPERATOR,
        }
        self._code_hash = hash_of(service.sign_in_code)
        self._code_ends = time.monotonic() + SIGN_IN_SECONDS
        self._last_fault = ""
        if not self._trust_local and not self._tokens.path.exists():
            log.warning("HTTP needs tokens here, and there are none yet: `segue token` makes one")

    def sign_in(self, code: str) -> str:
        """An operator's token until the worker stops, for the code in the link that it showed."""
        if hash_of(code) != self._code_hash or time.monotonic() > self._code_ends:
            raise Unauthorized("that link has expired: `segue token --operator` makes a token")
        return self._page_token

    def admit(self, request: web.Request, needed: Role) -> Caller:
        if needed is Role.SUBSONIC_USER:
            return ANYONE
        if self._trust_local:
            self._refuse_foreign(request)
        if needed is Role.ANYONE:
            return ANYONE
        caller = self.identify(request)
        if caller is ANYONE:
            raise Unauthorized("a valid token is needed: `segue token` makes one")
        if caller.role is not needed and caller.role < max(needed, Role.OPERATOR):
            wanted = "the token in worker.json" if needed is Role.OWNER else "an operator's token"
            raise Forbidden(f"this takes {wanted}")
        return caller

    def identify(self, request: web.Request) -> Caller:
        header = request.headers.get(_AUTHORIZATION)
        if header is None:
            # The file outlasts its last token, or a listener could become an operator by leaving.
            is_local = self._trust_local and not _is_relayed(request)
            return OPERATOR if is_local and not self._tokens.exists() else ANYONE
        scheme, _, token = header.partition(" ")
        return self.holder_of(token.strip()) if scheme.lower() in ("bearer", "token") else ANYONE

    def holder_of(self, token: str) -> Caller:
        # Only hashes are compared, so the time taken says nothing of a token.
        hashed = hash_of(token)
        if hashed in self._of_this_run:
            return self._of_this_run[hashed]
        try:
            grant = self._tokens.grants().get(hashed)
        except TokenError as error:
            if str(error) != self._last_fault:
                self._last_fault = str(error)
                log.error("%s", error)
            raise Unavailable("the token file cannot be read: see the worker's log") from None
        if grant is None or grant.has_ended(self._ledger):
            return ANYONE
        if grant.metrics_only:
            return Caller(Role.SCRAPER)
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
        if not (origin.startswith(_EXTENSIONS) and is_listenbrainz(request.path)):
            raise Forbidden("foreign Origin header: other sites' pages may not call this service")
