"""HTTP calls with full control of the headers, and data to send."""

import json
import secrets
from http.client import HTTPConnection
from typing import NamedTuple

from streamer.tokens import TokenFile


class Answer(NamedTuple):
    status: int
    headers: object
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)

    @property
    def refusal(self):
        return self.status, self.json["error"]["code"]


def connect(worker):
    return HTTPConnection(worker.url.removeprefix("http://"), timeout=120)


def call(worker, path, body=None, token=None, method=None, **headers):
    """GET, or POST bytes or JSON. `X_Real_IP=` sends X-Real-IP."""
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    if token is not None:
        headers["Authorization"] = f"Bearer {token}"
    if isinstance(body, dict | list):
        body = json.dumps(body).encode()
    connection = connect(worker)
    try:
        connection.request(method or ("GET" if body is None else "POST"), path, body, headers)
        response = connection.getresponse()
        return Answer(response.status, response.headers, response.read())
    finally:
        connection.close()


def token_for(worker, user):
    return TokenFile(worker.data / "tokens.json").create(user)


def unique(name):
    """Tests share a worker, so each has listeners and tracks of its own."""
    return f"{name}-{secrets.token_hex(4)}"


def plays(user, *track_ids, start=1_700_000_000):
    return [
        {"user": user, "played_at": start + 200 * place, "track_id": track_id}
        for place, track_id in enumerate(track_ids)
    ]


def facts_of(worker, user):
    """A user's messages, as an export gives them."""
    lines = call(worker, "/v1/export", token=worker.token).body.splitlines()
    return [fact for fact in map(json.loads, lines) if fact.get("user") == user]
