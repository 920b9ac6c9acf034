"""A broker that demands TLS, a client certificate, SASL and ACLs."""

import asyncio

import pytest
import trustme
from confluent_kafka.admin import (
    AclBinding,
    AclOperation,
    AclPermissionType,
    ResourcePatternType,
    ResourceType,
    ScramCredentialInfo,
    ScramMechanism,
    UserScramCredentialUpsertion,
)
from cryptography.hazmat.primitives import serialization
from msgspec.structs import replace

from tests.support.broker import Broker, free_port, wait_until
from tests.support.foreign import consume, create_topic, produce
from tests.support.traffic import plays
from topics import Client
from topics.client_errors import BrokerRefusal, Unavailable
from topics.settings import KafkaSettings

PASSWORD = "a-password-for-this-test"
# The table in docs/kafka.md. A name that ends with a dot is a prefix.
ACLS = [
    ("worker", "TOPIC", "segue.", "CREATE"),
    ("worker", "TOPIC", "segue.plays", "READ WRITE DESCRIBE_CONFIGS"),
    ("worker", "TOPIC", "segue.requests", "READ"),
    ("worker", "TOPIC", "segue.replies", "WRITE"),
    ("worker", "TOPIC", "segue.replies.", "WRITE"),
    ("worker", "TOPIC", "segue.rejected", "WRITE"),
    ("worker", "GROUP", "segue", "READ"),
    ("player", "TOPIC", "segue.plays", "WRITE"),
    ("player", "TOPIC", "segue.requests", "WRITE"),
    ("player", "TOPIC", "segue.replies", "READ"),
    ("player", "TOPIC", "segue.replies.", "READ CREATE"),
]
SHARDED_ACLS = [
    *(("sharded", *rest) for account, *rest in ACLS if account == "worker"),
    ("sharded", "TOPIC", "segue.passed", "READ WRITE"),
    ("sharded", "TOPIC", "segue.returned", "READ WRITE"),
    ("sharded", "TOPIC", "segue.listeners", "READ WRITE DESCRIBE_CONFIGS"),
    ("sharded", "TOPIC", "segue.window", "READ WRITE DESCRIBE_CONFIGS"),
    ("sharded", "TRANSACTIONAL_ID", "segue.", "WRITE"),
]
# Deployments whose worker may not read its topics' configuration, or write its replies.
LESSER_ACLS = [
    ("worker", "TOPIC", "lesser.", "CREATE READ"),
    ("worker", "GROUP", "lesser.", "READ"),
]


def write_certificates(folder):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(folder / "ca.pem")
    authority.issue_cert("client").private_key_and_cert_chain_pem.write_to_path(folder / "me.pem")
    server = authority.issue_cert("127.0.0.1")
    key = serialization.load_pem_private_key(server.private_key_pem.bytes(), None).private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    (folder / "server.pem").write_bytes(key + server.cert_chain_pems[0].bytes())


def add_accounts(admin):
    scram = ScramCredentialInfo(ScramMechanism.SCRAM_SHA_512, 4096)
    accounts = [
        UserScramCredentialUpsertion(n, scram, PASSWORD.encode())
        for n in ("worker", "sharded", "player")
    ]
    bindings = [
        AclBinding(
            ResourceType[kind],
            name,
            ResourcePatternType.PREFIXED if name.endswith(".") else ResourcePatternType.LITERAL,
            f"User:{account}",
            "*",
            AclOperation[operation],
            AclPermissionType.ALLOW,
        )
        for account, kind, name, operations in ACLS + SHARDED_ACLS + LESSER_ACLS
        for operation in operations.split()
    ]
    for results in (admin.alter_user_scram_credentials(accounts), admin.create_acls(bindings)):
        for result in results.values():
            result.result()
    wait_until(lambda: len(admin.describe_user_scram_credentials().result()) == len(accounts))


@pytest.fixture(scope="module")
def guarded(tmp_path_factory):
    """The broker, its guarded address, and a player's settings. The plain port is for the test."""
    folder = tmp_path_factory.mktemp("guarded")
    write_certificates(folder)
    port, secure, controller = free_port(), f"127.0.0.1:{free_port()}", f"127.0.0.1:{free_port()}"
    properties = [
        f"listeners=CLIENT://127.0.0.1:{port},SECURE://{secure},CONTROLLER://{controller}",
        f"controller.quorum.voters=1@{controller}",
        "listener.security.protocol.map=CLIENT:PLAINTEXT,SECURE:SASL_SSL,CONTROLLER:PLAINTEXT",
        "listener.name.secure.sasl.enabled.mechanisms=SCRAM-SHA-512,OAUTHBEARER",
        "listener.name.secure.oauthbearer.sasl.jaas.config="
        "org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule required"
        ' unsecuredLoginStringClaim_sub="broker";',
        "listener.name.secure.oauthbearer.connections.max.reauth.ms=700",
        "listener.name.secure.scram-sha-512.sasl.jaas.config="
        "org.apache.kafka.common.security.scram.ScramLoginModule required;",
        "listener.name.secure.ssl.client.auth=required",
        "listener.name.secure.scram-sha-512.connections.max.reauth.ms=700",
        "ssl.keystore.type=PEM",
        f"ssl.keystore.location={folder / 'server.pem'}",
        "ssl.truststore.type=PEM",
        f"ssl.truststore.location={folder / 'ca.pem'}",
        "authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        "super.users=User:ANONYMOUS",
    ]
    with Broker(folder / "kafka", *properties, port=port) as broker:
        add_accounts(broker.admin())
        player = KafkaSettings(
            tls_ca_file=str(folder / "ca.pem"),
            tls_cert_file=str(folder / "me.pem"),
            sasl_username="player",
            sasl_password=PASSWORD,
        )
        yield broker, secure, player


