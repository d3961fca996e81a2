import re
from datetime import timedelta
from pathlib import Path

import pytest

from scalstream.config.loading import load_config
from scalstream.transport.kafka.options import client_options

WATCH = '[[watches]]\nname = "w"\nquery = "q"\n'
KAFKA = '[kafka]\ntopics.documents = "posts"\n'


@pytest.fixture
def load(tmp_path):
    def write_and_load(text, encoding="utf-8", **environment):
        (tmp_path / "c.toml").write_bytes(text.encode(encoding))
        return load_config(tmp_path / "c.toml", environment)

    return write_and_load


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ('windw = "1d"\n' + WATCH + KAFKA, "unknown setting windw (did you mean window?)"),
        ("port = 1\n" + WATCH + KAFKA, "did you mean http.port?"),
        (WATCH + "traget = 0.9\n" + KAFKA, "watches[0].traget (did you mean watches.target?)"),
        (WATCH + "target = 90\n" + KAFKA, "watches[0].target: expected a recall"),
        (WATCH + "[kafka]\n", "kafka.topics is required"),
        (WATCH + KAFKA + 'topics.alerts = "my alerts"', "alerts may hold only letters"),
        (WATCH.replace('name = "', 'name = "\\t') + KAFKA, "name may hold no line break"),
        (WATCH, "either a [kafka] table or a [files] table"),
        (KAFKA, "at least one [[watches]]"),
        (WATCH + KAFKA + 'topics.alerts = "posts"', "posts is read"),
        ('http.host = "0.0.0.0"\n' + WATCH + KAFKA, "beyond loopback needs"),
        ("window = \n", "not valid TOML"),
        ("window = 7d", "text needs quotes"),
        ("window = “7d”\n", "plain quotes"),
        ('window\u00a0= "7d"\n', "unusual space"),
        ('state = "C:\\data\\s.db"\n', "backslashes in single quotes"),
        ('{\n"window": "7d"}', "JSON or YAML"),
        ("window: 7d\n", "JSON or YAML"),
        pytest.param("a = " + "[" * 5000, "nested too deeply", id="deep"),
        (WATCH.replace("[[watches]]", "[watches]") + KAFKA, "write [[watches]], with double"),
        (WATCH + KAFKA.replace("kafka", "Kafka"), "did you mean kafka?"),
        pytest.param(WATCH * 257 + KAFKA, "watches: the limit is 256", id="many"),
    ],
)
def test_a_mistake_is_named(load, text, complaint):
    with pytest.raises(ValueError, match=re.escape(complaint)):
        load(text)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_files_saved_on_windows(load, tmp_path, encoding):
    text = 'secret = {file = "secret"}\n' + WATCH.replace('"q"', '"volé"') + KAFKA
    (tmp_path / "secret").write_bytes("hunter2\r\n".encode(encoding))
    config = load("\r\n" + text.replace("\n", "\r\n\r\n").rstrip(), encoding)
    assert config == load(text)
    assert config.secret.reveal() == "hunter2"


@pytest.mark.parametrize("encoding", ["windows-1252", "utf-16-le"])
def test_an_encoding_that_cannot_be_told_is_refused(load, encoding):
    with pytest.raises(ValueError, match="not UTF-8 text; save it as UTF-8"):
        load(WATCH.replace('"q"', '"volé"') + KAFKA, encoding)


def test_the_environment_overrides_the_file(load, tmp_path):
    config = load(
        'window = "1d"\n' + WATCH + KAFKA,
        SCALSTREAM_WINDOW="2h",
        SCALSTREAM_DOCUMENTS__TEXT='["a", "b.c"]',
        SCALSTREAM_KAFKA__BOOTSTRAP_SERVERS="a:1, b:2",
        SCALSTREAM_KAFKA__CLIENT__SSL_CHECK_HOSTNAME="false",
        SCALSTREAM_CORPORA="is not a setting",
    )
    assert (config.window, config.documents.text) == (timedelta(hours=2), ("a", "b.c"))
    assert config.state == tmp_path / "scalstream.db"
    options = client_options(config.kafka).consumer
    assert (options["bootstrap_servers"], options["ssl_check_hostname"]) == (["a:1", "b:2"], False)


@pytest.mark.parametrize("variable", ["SCALSTREAM_HTTP_PORT", "SCALSTREAM_HTTP__PROT"])
def test_a_misspelt_variable_is_named(load, variable):
    with pytest.raises(ValueError, match=f"{variable}.*did you mean"):
        load(WATCH + KAFKA, **{variable: "1"})


def test_secrets_are_read_and_never_shown(load, tmp_path):
    (tmp_path / "password").write_text("from-a-file\n")
    client = 'client.sasl_plain_password = {file = "password"}\nclient.ssl_password = "hunter2"\n'
    config = load('secret = "hunter2"\n' + WATCH + KAFKA + client)
    assert client_options(config.kafka).admin["sasl_plain_password"] == "from-a-file"
    assert "hunter2" not in repr(config) + config.model_dump_json() + repr(config.settings)
    with pytest.raises(ValueError, match="secrte") as raised:
        load('secrte = "hunter2"\n' + WATCH + KAFKA)
    assert "hunter2" not in str(raised.value)


@pytest.mark.parametrize(
    ("line", "complaint"),
    [
        ('client.security_protcol = "SSL"', "did you mean security_protocol"),
        ("producer.acks = 0", "cannot be set"),
        ('consumer.group_id = "g"', "use kafka.group"),
        ('client.ssl_cafile = "absent.pem"', "is not a file"),
        ('client.request_timeout_ms = "soon"', "request_timeout_ms: should be a valid integer"),
    ],
)
def test_a_wrong_kafka_setting_is_named(load, line, complaint):
    with pytest.raises(ValueError, match=complaint):
        client_options(load(WATCH + KAFKA + line).kafka)


def test_the_examples_in_the_docs_load(load):
    page = (Path(__file__).parents[2] / "docs" / "configuration.md").read_text(encoding="utf-8")
    config = load("".join(re.findall(r"```toml\n(.*?)```", page, re.DOTALL)))
    assert config.kafka.client["security_protocol"] == "SASL_SSL"
