"""The file of token hashes, which workers can share. A change applies to the next request."""

import fcntl
import os
import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager
from hashlib import sha256
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec
from msgspec import Struct

from state.store.disk import whole_file
from streamer.settings import Settings
from topics.errors import InvalidMessage, SegueError
from topics.validation import check_message

if TYPE_CHECKING:
    from state.facts.ledger import Ledger

FILE_NAME = "tokens.json"


class TokenError(SegueError):
    code = "token_file"


class Grant(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """What one token may do: act as the listener `user` or, where that is None, operate."""

    sha256: str
    user: str | None
    created: float
    # It only reads the metrics. A worker too old to know this refuses the whole file.
    metrics_only: bool = False

    @property
    def role(self) -> str:
        return "metrics" if self.metrics_only else "operator" if self.user is None else "listener"

    @property
    def id(self) -> str:
        """Names the token without giving it away."""
        return self.sha256[:12]

    def has_ended(self, ledger: Ledger) -> bool:
        """Whether its listener has been forgotten since it was made."""
        tombstone = None if self.user is None else ledger.tombstone_of(self.user)
        return tombstone is not None and self.created * 1000 < tombstone.time + 1


def hash_of(token: str) -> str:
    """A token is 176 random bits, so it needs neither salt nor a slow hash."""
    return sha256(token.encode(errors="surrogatepass")).hexdigest()


class TokenFile:
    def __init__(self, path: Path) -> None:
        self.path, self._name = path, str(path)
        self._version: tuple[int, ...] = ()
        self._by_hash: dict[str, Grant] = {}

    @classmethod
    def of(cls, settings: Settings) -> TokenFile:
        return cls(settings.tokens or settings.data / FILE_NAME)

    def exists(self) -> bool:
        return os.access(self._name, os.F_OK, follow_symlinks=False)

    def grants(self) -> dict[str, Grant]:
        """The current grants by hash. It costs one stat while the file is unchanged."""
        try:
            status = self.path.stat()
            version = (status.st_ino, status.st_ctime_ns, status.st_size)
            if version != self._version:
                grants = msgspec.json.decode(self.path.read_bytes(), type=list[Grant])
                self._by_hash = {grant.sha256: grant for grant in grants}
                self._version = version
        except FileNotFoundError:
            return {}
        except (OSError, msgspec.DecodeError, UnicodeError) as problem:
            raise TokenError(
                f"cannot read {self.path} ({problem}): repair it, or remove it and make new tokens"
            ) from None
        return self._by_hash

    def create(self, user: str | None, metrics_only: bool = False) -> str:
        """A new token for a listener, or for an operator. It cannot be shown again."""
        if user is not None:
            try:
                check_message({"type": "forget", "user": user}, now=0)
            except InvalidMessage as problem:
                raise TokenError(f"no listener can have that name: {problem}") from None
        token = "segue_" + secrets.token_urlsafe(22)  # Supysonic keeps only 36 characters
        with self._editing() as grants:
            grants.append(Grant(hash_of(token), user, time.time(), metrics_only))
        return token

    def revoke(self, which: str) -> list[Grant]:
        """Remove the token with this text or id, or else all tokens of the user of this name."""
        with self._editing() as grants:
            revoked = [g for g in grants if which == g.id or hash_of(which) == g.sha256]
            revoked = revoked or [grant for grant in grants if grant.user == which]
            if not revoked:
                raise TokenError(f"no token in {self.path} has that text, id or user")
            grants[:] = [grant for grant in grants if grant not in revoked]
        return revoked

    def drop_ended(self, ledger: Ledger) -> None:
        if ended := [grant for grant in self.grants().values() if grant.has_ended(ledger)]:
            self.remove(ended)

    def remove(self, unwanted: list[Grant]) -> None:
        with self._editing() as grants:
            grants[:] = [grant for grant in grants if grant not in unwanted]

    @contextmanager
    def _editing(self) -> Iterator[list[Grant]]:
        """Writers take turns, and a reader sees the old file or the new one, never a part."""
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with Path(f"{self.path}.lock").open("a") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            self._version = ()
            grants = list(self.grants().values())
            yield grants
            with whole_file(self.path, replace=True) as file:
                file.write(msgspec.json.format(msgspec.json.encode(grants)) + b"\n")