async def test_every_connection_works_with_the_documented_acls(guarded, new_worker):
    broker, address, player = guarded
    account = replace(player, sasl_username="worker")
    worker = new_worker(broker=address, kafka=account, log_level="debug").start()
    async with Client(address, player, timeout=60) as client:
        after = await client.publish(plays(500))
        assert (await client.recommend(user="user1", after=after)).tracks
    # Each round outlasts the SASL session of every connection, and has a reply topic to find.
    for round_ in range(3):
        topic = f"{player.replies_topic}.{round_}"
        async with Client(address, player, timeout=60, reply_to=topic) as client:
            assert (await client.recommend()).tracks
            await asyncio.sleep(0.8)
            assert (await client.recommend(after=await client.publish(plays(500)))).tracks
    assert "Waiting for Kafka" not in worker.log and "Not taking requests" not in worker.log
    assert worker.metric("segue_replies_undelivered_total") == 0
    worker.ok("/v1/plays", plays(1, 500))
    produce(broker, player.plays_topic, b"not a play")
    assert consume(broker, player.rejected_topic, 1)[0]["message"] == "not a play"
    worker.wait_for_plays(501)
    worker.stop()
    assert PASSWORD not in worker.log + repr(account)
    assert worker.token not in worker.log

    account = replace(player, sasl_username="sharded", shards=2)
    worker = new_worker("--sharded", data=worker.data, broker=address, kafka=account).start()
    for first in 501, 502:
        end = int(worker.ok("/v1/plays", plays(1, first))["after"].partition(":")[2])
        worker.wait_for(lambda it=end: worker.metric("segue_snapshot_offset") == it, "a snapshot")
    assert "Waiting for Kafka" not in worker.log


def with_token(settings, function):
    name = f"tests.support.plugins:{function}"
    return replace(settings, sasl_username=None, sasl_password=None, sasl_token_function=name)


async def test_a_token_function_signs_in_each_new_connection(guarded, new_worker):
    _, address, player = guarded
    worker = new_worker(broker=address, kafka=with_token(player, "workers_token")).start()
    async with Client(address, with_token(player, "players_token"), timeout=60) as client:
        for _ in range(2):
            assert (await client.recommend(after=await client.publish(plays(50)))).tracks
            await asyncio.sleep(0.8)
    worker.stop()
    for function, error, cause in (
        ("expired_token", Unavailable, "did not accept the token"),
        ("no_token", BrokerRefusal, "did not return a token"),
        ("failing_token", Unavailable, r"raised RuntimeError\)"),
    ):
        with pytest.raises(error, match=cause):
            await Client(address, with_token(player, function)).start()


def test_records_show_a_wrong_topic_whose_configuration_is_hidden(guarded, new_worker):
    broker, address, player = guarded
    account = replace(player, sasl_username="worker").under("lesser.timed")
    create_topic(broker, account.plays_topic, 2)
    produce(broker, account.plays_topic, *plays(1), partition=1)
    refusal = new_worker(broker=address, kafka=account).launch().refusal()
    assert "message.timestamp.type=LogAppendTime" in refusal and "DescribeConfigs" in refusal


def test_a_worker_that_may_not_reply_ends(guarded, new_worker):
    broker, address, player = guarded
    account = replace(player, sasl_username="worker", plays_partitions=2).under("lesser.mute")
    worker = new_worker(broker=address, kafka=account).start()
    produce(broker, account.plays_topic, *plays(1), partition=1)
    worker.wait_for_plays(1)
    produce(broker, account.requests_topic, {"id": "unanswerable"})
    assert f"may not write to {account.replies_topic}" in worker.refusal()


def test_a_wrong_password_ends_a_worker(guarded, new_worker):
    _, address, player = guarded
    worker = new_worker(broker=address, kafka=replace(player, sasl_password="not-the-password"))
    assert "Authentication failed" in worker.launch().refusal()
    assert "not-the-password" not in worker.log


@pytest.mark.parametrize(
    ("change", "error", "cause"),
    [
        ({"tls_ca_file": None}, BrokerRefusal, "certificate verify failed"),
        ({"tls_ca_file": "nonesuch.pem"}, BrokerRefusal, "cannot load tls_ca_file"),
        ({"sasl_mechanism": "PLAIN"}, BrokerRefusal, "Mechanism"),
        ({"plays_topic": "private"}, BrokerRefusal, "may not use private"),
        ({"tls_cert_file": None}, Unavailable, "TLS"),
        ({"tls": False}, Unavailable, "TLS"),
    ],
)
async def test_wrong_settings_are_named(guarded, change, error, cause):
    _, address, player = guarded
    with pytest.raises(error, match=cause):
        async with Client(address, replace(player, **change)) as client:
            await client.publish(plays(1))
