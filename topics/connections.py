"""The options that every connection shares, and Kafka's failures as errors that name the cause."""

import asyncio
import inspect
import logging
import ssl
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from typing import Any

from aiokafka import errors
from aiokafka.abc import AbstractTokenProvider
from aiokafka.helpers import create_ssl_context

from topics.client_errors import BrokerRefusal, TimedOut, Unavailable
from topics.plugins import load_callable
from topics.settings import KafkaSettings

REQUEST_SECONDS = 10
_CLOSE_SECONDS = 3
_REFUSALS = (
    ssl.SSLCertVerificationError,
    errors.SaslAuthenticationFailed,
    errors.UnsupportedSaslMechanismError,
    errors.IllegalSaslStateError,
    errors.TopicAuthorizationFailedError,
    errors.GroupAuthorizationFailedError,
    errors.TransactionalIdAuthorizationFailed,
    errors.ClusterAuthorizationFailedError,
    errors.MessageSizeTooLargeError,
)

# aiokafka logs each retry as an error. Callers get the errors that matter as exceptions.
logging.getLogger("aiokafka").addHandler(logging.NullHandler())


class _TokenProvider(AbstractTokenProvider):
    """Each new connection asks it, so the user's function does any caching."""

    def __init__(self, name: str) -> None:
        self._name, self._function = name, load_callable(name, "kafka.sasl_token_function")

    async def token(self) -> str:
        try:
            token = await asyncio.to_thread(self._function)
            token = await token if inspect.isawaitable(token) else token
        except Exception as problem:
            # The provider may be back soon. The error's text could hold a secret.
            failure = f"{self._name} raised {type(problem).__name__}"
            raise errors.KafkaConnectionError(failure) from problem
        if not isinstance(token, str) or not token:
            raise errors.SaslAuthenticationFailed(f"{self._name} did not return a token as text")
        return token


def connection_options(settings: KafkaSettings) -> dict[str, Any]:
    """Keywords that aiokafka's connections, producers and clients all take."""
    options: dict[str, Any] = {"client_id": "segue", "request_timeout_ms": REQUEST_SECONDS * 1000}
    protocol = "PLAINTEXT"
    if settings.uses_tls:
        protocol = "SSL"
        try:
            options["ssl_context"] = create_ssl_context(
                cafile=settings.tls_ca_file,
                certfile=settings.tls_cert_file,
                keyfile=settings.tls_key_file,
            )
        except OSError as problem:
            raise BrokerRefusal(
                f"cannot load tls_ca_file, tls_cert_file or tls_key_file: {problem}"
            ) from None
    if settings.sasl_username is not None:
        protocol = f"SASL_{protocol}"
        options["sasl_mechanism"] = settings.sasl_mechanism
        options["sasl_plain_username"] = settings.sasl_username
        options["sasl_plain_password"] = settings.sasl_password
    elif settings.sasl_token_function:
        protocol = f"SASL_{protocol}"
        options["sasl_mechanism"] = "OAUTHBEARER"
        options["sasl_oauth_token_provider"] = _TokenProvider(settings.sasl_token_function)
    return options | {"security_protocol": protocol}


@contextmanager
def kafka_errors_explained(broker: str) -> Iterator[None]:
    """Raise BrokerRefusal where trying again cannot help, and otherwise Unavailable."""
    try:
        yield
    except Unavailable:
        raise
    except _REFUSALS as problem:
        raise BrokerRefusal(
            f"Kafka at {broker} cannot be used: {problem}."
            " Check the kafka settings, and the account's ACLs"
        ) from None
    except TimeoutError:
        raise TimedOut(f"Kafka at {broker} did not answer in time") from None
    except (errors.KafkaConnectionError, ssl.SSLError) as problem:
        raise Unavailable(
            f"cannot reach Kafka at {broker} ({problem}). Is it up, and are TLS and SASL set right?"
        ) from None
    except (errors.KafkaError, OSError) as problem:
        raise Unavailable(f"cannot reach Kafka at {broker} ({problem})") from None


@asynccontextmanager
async def started(client: Any) -> AsyncIterator[Any]:
    """Run a producer or a group's member. A broker that is down cannot hold up its end."""
    try:
        await client.start()
        yield client
    finally:
        stopping = asyncio.ensure_future(_stop(client))
        await asyncio.wait([stopping], timeout=_CLOSE_SECONDS)


async def _stop(client: Any) -> None:
    try:
        # A task of aiokafka's that has only just started ends with CancelledError.
        with suppress(errors.KafkaError, asyncio.CancelledError):
            await client.stop()
    finally:
        # A stop that broke off has left the connections open.
        await client.client.close()
