"""Calls to the one Subsonic server. Their addresses hold passwords, so no error quotes one."""

from collections.abc import Iterable
from typing import Any

import aiohttp
import msgspec
from msgspec import Struct
from yarl import URL

from topics.client_errors import Unavailable
from topics.errors import SegueError

Pairs = Iterable[tuple[str, str]]
ROOT = "subsonic-response"
WRONG_LOGIN = 40
_OWN_CALLS = aiohttp.ClientTimeout(total=60)


class Refused(SegueError):
    code = "subsonic_refused"

    def __init__(self, call: str, number: object) -> None:
        cause = "that name and password" if number == WRONG_LOGIN else f"{call} (error {number})"
        super().__init__(f"the Subsonic server refused {cause}")
        self.number = number


def unreachable(problem: Exception) -> Unavailable:
    return Unavailable(f"the Subsonic server does not answer ({type(problem).__name__})")


class Login(Struct, frozen=True):
    """It lasts no longer than the work for the call that brought it."""

    user: str
    # With `u`, the parameters that prove it, and those that name the player.
    parameters: dict[str, str]

    @classmethod
    def of(cls, user: str, password: str) -> Login:
        secret = f"enc:{password.encode(errors='replace').hex()}"
        return cls(user, {"u": user, "p": secret, "v": "1.16.1", "c": "Segue"})

    def __repr__(self) -> str:
        return f"Login({self.user!r})"


class Server:
    def __init__(self, url: str) -> None:
        self._base = str(URL(url)).rstrip("/").removesuffix("/rest")
        # Streams may last for hours, and must not wait for each other.
        self.session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0),
            cookie_jar=aiohttp.DummyCookieJar(),
            timeout=aiohttp.ClientTimeout(sock_connect=10),
        )

    def address(self, name: str, query: str = "") -> URL:
        return URL(f"{self._base}/rest/{name}{'?' * bool(query)}{query}", encoded=True)

    async def fetch(self, login: Login, name: str, parameters: Pairs) -> bytes:
        address = self.address(f"{name}.view").with_query([*login.parameters.items(), *parameters])
        try:
            async with self.session.get(address, allow_redirects=False, timeout=_OWN_CALLS) as it:
                return await it.read()
        except (aiohttp.ClientError, TimeoutError) as problem:
            raise unreachable(problem) from None

    async def call(self, login: Login, name: str, *pairs: tuple[str, str], **named: object) -> Any:
        """What the server answers, as JSON."""
        given = [*pairs, *((key, str(value)) for key, value in named.items()), ("f", "json")]
        try:
            answer = msgspec.json.decode(await self.fetch(login, name, given))[ROOT]
            if answer["status"] != "ok":
                raise Refused(name, answer["error"]["code"])
        except msgspec.DecodeError, LookupError, TypeError:
            raise Unavailable(f"the answer to {name} is not a Subsonic server's") from None
        return answer

    async def verified(self, login: Login) -> Login:
        """With the user as the server spells them. These parameters alone must prove it."""
        try:
            named = await self.call(login, "getUser", username=login.user)
        except Refused as refusal:
            if refusal.number == WRONG_LOGIN:
                raise
            await self.call(login, "ping")
            return login
        user = str(named.get("user", {}).get("username"))
        return Login(user, login.parameters) if user.casefold() == login.user.casefold() else login
