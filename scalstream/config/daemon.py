"""The daemon's settings: the engine's, plus where records come from and where messages go."""

from datetime import timedelta
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, ValidationInfo, field_validator, model_validator

from scalstream.config.credentials import OAuth
from scalstream.config.engine import Duration, Section, Settings, Watch, attribute_paths
from scalstream.config.machine import MachineSettings
from scalstream.config.notifications import Notifications, PublicUrl
from scalstream.config.sign_in import Role as Role
from scalstream.config.sign_in import SignIn
from scalstream.config.values import (
    STANDARD_INPUT,
    EncoderName,
    Location,
    SecretSetting,
    Strings,
    is_loopback,
)
from scalstream.refusals import RefusedError

# A label request holds a document and the guidance, and must fit one Kafka message.
MOST_GUIDANCE_CHARACTERS = 20_000
MOST_SIGNALS = 32
MOST_ALERTS = 200_000
_LARGEST_NUMBER = 10**12

TopicName = Annotated[str, Field(pattern=r"^[A-Za-z0-9._-]{1,249}$")]


def check_limits(watch: Watch) -> None:
    if max(watch.max_alerts_per_day or 0, watch.definition) > _LARGEST_NUMBER:
        raise RefusedError(f"{watch.name!r} has a number over {_LARGEST_NUMBER:,}")
    if len(watch.guidance or watch.query) > MOST_GUIDANCE_CHARACTERS:
        raise RefusedError(
            f"{watch.name!r} has over {MOST_GUIDANCE_CHARACTERS:,} characters of guidance"
        )


class Documents(Section):
    """How to read a record. A path is a field's name, with dots for nesting: "post.body"."""

    format: Literal["json", "text"] = "json"
    """With "text", the whole record is the document."""
    text: Strings = Field(default=("text",), min_length=1)
    """The path to the text, or several paths, whose texts are joined."""
    each: str | None = Field(default=None, min_length=1)
    """The path to a list of documents in one record. The other paths then start at each of them."""
    html: bool = False
    """The text is HTML, and only its words count."""
    id: str = "id"
    """The path to the document's name. Without one it is topic, partition and offset."""
    id_from_key: bool = False
    """Take the name from the Kafka key instead."""
    pass_on: Strings = ()
    """Paths to copy into the `fields` of alerts and label requests."""
    signals: Strings = Field(default=(), max_length=MOST_SIGNALS)
    """Paths to numbers for the ranker, such as another classifier's score. They may be missing."""
    stop_after_rejects: int = Field(default=1000, ge=0)
    """Stop reading after so many dead letters, less nine for each usable document. 0 is never."""

    @model_validator(mode="after")
    def _paths_need_json(self) -> Self:
        if self.format == "text" and self.each:
            raise ValueError('each is a path, and needs format = "json"')
        if self.format == "text" and self.model_fields_set & {"text", "id", "pass_on", "signals"}:
            raise ValueError('text, id, pass_on and signals are paths, and need format = "json"')
        return self


class Topics(Section):
    """The topics that are read and written."""

    documents: TopicName
    """Your stream. It is only read, and never created."""
    labels: TopicName = "scalstream.labels"
    """Where reviewers' verdicts are read from."""
    alerts: TopicName = "scalstream.alerts"
    """Where alerts go."""
    label_requests: TopicName = "scalstream.label-requests"
    """Where documents for reviewers go."""
    machine_requests: TopicName | None = None
    """Where documents for a machine judge go, with `machine.publish`."""
    estimates: TopicName = "scalstream.estimates"
    """Where estimates go."""
    events: TopicName | None = None
    """Where events go, such as "scalstream.events". Without it they are only logged and counted."""
    dead_letters: TopicName = "scalstream.dead-letters"
    """Where unusable documents and labels go."""
    policies: TopicName = "scalstream.policies"
    """From `coordinate` to `screen`, in a private format. `run` does not need it."""
    digests: TopicName = "scalstream.digests"
    """From `screen` to `coordinate`, likewise."""

    def by_purpose(self, split: bool = False) -> dict[str, str]:
        """Those of `run` or, with `split`, of `coordinate`."""
        return self.model_dump(
            exclude=None if split else {"policies", "digests"}, exclude_none=True
        )

    @model_validator(mode="after")
    def _no_loop(self) -> Self:
        names = list(self.by_purpose(split=True).values())
        for name in (self.documents, self.labels, self.policies, self.digests):
            if names.count(name) > 1:
                raise ValueError(f"{name} is read, so it cannot serve a second purpose")
        return self


class Kafka(Section):
    """Read from and write to Kafka. Give this table or `files`."""

    bootstrap_servers: Strings = Field(default=("localhost:9092",), min_length=1)
    """One or more `host:port`."""
    topics: Topics
    start: Literal["history", "earliest", "latest"] = "history"
    """On a first start: learn from one past window without alerting, alert on all, or skip all."""
    group: str = Field(default="scalstream", min_length=1)
    """The consumer group of `screen`. In `run` it only shows our lag to Kafka's tools."""
    create_topics: bool = True
    """Create missing topics, other than `documents`, with the broker's defaults."""
    client: dict[str, Any] = Field(default={}, repr=False)
    """kafka-python settings for every connection, such as `security_protocol`."""
    consumer: dict[str, Any] = Field(default={}, repr=False)
    """kafka-python settings for `KafkaConsumer` alone."""
    producer: dict[str, Any] = Field(default={}, repr=False)
    """kafka-python settings for `KafkaProducer` alone."""
    oauth: OAuth | None = None

    @field_validator("bootstrap_servers")
    @classmethod
    def _split_at_commas(cls, servers: tuple[str, ...]) -> tuple[str, ...]:
        servers = tuple(server.strip() for listed in servers for server in listed.split(","))
        if not all(servers) or any("/" in server or "@" in server for server in servers):
            raise ValueError('expected host:port, such as "localhost:9092"')
        return servers

    @field_validator("client", "consumer", "producer")
    @classmethod
    def _find_secrets_and_files(cls, given: dict[str, Any], info: ValidationInfo) -> dict[str, Any]:
        options = dict(given)
        for name, value in given.items():
            if isinstance(value, dict) and not value.keys() & SecretSetting.model_fields.keys():
                raise ValueError(f"{name}: write underscores for dots, as in security_protocol")
            if isinstance(value, dict) or name.endswith("password"):
                options[name] = SecretSetting.model_validate(value, context=info.context)
            elif name.startswith("ssl_") and name.endswith("file") and info.context:
                options[name] = str(info.context["folder"] / str(value))
        return options


