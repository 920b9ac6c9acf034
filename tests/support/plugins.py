"""What a user would name as module:name."""

import base64
import json
import os
import struct
import time


class Together:
    reason = "often played with the last track"

    def score(self, view):
        if view.user == "unlucky":
            raise KeyError("a secret")
        return view.played_with(view.session[-1]) if view.session else {}


class Learner(Together):
    def learn(self, plays):
        pass


def decode(record):
    """A user's number, a track's, and the time. Track 0 stands for leaving the service."""
    user, track, at = struct.unpack(">III", record)
    if track == 1 and os.environ.get("REGISTRY_IS_DOWN"):
        raise ConnectionError("no registry")
    return (
        {"user": user, "track_id": track, "ts": at} if track else {"type": "forget", "user": user}
    )


def _jwt(subject, seconds):
    claims = {"sub": subject, "iat": time.time() - 120, "exp": time.time() + seconds}
    parts = (json.dumps(it).encode() for it in ({"alg": "none"}, claims))
    return "".join(base64.urlsafe_b64encode(it).decode().rstrip("=") + "." for it in parts)


def workers_token():
    return _jwt("worker", 60)


async def players_token():
    return _jwt("player", 60)


def expired_token():
    return _jwt("player", -60)


def no_token():
    return None


def failing_token():
    raise RuntimeError("a secret")
