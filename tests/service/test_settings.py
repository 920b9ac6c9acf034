from pathlib import Path

import pytest

from streamer.settings import InvalidSettings, Settings, load_settings, variables
from tests.support.broker import ROOT


def test_a_flag_beats_a_variable_which_beats_the_file(tmp_path, monkeypatch):
    config = tmp_path / "segue.toml"
    config.write_text('port = 1\nhost = "file"\ndata = "file"\n[engine.knn]\nneighbours = 7\n')
    monkeypatch.setenv("SEGUE_CONFIG", str(config))
    monkeypatch.setenv("SEGUE_PORT", "2")
    monkeypatch.setenv("SEGUE_HOST", "variable")
    monkeypatch.setenv("SEGUE_KAFKA_CREATE_TOPICS", "false")
    settings = load_settings(port=3, host=None)
    assert (settings.port, settings.host, settings.data) == (3, "variable", Path("file"))
    assert settings.engine.knn.neighbours == 7
    assert settings.kafka.create_topics is False


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("prot = 1", "prot"),
        ("port = 70000", "port"),
        ("data = 5", "data"),
        ("port = ", "Cannot read"),
        ("[engine.knn]\nneighbours = 0", "engine.knn.neighbours"),
        ("[kafka]\nplays_topic = 'two words'", "kafka.plays_topic"),
        ("[kafka]\nplays_topic = 'segue.requests'", "different names"),
        ("[kafka]\nreplies_topic = 'segue'", "only reply topics"),
        ("sharded = true", "needs a broker"),
        ("sharded = true\nbroker = 'b:1'\n[kafka]\nwindow_topic = 'segue.plays'", "different"),
        ("[kafka]\nsasl_password = 'hunter2'", "together"),
    ],
)
def test_a_bad_setting_is_named(tmp_path, text, cause):
    (tmp_path / "segue.toml").write_text(text)
    with pytest.raises(InvalidSettings, match=cause) as refusal:
        load_settings(tmp_path / "segue.toml")
    assert "hunter2" not in str(refusal.value)


def test_deployments_with_different_groups_share_no_new_topic():
    groups = ["segue", "radio", "our radio", "our_radio"]
    names = [
        name for it in groups for name in load_settings(kafka={"group": it}).kafka.shard_topics
    ]
    assert {"segue.listeners", "segue.window", "our_20radio.window"} < set(names)
    assert len(set(names)) == len(names)


def test_a_mistyped_variable_is_pointed_out(monkeypatch, caplog):
    monkeypatch.setenv("SEGUE_BROKERS", "kafka:9092")
    assert load_settings() == Settings()
    assert "Did you mean SEGUE_BROKER?" in caplog.text


@pytest.mark.parametrize("service", ["SEGUE", "SEGUE_BROKER", "SEGUE_DATA", "SEGUE_KAFKA_REQUESTS"])
@pytest.mark.parametrize("protocol", ["tcp", "udp"])
def test_what_kubernetes_sets_for_a_service_is_no_setting(monkeypatch, caplog, service, protocol):
    url, port = f"{protocol}://10.0.0.11:80", f"PORT_80_{protocol.upper()}"
    linked = {"PORT": url, port: url, f"{port}_PORT": "80", f"{port}_ADDR": "10.0.0.11"}
    linked |= {"SERVICE_HOST": "10.0.0.11", "SERVICE_PORT": "80", "SERVICE_PORT_HTTP": "80"}
    for name, value in linked.items():
        monkeypatch.setenv(f"{service}_{name}", value)
    assert load_settings() == Settings()
    assert not caplog.text


def test_sasl_is_encrypted_unless_told_otherwise():
    account = {"sasl_username": "ana", "sasl_password": "secret"}
    assert load_settings(kafka=account).kafka.uses_tls
    assert not load_settings(kafka=account | {"tls": False}).kafka.uses_tls


def test_each_setting_has_its_own_variable_and_is_documented():
    names = [name for name, _ in variables()]
    assert len(names) == len(set(names))
    manual = (ROOT / "docs" / "operations.md").read_text()
    ours = [place[-1] for _, place in variables() if place[0] != "engine"]
    assert [name for name in ours if f"`{name}`" not in manual] == []