class Files(Section):
    """Read from and write to files, one record a line. Give this table or `kafka`."""

    documents: Location
    """JSON Lines, JSON, CSV, TSV or xlsx, plain or compressed. Or "-" for standard input."""
    labels: Location = Field(default=Path("labels.jsonl"), validate_default=True)
    """Where reviewers' verdicts are read from. It need not exist yet."""
    output: Location = Field(default=Path("out"), validate_default=True)
    """The folder for the files of messages."""
    encoding: str = "utf-8"
    """That of `documents`, such as "windows-1252". A byte-order mark overrules it."""
    sheet: str | None = None
    """The sheet, if `documents` is a workbook in which several have text."""
    follow: bool = False
    """Keep running, and read both files as they grow. Otherwise end with the documents."""

    @model_validator(mode="after")
    def _distinct(self) -> Self:
        if self.documents == self.labels or self.output == STANDARD_INPUT:
            raise ValueError("documents and labels must differ, and output must be a folder")
        return self


class Token(Section):
    """A bearer token for HTTP."""

    role: Role
    """A reviewer labels; a viewer reads; an analyst also acts in the inbox; an admin does all."""
    token: SecretSetting
    """At least 16 characters."""


class Http(Section):
    """Pages, metrics, health checks and the API."""

    host: str = "127.0.0.1"
    """The address to listen on. Any but loopback needs a token or `sign_in`."""
    port: int = Field(default=9746, ge=0, le=65535)
    """0 picks a free one, which `scalstream status` shows."""
    public_url: PublicUrl | None = None
    """Where people reach the pages, such as "https://example.org/scalstream". For links."""
    tokens: tuple[Token, ...] = ()
    sign_in: SignIn | None = None

    @property
    def is_open(self) -> bool:
        """Any local program is an admin."""
        return not self.tokens and self.sign_in is None

    @model_validator(mode="after")
    def _closed_to_strangers(self) -> Self:
        if self.is_open and not is_loopback(self.host):
            raise ValueError("listening beyond loopback needs [[http.tokens]] or [http.sign_in]")
        return self


class Log(Section):
    """Logs go to standard error."""

    level: Literal["debug", "info", "warning", "error"] = "info"
    """The least severe level shown."""
    format: Literal["auto", "json", "text"] = "auto"
    """With "auto", text on a terminal and JSON elsewhere."""


class Config(Settings):
    """A whole config file."""

    state: Location = Field(default=Path("scalstream.db"), validate_default=True)
    """The SQLite file that holds everything learned. Keep it on a local disk."""
    secret: SecretSetting | None = None
    """The key for sampling, of 16 characters or more. By default random, and kept in `state`."""
    keep_estimates: Duration = timedelta(days=90)
    """How long the stream's past estimates stay available. Audits always do."""
    keep_periods: Duration = timedelta(days=730)
    """How far back reports and the sample's export reach."""
    keep_alerts: Duration | None = None
    """How long alerts stay in the inbox. By default as long as `keep_estimates`."""
    most_alerts: int = Field(default=MOST_ALERTS, ge=1000, le=10_000_000)
    """The most alerts in the inbox. The oldest low-priority ones go first."""
    keep_text: Duration | None = None
    """Erase alerts, dead letters, labelled texts and verdicts at this age. By default never."""
    encoder: EncoderName = None
    """The sentence encoder: "default", "multilingual", a hub's model or a folder. Or "none"."""
    documents: Documents = Documents()
    kafka: Kafka | None = None
    files: Files | None = None
    http: Http = Http()
    notifications: Notifications = Notifications()
    machine: MachineSettings | None = None
    log: Log = Log()

    @model_validator(mode="after")
    def _can_run(self) -> Self:
        if (self.kafka is None) == (self.files is None):
            raise ValueError("give either a [kafka] table or a [files] table")
        if not self.watches:
            raise ValueError("give at least one [[watches]] table, with a name and a query")
        for watch in self.watches:
            check_limits(watch)
        publishes = self.machine is not None and self.machine.publish
        if publishes and self.kafka and not self.kafka.topics.machine_requests:
            raise ValueError("machine.publish needs kafka.topics.machine_requests")
        if self.documents.format == "text" and (paths := attribute_paths(self, self.watches)):
            raise ValueError(f'{paths[0]!r} is a path, and needs documents.format = "json"')
        return self

    @property
    def settings(self) -> Settings:
        """The engine's part alone, so that no secret can reach its state or its jobs."""
        values = {name: getattr(self, name) for name in Settings.model_fields}
        values["machine"] = self.machine and self.machine.for_the_engine
        return Settings.model_construct(**values)
